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
_LEAVE = text("DELETE FROM botworker.processes WHERE (role, host, pid) = (:role, :host, :pid)")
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
            db.execute(_LEAVE, me)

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
