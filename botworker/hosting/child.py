"""A program that `botworker up` runs."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_PR_SET_PDEATHSIG = 1


@dataclass
class Child:
    name: str
    command: Sequence[str | Path]
    is_ready: Callable[[int], bool]
    """Takes the child's pid."""
    log_file: Path | None = None
    """Where its output goes, if not to our own."""
    stop_signal: signal.Signals = signal.SIGTERM
    stop_seconds: float = 15
    start_seconds: float = 120
    env: dict[str, str] = field(default_factory=dict)
    options: dict[str, Any] = field(default_factory=dict)

    def spawn(self) -> subprocess.Popen[bytes]:
        with ExitStack() as stack:
            output = stack.enter_context(self.log_file.open("ab")) if self.log_file else None
            return subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=os.environ | self.env,
                # Out of the terminal's reach, so that Ctrl-C stops the children in our order.
                start_new_session=True,
                preexec_fn=stopping_with_parent(),
                **self.options,
            )

    def last_words(self) -> str:
        if self.log_file is None:
            return "See its message above."
        lines = self.log_file.read_bytes()[-2000:].decode(errors="replace").splitlines()
        return "\n".join([f"The end of {self.log_file}:", *lines[-5:]])


def stopping_with_parent() -> Callable[[], object] | None:
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)
