"""Putting back turns whose worker or task has disappeared."""

from collections.abc import Callable

import structlog
from sqlalchemy import text

from botworker import database
from config.settings import settings

log = structlog.get_logger()

# Time for a published task to get from Redis to its claim.
PICKUP_SECONDS = 5

# After a restart of Postgres, live workers first get a chance to renew. The random delay parts a
# turn that kills its worker from the innocent ones that died with it.
_RELEASE_EXPIRED = text("""
    UPDATE botworker.turns
    SET state = 'ready', token = NULL, crashes = crashes + 1,
        due_at = now() + make_interval(secs => random() * crashes * :lease / 2),
        reason = 'worker ' || worker || ' stopped renewing its lease'
    WHERE id = ANY(ARRAY(
        SELECT id FROM botworker.turns
        WHERE state = 'running' AND lease_until < now()
            AND pg_postmaster_start_time() < now() - make_interval(secs => :lease / 2)
        FOR NO KEY UPDATE SKIP LOCKED
    ))
    RETURNING id, bot_id, worker
""")

_SLOW_QUEUES = text("""
    SELECT DISTINCT queue FROM botworker.turns
    WHERE state = 'queued' AND queued_at < now() - make_interval(secs => :pickup)
""")

_RELEASE_LOST = text("""
    UPDATE botworker.turns SET state = 'ready'
    WHERE id = ANY(ARRAY(
        SELECT id FROM botworker.turns
        WHERE state = 'queued' AND queue = :queue
            AND queued_at < least(now() - make_interval(secs => :pickup), to_timestamp(:oldest))
        FOR NO KEY UPDATE SKIP LOCKED
    ))
""")


def release_expired_leases() -> None:
    with database.connect() as db:
        for turn in db.execute(_RELEASE_EXPIRED, {"lease": settings().lease_seconds}):
            log.warning("lease_expired", turn=turn.id, bot=turn.bot_id, worker=turn.worker)


def release_lost_tasks(oldest_in: Callable[[str], float | None]) -> None:
    """Republish turns that Redis no longer holds.

    A queue is first in, first out, so a turn queued before the oldest task in it is lost.
    One that merely stands in a backlog is left alone.
    """
    with database.connect() as db:
        for queue in db.scalars(_SLOW_QUEUES, {"pickup": PICKUP_SECONDS}).all():
            values = {"queue": queue, "pickup": PICKUP_SECONDS, "oldest": oldest_in(queue)}
            if lost := db.execute(_RELEASE_LOST, values).rowcount:
                log.warning("tasks_lost", queue=queue, turns=lost)
