"""What is running, and how far behind it is."""

from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.core.errors import BotworkerError
from botworker.core.turn import CHAT_QUEUE, SCHEDULED_QUEUE
from botworker.database.heartbeats import ALIVE_SECONDS, live_processes
from botworker.operations.failing_models import failing_models_in_use
from botworker.turns import UNFINISHED

NEEDED_ROLES = ("listener", "worker", "beat")
STATES = ("waiting", "queued", "running")

RESTART = "restart"
"""The notification that makes a listener start again."""

_INBOX = text("""
    SELECT count(*), CAST(coalesce(extract(epoch FROM now() - min(created_at)), 0) AS float8)
    FROM botworker.inbox
""")

_LAST_HOUR = text("""
    SELECT outcome, count(*) FROM botworker.turns
    WHERE state = 'done' AND finished_at > now() - interval '1 hour' GROUP BY 1 ORDER BY 2 DESC
""")

_PROCESSES = text(f"""
    SELECT role, host, pid, details - 'models' AS details, seen_at,
        CAST(extract(epoch FROM now() - seen_at) AS float8) AS silent_seconds,
        seen_at > now() - interval '{ALIVE_SECONDS} seconds' AS is_alive
    FROM botworker.processes ORDER BY role, host, pid
""")

_QUEUES = text(f"""
    WITH pending AS (
        SELECT id, queue, state, coalesce(retried_at, created_at) AS since
        FROM botworker.turns WHERE {UNFINISHED} AND state <> 'paused'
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
    """`stale` processes fell silent without saying goodbye."""
    known = [dict(row) for row in db.execute(_PROCESSES).mappings()]
    alive = [process for process in known if process["is_alive"]]
    queues = [dict(row) for row in db.execute(_QUEUES).mappings()]
    inbox, inbox_seconds = db.execute(_INBOX).one()
    return {
        "processes": alive,
        "stale": [process for process in known if not process["is_alive"]],
        "missing": [role for role in NEEDED_ROLES if all(p["role"] != role for p in alive)],
        "queues": queues,
        "circuits": failing_models_in_use(db),
        "backlog": {"inbox": inbox}
        | {state: sum(queue[state] for queue in queues) for state in STATES}
        | {"oldest_seconds": max(inbox_seconds, *(queue["oldest_seconds"] for queue in queues))},
        "last_hour": {row[0]: row[1] for row in db.execute(_LAST_HOUR)},
    }


def restart_listeners(db: Connection) -> None:
    if all(process["role"] != "listener" for process in live_processes(db)):
        raise BotworkerError("No listener is running, so there is none to restart.")
    db.execute(text(f"NOTIFY {database.CHANNEL}, '{RESTART}'"))
