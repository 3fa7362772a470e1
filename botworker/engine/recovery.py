"""What the listener looks for every second: turns that are stuck, abandoned or due to wake."""

import time
from collections import defaultdict, deque
from collections.abc import Callable

import structlog
from sqlalchemy import Connection, text

from botworker import database, turns
from botworker.budget import ledger
from config.settings import settings

log = structlog.get_logger()

# Time for a queued turn's task to reach Redis.
PUBLISH_SECONDS = 1
# Time for a published task to get from Redis to its claim.
PICKUP_SECONDS = 5

_SLOW_QUEUES = text("""
    SELECT DISTINCT queue, CAST(extract(epoch FROM now()) AS float8) - :publish FROM botworker.turns
    WHERE state = 'queued' AND queued_at < now() - make_interval(secs => :publish)
""")
_UNANNOUNCED = "SELECT true FROM botworker.approvals WHERE NOT is_announced ORDER BY id LIMIT 1"
# A line for each part of the sweep. The orders keep Postgres on the partial indexes.
_ANYTHING_TO_SWEEP = database.Statement(f"""
    SELECT true WHERE (SELECT min(lease_until) FROM botworker.turns WHERE state = 'running') < now()
        OR (SELECT min(due_at) FROM botworker.turns WHERE state = 'paused') <= now()
        OR EXISTS (SELECT FROM botworker.changed_bots)
        OR (SELECT true FROM botworker.turns WHERE state = 'ready' AND outages > 0
            ORDER BY queue, bot_id LIMIT 1)
        OR (SELECT true FROM botworker.turns
            WHERE state = 'queued' AND queued_at < now() - interval '{PUBLISH_SECONDS} seconds'
            ORDER BY queue, bot_id LIMIT 1)
        OR ({_UNANNOUNCED}) OR EXISTS ({ledger.ABANDONED})
""")

# For each queue: when we looked, and the time before which all of its tasks had left Redis by then.
_looks: defaultdict[str, deque[tuple[float, float]]] = defaultdict(deque)


def sweep(oldest_task_in: Callable[[str], float | None]) -> None:
    """`oldest_task_in` says when the task at the head of a Redis queue was published."""
    with database.connect() as db:
        if not _ANYTHING_TO_SWEEP.all(db):
            _looks.clear()
            return
        for turn in turns.release_expired(db, settings().lease_seconds):
            log.warning("lease_expired", turn=turn.id, bot=turn.bot_id, worker=turn.worker)
        turns.wake_overdue(db)
        # So that a command, or a message of someone in crisis, does not wait for an outage to end.
        turns.step_aside(db)
        _release_lost_tasks(db, oldest_task_in)
        has_news = db.scalar(text(_UNANNOUNCED))
    ledger.charge_abandoned()  # Before a released turn runs again and needs the money.
    if has_news:
        from botworker.staff.approvals.notices import announce_cancelled

        with database.transaction() as db:
            announce_cancelled(db)


def _release_lost_tasks(db: Connection, oldest_task_in: Callable[[str], float | None]) -> None:
    """Redis serves a queue in order. So if a turn was queued before the oldest task that is still
    there, its own task has left Redis. One that stands in a backlog has not.

    A worker may have taken that task just now, however long it stood there. So the turn counts as
    lost only if it is still unclaimed `PICKUP_SECONDS` after it was first missed.
    """
    slow: dict[str, float] = dict(db.execute(_SLOW_QUEUES, {"publish": PUBLISH_SECONDS}).all())
    for queue in _looks.keys() - slow.keys():
        del _looks[queue]
    for queue, published_by in slow.items():
        looks, gone_before = _looks[queue], None
        oldest = oldest_task_in(queue) or published_by
        looks.append((time.monotonic(), min(oldest, published_by)))
        while time.monotonic() - looks[0][0] >= PICKUP_SECONDS:
            _, gone_before = looks.popleft()
        if gone_before and (lost := turns.release_lost(db, queue, gone_before)):
            log.warning("tasks_lost", queue=queue, turns=lost)
