"""Starting a process in the background."""

import os
import subprocess
import time
from contextlib import suppress

from botworker.errors import BotworkerError
from config.settings import home, settings


def start_daemon(role: str, command: list[str]) -> str:
    """Returns once the process has written its pid file, and says where to find it."""
    pid_file = settings().pid_file or home().folder("run") / f"{role}.pid"
    log_file = settings().log_file or home().folder("logs") / f"{role}.log"
    log_file.parent.mkdir(parents=True, exist_ok=True)
    with log_file.open("ab") as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=os.environ
            | {"BOTWORKER_PID_FILE": str(pid_file), "BOTWORKER_LOG_FILE": str(log_file)},
            start_new_session=True,
        )
    while process.poll() is None:
        with suppress(FileNotFoundError):
            if pid_file.read_text().strip() == str(process.pid):
                return f"Started {role} with pid {process.pid}. It logs to {log_file}."
        time.sleep(0.1)
    if process.returncode == 0:
        return f"{role} has finished. It logged to {log_file}."
    last_line = log_file.read_bytes()[-2000:].decode(errors="replace").strip().rpartition("\n")[2]
    raise BotworkerError(f"{role} did not start. {last_line}")
