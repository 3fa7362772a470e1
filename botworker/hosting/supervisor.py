"""Starting children, restarting those that die, and stopping them in reverse order."""

import json
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import Self

import psutil
import structlog

from botworker.core.errors import BotworkerError
from botworker.hosting.child import Child
from botworker.hosting.spares import Spare
from botworker.operations.services import disk_problem
from config.home import write_private

log = structlog.get_logger()

TICK = 0.1
STEADY_SECONDS = 30
REMINDER_SECONDS = 5
LONGEST_RESTART_WAIT = 10


@dataclass
class _Run:
    child: Child
    process: subprocess.Popen[bytes] | Spare
    started: float
    quick_deaths: int = 0
    restart_at: float | None = None


class Supervisor:
    def __init__(self, record: Path) -> None:
        self._record = record
        self._stages: list[list[_Run]] = []
        self._interruptions = 0
        self._latecomers: list[Child] = []

    def __enter__(self) -> Self:
        self._end_leftovers()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._interrupt)
        return self

    def __exit__(self, *_: object) -> None:
        self._interruptions = 1
        if self._stages:
            log.info("stopping", hint="calls in flight finish first; Ctrl-C again to cut them")
        self.stop()

    def stop(self) -> None:
        while self._stages:
            self._stop(self._stages[-1])
            self._stages.pop()
        self._record.unlink(missing_ok=True)

    def start(self, *children: Child, spares: list[Spare] | None = None) -> None:
        """Start children together, and wait until all are ready.

        Each takes one of the `spares`, if any is left. A restart always runs the program anew.
        """
        stage: list[_Run] = []
        self._stages.append(stage)
        for child in children:
            if spare := spares.pop() if spares else None:
                spare.become(child.command, child.env)
            stage.append(_Run(child, spare or child.spawn(), time.monotonic()))
            self._write_record()
        for run in stage:
            while not run.child.is_ready(run.process.pid):
                name, late = run.child.name, time.monotonic() - run.started
                if run.process.poll() is not None or late > run.child.start_seconds:
                    raise BotworkerError(f"{name} did not start. {run.child.last_words()}")
                time.sleep(TICK)

    def start_soon(self, child: Child) -> None:
        """For other threads. A child stops with the thread that made it, so `watch` makes it."""
        self._latecomers.append(child)

    def watch(self) -> None:
        """Runs until a signal comes. Python drops its exception if it lands in a finaliser."""
        while not self._interruptions:
            time.sleep(TICK)
            if self._latecomers:
                with suppress(OSError):  # With no memory just now, the next round tries again.
                    child = self._latecomers[-1]
                    self._stages.append([_Run(child, child.spawn(), time.monotonic())])
                    self._latecomers.pop()
                    self._write_record()
            for stage in self._stages:
                for run in stage:
                    if run.process.poll() is not None:
                        self._revive(run)

    def _revive(self, run: _Run) -> None:
        now = time.monotonic()
        if run.restart_at is None:
            run.quick_deaths = run.quick_deaths + 1 if now - run.started < STEADY_SECONDS else 0
            run.restart_at = now + min(run.quick_deaths / 2, LONGEST_RESTART_WAIT)
            cause = {"cause": problem} if (problem := disk_problem()) else {}
            log.warning(
                "restarting", child=run.child.name, exit_code=run.process.returncode, **cause
            )
        elif now >= run.restart_at:
            run.started, run.restart_at = now, None
            # With a full disk or no memory, the others go on, and this one is tried again.
            try:
                run.process = run.child.spawn()
                self._write_record()
            except OSError as error:
                log.error("restart_incomplete", child=run.child.name, cause=str(error))

    def _stop(self, stage: list[_Run]) -> None:
        began, interruptions = time.monotonic(), self._interruptions
        for run in stage:
            run.process.send_signal(run.child.stop_signal)
        for run in stage:
            signalled = began
            while run.process.poll() is None:
                overdue = time.monotonic() - began > run.child.stop_seconds
                if overdue or self._interruptions > interruptions:
                    log.warning("killing", child=run.child.name)
                    run.process.kill()
                    run.process.wait()
                elif time.monotonic() - signalled > REMINDER_SECONDS:
                    # A child that was still starting may have lost the first signal.
                    run.process.send_signal(run.child.stop_signal)
                    signalled = time.monotonic()
                time.sleep(TICK / 4)

    def _interrupt(self, _number: int, _frame: FrameType | None) -> None:
        self._interruptions += 1
        if self._interruptions == 1:
            raise KeyboardInterrupt

    def _write_record(self) -> None:
        children = []
        for run in (run for stage in reversed(self._stages) for run in stage):
            with suppress(psutil.Error):
                born = psutil.Process(run.process.pid).create_time()
                children.append((run.process.pid, born, run.child.stop_signal))
        write_private(self._record, json.dumps(children))

    def _end_leftovers(self) -> None:
        """Stop the children of an earlier run that was killed."""
        if not self._record.exists():
            return
        for pid, born, stop_signal in json.loads(self._record.read_text() or "[]"):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                # The time of birth tells our child from a stranger with a reused pid.
                if abs(process.create_time() - born) < 0.5:
                    process.send_signal(stop_signal)
                    if psutil.wait_procs([process], timeout=5)[1]:
                        process.kill()
                        process.wait(5)
