"""A program that answers one JSON request a line. It imports nothing of ours, to start quickly."""

import json
import re
import signal
import sys
import time
from contextlib import suppress
from functools import lru_cache
from typing import Any

import pcre2

MAX_RESULT_BYTES = 1_000_000

# `pcre2.compile` always turns this option on. It reads \x and \u as JavaScript does, so PHP's
# \x{1F642} would silently match nothing. Only the binding's private `_cy.compile` can turn it off,
# which is why pyproject.toml pins the exact version.
_ALT_BSUX = 0x2
_REFERENCE = re.compile(rb"\\([\\$])|[\\$](\d\d?)|\$\{(\d\d?)\}")


@lru_cache(maxsize=256)
def _compile(expression: bytes, options: int) -> Any:
    code = pcre2._cy.compile(expression, options, _ALT_BSUX)
    return pcre2.Pattern(code, expression, options, False, None)


def _replace(pattern: Any, replacement: bytes, subject: bytes, alone: bool) -> bytes | None:
    """What preg_replace gives, or None if nothing matches. `alone` gives the first replacement."""
    result, end, matched = bytearray(), 0, False

    def expand(reference: re.Match[bytes]) -> bytes:
        if reference[1]:
            return reference[1]
        number = int(reference[2] or reference[3])
        return (match[number] or b"") if number <= pattern.groups else b""

    for match in pattern.finditer(subject):
        result += (b"" if alone else subject[end : match.start()]) + _REFERENCE.sub(
            expand, replacement
        )
        end, matched = match.end(), True
        if len(result) > MAX_RESULT_BYTES:
            raise OverflowError(f"the result is larger than {MAX_RESULT_BYTES:,} bytes")
        if alone:
            return bytes(result)
    return bytes(result + subject[end:]) if matched else None


def _answer(
    expression: str, options: int, replacement: str | None, subject: str, alone: bool = False
) -> dict[str, Any]:
    try:
        pattern = _compile(expression.encode(), options)
    except pcre2.PatternError as error:
        return {"invalid": str(error)}
    try:
        if replacement is None:
            return {"result": subject if pattern.search(subject.encode()) else None}
        result = _replace(pattern, replacement.encode(), subject.encode(), alone)
    except (pcre2.LibraryError, OverflowError) as error:
        return {"failed": str(error)}
    # Without /u a pattern works on bytes, and can leave half a character.
    return {"result": None if result is None else result.decode(errors="ignore")}


def _answer_any(patterns: list[tuple[str, int]], subjects: list[str]) -> dict[str, Any]:
    compiled = []
    for expression, options in patterns:
        with suppress(pcre2.PatternError):
            compiled.append(_compile(expression.encode(), options))
    started = time.process_time()
    try:
        found = any(one.search(subject.encode()) for one in compiled for subject in subjects)
    except pcre2.LibraryError as error:
        return {"failed": str(error)}
    return {"found": found, "seconds": time.process_time() - started}


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Our parent decides when we stop.
    for line in sys.stdin:
        request = json.loads(line)
        # The timer's signal ends this process, even in the middle of a match.
        signal.setitimer(signal.ITIMER_PROF, request.pop("cpu_seconds"))
        answer = (_answer_any if "patterns" in request else _answer)(**request)
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(answer), flush=True)
