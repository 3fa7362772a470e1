"""What is running, and how far behind it is."""

from typing import Any

from sqlalchemy import Connection, text

from botworker.operations.heartbeats import live_processes

NEEDED_ROLES = ("listener", "worker", "beat")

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
