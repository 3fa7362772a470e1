"""Matching in a child process.

PCRE2 cannot be interrupted, holds the GIL, and limits only each starting position, not the search.
A process can be ended. Its limit is on CPU time, so a busy machine fails no harmless pattern.
"""

import atexit
import json
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from botworker.core.errors import BotworkerError
from botworker.core.text import storable
from botworker.middleware.pcre.syntax import BadPattern, split_pattern

CPU_SECONDS = 0.1
MAX_ENGINES = 4

_idle: list[subprocess.Popen[bytes]] = []
_slots = threading.Semaphore(MAX_ENGINES)


class MatchFailed(BotworkerError):
    """The search was given up, so nobody knows whether the pattern matches."""


def matches(pattern: str, subject: str) -> bool:
    return replace(pattern, None, subject) is not None


def replace(
    pattern: str, replacement: str | None, subject: str, *, alone: bool = False
) -> str | None:
    """The whole subject after substitution, or None if the pattern does not match it.

    With `alone`, it is only what the first match is replaced by.
    """
    expression, options = split_pattern(pattern)
    answer = _ask(
        {
            "expression": expression,
            "options": options,
            "replacement": replacement,
            "subject": storable(subject),
            "alone": alone,
            "cpu_seconds": CPU_SECONDS,
        }
    )
    if "invalid" in answer:
        raise BadPattern(answer["invalid"])
    if "failed" in answer:
        raise MatchFailed(f"the pattern was stopped: {answer['failed']}")
    result: str | None = answer["result"]
    return result


def any_matches(
    patterns: Sequence[str], subjects: Sequence[str], cpu_seconds: float
) -> tuple[bool, float]:
    """In one trip, with the CPU time that it took. A pattern with a mistake matches nothing."""
    usable = []
    for pattern in patterns:
        with suppress(BadPattern):
            usable.append(split_pattern(pattern))
    texts = list(map(storable, subjects))
    answer = _ask({"patterns": usable, "subjects": texts, "cpu_seconds": cpu_seconds})
    if "failed" in answer:
        raise MatchFailed("the patterns were stopped")
    return answer["found"], answer["seconds"]


def _ask(request: dict[str, object]) -> dict[str, Any]:
    with _slots:
        engine = _engine()
        assert engine.stdin
        assert engine.stdout
        engine.stdin.write(json.dumps(request).encode() + b"\n")
        engine.stdin.flush()
        if line := engine.stdout.readline():
            _idle.append(engine)
            return dict(json.loads(line))
        engine.communicate()
    return {"failed": f"it used more than {CPU_SECONDS * 1000:.0f} ms of CPU"}


def _engine() -> subprocess.Popen[bytes]:
    while True:
        try:
            engine = _idle.pop()
        except IndexError:
            command = [sys.executable, "-P", str(Path(__file__).with_name("engine.py"))]
            return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if engine.poll() is None:
            return engine
        engine.communicate()


@atexit.register
def _stop_engines() -> None:
    while _idle:
        _idle.pop().communicate()
