"""What the listener looks for every second: turns that are stuck, abandoned or due to wake."""

from collections.abc import Callable

import structlog
from sqlalchemy import Connection, text

from botworker import database, turns
from config.settings import settings

log = structlog.get_logger()

# Time for a published task to get from Redis to its claim.
PICKUP_SECONDS = 5

_SLOW_QUEUES = text("""
    SELECT DISTINCT queue FROM botworker.turns
    WHERE state = 'queued' AND queued_at < now() - make_interval(secs => :pickup)
""")
_UNANNOUNCED = text(
    "SELECT true FROM botworker.approvals WHERE NOT is_announced ORDER BY id LIMIT 1"
)


def sweep(oldest_task_in: Callable[[str], float | None]) -> None:
    """`oldest_task_in` says when the task at the head of a Redis queue was published."""
    with database.connect() as db:
        for turn in turns.release_expired(db, settings().lease_seconds):
            log.warning("lease_expired", turn=turn.id, bot=turn.bot_id, worker=turn.worker)
        turns.wake_overdue(db)
        # So that a command, or a message of someone in crisis, does not wait for an outage to end.
        turns.step_aside(db)
        _release_lost_tasks(db, oldest_task_in)
        has_news = db.scalar(_UNANNOUNCED)
    if has_news:
        from botworker.staff.approvals.notices import announce_cancelled

        with database.transaction() as db:
            announce_cancelled(db)


def _release_lost_tasks(db: Connection, oldest_task_in: Callable[[str], float | None]) -> None:
    """Redis serves a queue in order. So if a turn was queued before the oldest task that is still
    there, and no worker has claimed it, its task is lost. One that stands in a backlog is not.
    """
    for queue in db.scalars(_SLOW_QUEUES, {"pickup": PICKUP_SECONDS}).all():
        if lost := turns.release_lost(db, queue, PICKUP_SECONDS, oldest_task_in(queue)):
            log.warning("tasks_lost", queue=queue, turns=lost)
