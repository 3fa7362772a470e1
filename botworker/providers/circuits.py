"""A circuit breaker for each model of each provider, shared by all workers.

A row in `botworker.circuits` counts a model's failures since its last real answer. Reserving a call
checks it, and settling an answer deletes it, so a healthy model's calls cost no statement here.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread
from typing import Any

from sqlalchemy import Connection, text

from botworker import database, turns
from botworker.database.heartbeats import ALIVE_SECONDS
from botworker.providers.completion import ProviderError
from config.settings import settings

# One more failure opens the circuit. A bot that has a fallback tolerates none.
TOLERATED_FAILURES = 4

# Each probe waits half as long again as the last. One that costs nothing never waits for long.
# The two kinds are counted apart, or one timeout after an hour of 503s would shut a model for days.
_WAIT = """make_interval(secs => greatest(:retry_after, CASE
    WHEN :is_paid THEN 10 * 1.5 ^ least({paid}, 25) ELSE least(2 * 1.5 ^ least({free}, 9), 30)
END))"""
_FREE = "old.free_probes + CAST(old.is_probed AND NOT :is_paid AS integer)"
_PAID = "old.paid_probes + CAST(old.is_probed AND :is_paid AS integer)"
_FAILED = text(f"""
    INSERT INTO botworker.circuits AS old
        (model, failures, error, is_permanent, is_paid, next_try_at)
    VALUES (:model, 1, :error, :is_permanent, :is_paid, now() + {_WAIT.format(free=0, paid=0)})
    ON CONFLICT (model) DO UPDATE
    SET failures = old.failures + 1, error = :error, is_permanent = :is_permanent,
        is_paid = :is_paid, is_probed = false, free_probes = {_FREE}, paid_probes = {_PAID},
        next_try_at = now() + {_WAIT.format(free=_FREE, paid=_PAID)}
""")
# Whoever moves `next_try_at` makes the probe, and keeps moving it for as long as that takes. So if
# that worker dies, the next probe is due after a lease, and not after the longest possible call.
_LOOK = text("""
    WITH claimed AS (
        UPDATE botworker.circuits
        SET is_probed = true, next_try_at = now() + make_interval(secs => :seconds)
        WHERE model = :model AND next_try_at <= now() RETURNING model
    )
    SELECT error, is_permanent, is_paid, EXISTS (SELECT FROM claimed) AS is_ours_to_probe,
        CAST(extract(epoch FROM next_try_at - now()) AS float8) AS seconds_left
    FROM botworker.circuits WHERE model = :model
""")
_RENEW = text("""
    UPDATE botworker.circuits SET next_try_at = now() + make_interval(secs => :seconds)
    WHERE model = :model AND is_probed
""")
# A failure says little once nobody has asked for a while, or every worker has started anew.
_FAILING = text(f"""
    SELECT model, failures, failures > {TOLERATED_FAILURES} AS is_open, is_permanent, error,
        since, next_try_at, next_try_at < greatest(
            now() - interval '5 minutes',
            (SELECT min(started_at) FROM botworker.processes
             WHERE role = 'worker' AND seen_at > now() - interval '{ALIVE_SECONDS} seconds')
        ) AS is_old_news
    FROM botworker.circuits WHERE failures > 0 ORDER BY model
""")


def record_failure(model: str, error: ProviderError) -> None:
    values = {"model": model, "error": str(error), "retry_after": error.retry_after or 0}
    values |= {"is_permanent": error.permanent, "is_paid": error.may_be_billed}
    with database.connect() as db:
        db.execute(_FAILED, values)


def look_at(model: str) -> Any:
    """The model's circuit, or None. If a probe is due, the first to look gets to make it."""
    with database.connect() as db:
        return db.execute(_LOOK, {"model": model, "seconds": settings().lease_seconds}).first()


@contextmanager
def probing(model: str) -> Iterator[None]:
    """Keeps other workers from probing the model meanwhile."""
    lease, has_ended = settings().lease_seconds, Event()

    def renew() -> None:
        while not has_ended.wait(lease / 5):
            with database.outage_logged(), database.connect() as db:
                db.execute(_RENEW, {"model": model, "seconds": lease})

    Thread(target=renew, name="probe-lease", daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()


def probe_succeeded(model: str) -> None:
    """Lets real calls through again. The row stays until one succeeds, with its counts."""
    with database.connect() as db:
        db.execute(
            text("UPDATE botworker.circuits SET failures = 0 WHERE model = :m"), {"m": model}
        )
    wake_turns_for(model)


def wake_key(model: str) -> str:
    return f"model:{model}"


def wake_turns_for(model: str) -> None:
    with database.outage_logged(), database.connect() as db:
        turns.wake(db, wake_key(model))


def failing_models(db: Connection) -> list[dict[str, Any]]:
    return [dict(row) for row in db.execute(_FAILING).mappings()]
