"""What each long-running process does around its work: logs, pid file, waiting for services."""

import errno
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog
from filelock import FileLock, Timeout

from botworker.core.errors import BotworkerError
from botworker.hosting.logs import configure_logs
from botworker.operations.services import check_postgres, check_redis
from config.settings import SettingsError, home, secret_values, settings

log = structlog.get_logger()

# Processes that start together with their services give those this long to come up.
PATIENCE_SECONDS = 20

_OWN_PROGRAMS = {
    "listener": ["listener"],
    "web": ["botworker.web"],
    "gateway": ["botworker.hosting.gateway"],
}


def command_for(role: str, *arguments: str) -> list[str]:
    # -P keeps the working folder off the path, so an operator's config.py cannot shadow ours.
    program = _OWN_PROGRAMS.get(role, ["tasks", role])
    return [sys.executable, "-P", "-m", *program, *arguments]


@contextmanager
def running_as(role: str) -> Iterator[None]:
    try:
        configure_logs(role)
        # The gateway must not miss messages for want of a Redis that it never uses.
        _wait_for_services(with_redis=role != "gateway")
        with pid_file(settings().pid_file):
            yield
    except (BotworkerError, SettingsError) as error:
        sys.exit(f"botworker {role}: {error}")
    except KeyboardInterrupt:
        pass


@contextmanager
def pid_file(file: Path | None) -> Iterator[None]:
    if file is None:
        yield
        return
    lock = FileLock(file.with_name(file.name + ".lock"), timeout=0)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
        _write_pid(file)
    except Timeout:
        raise BotworkerError(f"Already running: another process holds {file}.") from None
    except OSError as error:
        raise BotworkerError(f"Cannot write the pid file {file}: {error.strerror}.") from None
    try:
        yield
    finally:
        file.unlink(missing_ok=True)
        lock.release()


def _write_pid(file: Path) -> None:
    try:
        file.write_text(f"{os.getpid()}\n")
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        # The lock keeps a second process out, so a full disk need not stop this one.
        log.warning("pid_not_written", cause=error.strerror)


def _wait_for_services(*, with_redis: bool = True) -> None:
    deadline, reported = time.monotonic() + PATIENCE_SECONDS, False
    while True:
        secret_values.cache_clear()  # The addresses may be announced while we wait.
        try:
            check_postgres()
            if with_redis:
                check_redis()
            return
        except (BotworkerError, SettingsError) as error:
            if _services_are_being_set_up():
                deadline = time.monotonic() + PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                raise
            if not reported:
                log.info("waiting_for_services", cause=str(error), seconds=PATIENCE_SECONDS)
            reported = True
            time.sleep(0.5)


def _services_are_being_set_up() -> bool:
    """A first `botworker services` downloads them, which can outlast any fixed patience."""
    lock = home().path / "run" / "up.lock"
    try:
        if lock.exists() and not home().addresses():
            with FileLock(lock, timeout=0):
                pass
    except OSError as error:
        return isinstance(error, Timeout)
    return False
