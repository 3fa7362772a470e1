"""Copies of `botworker up`, made after its imports, which then become its children.

They share the memory of those imports, which each program would otherwise fill anew. The copies are
made before `up` holds a lock, a connection or a thread, so they inherit none.
"""

import gc
import json
import os
import runpy
import signal
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

from setproctitle import setproctitle

from botworker.core.registry import import_built_in_activities
from botworker.hosting.child import stopping_with_parent
from config.settings import reload_settings

# What several programs need, and `up` itself does not.
_SHARED = (
    "botworker.engine.run",
    "botworker.operations.alerts.incidents",
    "botworker.operations.alerts.watch",
    "botworker.operations.housekeeping",
    "botworker.platforms.local.activity",
    "celery.app.base",
    "celery.bin.celery",
    "celery.events.state",
    "genai_prices.data",
    "kombu.transport.redis",
    "sqlalchemy.dialects.postgresql.psycopg",
)


class Spare:
    """A copy that waits to be told what to run. After that it serves as a `subprocess.Popen`."""

    def __init__(self, pid: int, orders: int) -> None:
        self.pid, self.orders = pid, orders
        self.returncode: int | None = None

    def become(self, command: Sequence[str | Path], env: Mapping[str, str]) -> None:
        """The command must have the form `python -P -m MODULE ARGUMENT...`."""
        with os.fdopen(self.orders, "w", encoding="utf-8") as pipe:
            json.dump([list(map(str, command)), dict(os.environ | env)], pipe)

    def dismiss(self) -> None:
        os.close(self.orders)
        self.wait()

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self) -> int | None:
        return self._reap(0)

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def _reap(self, options: int) -> int | None:
        if self.returncode is None and (ended := os.waitpid(self.pid, options))[0]:
            self.returncode = os.waitstatus_to_exitcode(ended[1])
        return self.returncode


def fork_spares(count: int) -> list[Spare]:
    """Only the caller returns. Each copy leaves by `SystemExit`, as a program of its own would."""
    for name in _SHARED:
        import_module(name)
    import_built_in_activities()
    gc.freeze()  # A collection writes to every object, which would end the sharing of its page.
    spares: list[Spare] = []
    for _ in range(count):
        reading, writing = os.pipe()
        if (pid := os.fork()) == 0:
            for pipe in (writing, *(spare.orders for spare in spares)):
                os.close(pipe)
            _serve(reading)
            sys.exit()
        os.close(reading)
        spares.append(Spare(pid, writing))
    return spares


def _serve(orders: int) -> None:
    os.setsid()  # Out of the terminal's reach, like any other child.
    if stop_with_parent := stopping_with_parent():
        stop_with_parent()
    with Path(os.devnull).open() as nothing:
        os.dup2(nothing.fileno(), 0)
    with os.fdopen(orders, encoding="utf-8") as pipe:
        if not (order := pipe.read()):
            return
    command, env = json.loads(order)
    setproctitle(" ".join(command))
    os.environ.update(env)
    reload_settings()
    sys.orig_argv, sys.argv = command, command[command.index("-m") + 1 :]
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
