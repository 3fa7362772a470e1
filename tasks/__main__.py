"""The programs behind `botworker worker`, `beat` and `flower`."""

from config import quick_start  # noqa: F401

# isort: split
import os
import socket
import sys
from importlib import import_module

from celery import platforms

from botworker.core.errors import BotworkerError
from botworker.hosting.program import running_as
from tasks.application import QUEUES, app


def main(role: str, queues: str = ",".join(QUEUES)) -> None:
    if unknown := set(queues.split(",")) - set(QUEUES):
        raise BotworkerError(f"Unknown queue {min(unknown)!r}. Use: {', '.join(QUEUES)}.")
    # Celery would rename the process, and operators find it by the command that started it.
    vars(platforms)["_setproctitle"] = None
    if role == "flower":
        import_module("tasks.dashboard").serve_flower()
        return
    # Celery would import these with the working folder first on the path.
    for module in app.conf.include:
        import_module(module)
    if role == "beat":
        app.start(["--quiet", "beat"])
        return
    app.start(
        [
            *("--quiet", "worker", "--without-mingle", "--without-gossip"),
            *("--queues", queues, "--hostname", f"worker-{os.getpid()}@{socket.gethostname()}"),
        ]
    )


with running_as(sys.argv[1]):
    main(*sys.argv[1:])
