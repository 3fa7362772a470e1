"""Which processes are alive."""

import atexit
import json
import os
import socket
import threading
from contextlib import suppress
from typing import Any

import structlog
from sqlalchemy import Connection, text

from botworker import database

log = structlog.get_logger()

BEAT_SECONDS = 5
ALIVE_SECONDS = 15

_BEAT = text("""
    INSERT INTO botworker.processes (role, host, pid, details)
    VALUES (:role, :host, :pid, CAST(:details AS jsonb))
    ON CONFLICT (role, host, pid) DO UPDATE SET seen_at = now(), details = excluded.details
""")
_LEAVE = text("""
    DELETE FROM botworker.processes WHERE (role, host, pid) = (:role, :host, :pid)
    RETURNING started_at
""")
# A process that stops leaves no row, so it notes on the others that the next start is its own
# successor. The living drop the note with their next beat.
_DEPARTURES = "coalesce(CAST(details -> 'departures' AS integer), 0)"
_NOTE_DEPARTURE = text(f"""
    UPDATE botworker.processes
    SET details = details || jsonb_build_object('departures', {_DEPARTURES} + 1)
    WHERE role = :role AND seen_at >= :started_at
""")
_LATELY = f"now() - interval '{ALIVE_SECONDS} seconds'"
_DEAD = f"seen_at < {_LATELY} AND details -> 'replaced' IS NULL"
# A dead process is replaced once as many have started as have gone, counting from its death. A
# start counts only when it is old enough for the death of its own predecessor to be known.
_NOTE_REPLACED = text(f"""
    UPDATE botworker.processes gone SET details = details || '{{"replaced": true}}'
    WHERE {_DEAD} AND {_DEPARTURES} + (
        SELECT count(*) FROM botworker.processes
        WHERE role = gone.role AND seen_at BETWEEN gone.seen_at AND {_LATELY}
    ) <= (
        SELECT count(*) FROM botworker.processes
        WHERE role = gone.role AND started_at > gone.seen_at AND started_at < {_LATELY}
    )
""")
_NOT_REPLACED = text(f"SELECT role, host, pid FROM botworker.processes WHERE {_DEAD}")
_ALIVE = text("""
    SELECT role, host, pid, details, seen_at FROM botworker.processes
    WHERE seen_at > now() - make_interval(secs => :seconds) ORDER BY role, host, pid
""")


def process_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def start_heartbeat(role: str, **details: Any) -> None:
    me = {"role": role, "host": socket.gethostname(), "pid": os.getpid()}
    stopping = threading.Event()

    def beat() -> None:
        # Others report an outage. A missed beat shows in `botworker status`.
        with suppress(Exception), database.connect_for_upkeep() as db:
            db.execute(_BEAT, me | {"details": json.dumps(details)})

    def keep_beating() -> None:
        while not stopping.wait(BEAT_SECONDS):
            beat()

    def leave() -> None:
        stopping.set()
        with suppress(Exception), database.connect_for_upkeep() as db:
            db.execute(_NOTE_DEPARTURE, me | {"started_at": db.scalar(_LEAVE, me)})

    beat()
    threading.Thread(target=keep_beating, name="heartbeat", daemon=True).start()
    atexit.register(leave)
    log.info("ready", pid=os.getpid())


def has_heartbeat(role: str, pid: int) -> bool:
    """Whether this process of this host has said that it is ready."""
    with database.connect() as db:
        alive = {(p["role"], p["host"], p["pid"]) for p in live_processes(db)}
    return (role, socket.gethostname(), pid) in alive


def live_processes(db: Connection) -> list[dict[str, Any]]:
    return [dict(row) for row in db.execute(_ALIVE, {"seconds": ALIVE_SECONDS}).mappings()]


def dead_processes(db: Connection) -> list[Any]:
    """Those that fell silent and have not been replaced. Another's restart replaces none."""
    db.execute(_NOTE_REPLACED)
    return list(db.execute(_NOT_REPLACED))
