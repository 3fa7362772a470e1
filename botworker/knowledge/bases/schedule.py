"""Beat's part: starting the refresh of a base that is due, one at a time."""

import atexit
import subprocess
import sys
import time

LOOK_SECONDS = 2
# So that a program which fails before it has claimed its base is not started without pause.
PAUSE_AFTER_CRASH_SECONDS = 20

# One whose refresh has died still has a token, and no `due_at`.
NEXT_BASE_DUE = """(
    SELECT name FROM botworker.knowledge_bases
    WHERE CASE WHEN token IS NULL THEN due_at ELSE lease_until END < now()
    ORDER BY due_at NULLS LAST LIMIT 1
)"""


class Refresher:
    def __init__(self) -> None:
        self._running: subprocess.Popen[bytes] | None = None
        self._next_look = 0.0
        atexit.register(lambda: self._running.terminate() if self._running else None)

    def tick(self, due: str | None) -> None:
        """`due` is the result of `NEXT_BASE_DUE`."""
        if time.monotonic() < self._next_look or (self._running and self._running.poll() is None):
            return
        has_crashed, self._running = bool(self._running and self._running.returncode), None
        pause = PAUSE_AFTER_CRASH_SECONDS if has_crashed else LOOK_SECONDS
        self._next_look = time.monotonic() + pause
        if due and not has_crashed:
            program = [sys.executable, "-P", "-m", "botworker.knowledge.bases.refresh", due]
            self._running = subprocess.Popen(program, stdin=subprocess.DEVNULL)
