"""Whether a BinktermPHP board's own bot daemon is running, in which case both would answer."""

import psutil

from botworker.core.errors import BotworkerError
from config.settings import settings

PID_FILE = "data/run/ai_bot_daemon.pid"


def refuse_beside_board_daemon() -> None:
    file = settings().root / PID_FILE
    try:
        pid = int(file.read_bytes())
    except (OSError, ValueError):
        return
    if _is_the_daemon(pid):
        raise BotworkerError(
            f"The board's own bot daemon is running (pid {pid} in {file}), so each message would "
            "be answered twice. Stop ai_bot_daemon.php, and remove it from whatever restarts it. "
            "If it has stopped already, delete that file."
        )


def _is_the_daemon(pid: int) -> bool:
    """A pid file outlives a crash, and by now its number may belong to another program."""
    if pid <= 0 or not psutil.pid_exists(pid):
        return False
    try:
        return any(word.endswith("ai_bot_daemon.php") for word in psutil.Process(pid).cmdline())
    except psutil.Error:  # It is another user's, as a board's daemon often is, and hidden from us.
        return psutil.pid_exists(pid)
