"""What is running, and how far behind it is."""

from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.errors import BotworkerError
from botworker.operations.heartbeats import ALIVE_SECONDS, live_processes
from botworker.turns.records import PENDING
from botworker.turns.turn import CHAT_QUEUE, SCHEDULED_QUEUE

NEEDED_ROLES = ("listener", "worker", "beat")

RESTART = "restart"
"""The notification that makes a listener start again."""

_BACKLOG = text("""
    SELECT count(*) FILTER (WHERE state = 'inbox') AS inbox,
        count(*) FILTER (WHERE state IN ('waiting', 'ready')) AS waiting,
        count(*) FILTER (WHERE state = 'queued') AS queued,
        count(*) FILTER (WHERE state = 'running') AS running,
        CAST(coalesce(extract(epoch FROM now() - min(created_at)), 0) AS float8) AS oldest_seconds
    FROM (
        SELECT 'inbox' AS state, created_at FROM botworker.inbox
        UNION ALL
        SELECT state, coalesce(retried_at, created_at) FROM botworker.turns
        WHERE state = 'waiting' OR state IN ('ready', 'queued', 'running')
    ) pending
""")

_LAST_HOUR = text("""
    SELECT outcome, count(*) FROM botworker.turns
    WHERE state = 'done' AND finished_at > now() - interval '1 hour' GROUP BY 1 ORDER BY 2 DESC
""")

_PROCESSES = text(f"""
    SELECT role, host, pid, details - 'models' AS details, seen_at,
        CAST(extract(epoch FROM now() - seen_at) AS float8) AS silent_seconds,
        seen_at > now() - interval '{ALIVE_SECONDS} seconds' AS is_alive
    FROM botworker.processes ORDER BY is_alive DESC, role, host, pid
""")

_QUEUES = text(f"""
    WITH pending AS (
        SELECT id, queue, state, coalesce(retried_at, created_at) AS since
        FROM botworker.turns WHERE {PENDING}
    )
    SELECT queue,
        count(*) FILTER (WHERE state IN ('waiting', 'ready')) AS waiting,
        count(*) FILTER (WHERE state = 'queued') AS queued,
        count(*) FILTER (WHERE state = 'running') AS running,
        (array_agg(id ORDER BY since) FILTER (WHERE state <> 'running'))[1] AS oldest_id,
        CAST(coalesce(extract(epoch FROM now() - min(since) FILTER (WHERE state <> 'running')), 0)
            AS float8) AS oldest_seconds
    FROM pending FULL JOIN (VALUES ('{CHAT_QUEUE}'), ('{SCHEDULED_QUEUE}')) known (queue)
        USING (queue)
    GROUP BY queue ORDER BY queue
""")


def read_status(db: Connection) -> dict[str, Any]:
    processes = live_processes(db)
    for process in processes:
        process["details"].pop("models", None)
    return {
        "processes": processes,
        "missing": [role for role in NEEDED_ROLES if all(p["role"] != role for p in processes)],
        "backlog": dict(db.execute(_BACKLOG).mappings().one()),
        "last_hour": {row[0]: row[1] for row in db.execute(_LAST_HOUR)},
    }


def known_processes(db: Connection) -> list[dict[str, Any]]:
    """The living, then those that fell silent without saying goodbye."""
    return [dict(row) for row in db.execute(_PROCESSES).mappings()]


def queue_depths(db: Connection) -> list[dict[str, Any]]:
    return [dict(row) for row in db.execute(_QUEUES).mappings()]


def restart_listeners(db: Connection) -> None:
    if all(process["role"] != "listener" for process in live_processes(db)):
        raise BotworkerError("No listener is running, so there is none to restart.")
    db.execute(text(f"NOTIFY {database.CHANNEL}, '{RESTART}'"))
