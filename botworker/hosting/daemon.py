"""Starting a process in the background."""

import os
import subprocess
import time
from contextlib import suppress

from botworker import database
from botworker.core.errors import BotworkerError
from botworker.database.heartbeats import has_heartbeat
from botworker.hosting.up import READY_LINES, ROLES
from config.settings import SettingsError, home, settings


def start_daemon(role: str, command: list[str]) -> str:
    """Returns once the process is ready for work, and says where to find it."""
    pid_file = settings().pid_file or home().folder("run") / f"{role}.pid"
    log_file = settings().log_file or home().folder("logs") / f"{role}.log"
    log_file.parent.mkdir(parents=True, exist_ok=True)
    with log_file.open("ab") as output:
        start = output.tell()
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ
            | {"BOTWORKER_PID_FILE": str(pid_file), "BOTWORKER_LOG_FILE": str(log_file)},
            start_new_session=True,
        )
    with log_file.open("rb") as log:
        log.seek(start)
        said = b""
        while process.poll() is None:
            said += log.read()
            if _is_ready(role, process.pid, said):
                return f"Started {role} with pid {process.pid}. It logs to {log_file}."
            time.sleep(0.1)
        said += log.read()
    if process.returncode == 0:
        return f"{role} has finished. It logged to {log_file}."
    last_line = said.decode(errors="replace").strip().rpartition("\n")[2].removeprefix("Error: ")
    raise BotworkerError(f"{role} did not start; its log is {log_file}. {last_line}")


def _is_ready(role: str, pid: int, said: bytes) -> bool:
    if role in READY_LINES:
        return READY_LINES[role].encode() in said
    # The process reports an unusable database itself.
    with suppress(SettingsError, *database.ERRORS):
        return role in ROLES and has_heartbeat(role, pid)
    return False
