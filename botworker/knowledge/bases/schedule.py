"""Beat's part: starting the refresh of a base that is due, one at a time."""

import atexit
import subprocess
import sys
import time

from botworker import database

LOOK_SECONDS = 2
# So that a program which fails before it has claimed its base is not started without pause.
PAUSE_AFTER_CRASH_SECONDS = 20

# One whose refresh has died still has a token, and no `due_at`.
_DUE = database.Statement("""
    SELECT name FROM botworker.knowledge_bases
    WHERE CASE WHEN token IS NULL THEN due_at ELSE lease_until END < now()
    ORDER BY due_at NULLS LAST LIMIT 1
""")


class Refresher:
    def __init__(self) -> None:
        self._running: subprocess.Popen[bytes] | None = None
        self._next_look = 0.0
        atexit.register(lambda: self._running.terminate() if self._running else None)

    def tick(self) -> None:
        if time.monotonic() < self._next_look or (self._running and self._running.poll() is None):
            return
        has_crashed, self._running = bool(self._running and self._running.returncode), None
        pause = PAUSE_AFTER_CRASH_SECONDS if has_crashed else LOOK_SECONDS
        self._next_look = time.monotonic() + pause
        with database.connect() as db:
            due = None if has_crashed else _DUE.first(db, {})
        if due:
            program = [sys.executable, "-P", "-m", "botworker.knowledge.bases.refresh", due.name]
            self._running = subprocess.Popen(program, stdin=subprocess.DEVNULL)
