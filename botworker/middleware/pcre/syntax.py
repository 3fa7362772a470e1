"""Reading a pattern as PHP writes it: delimiters, then modifiers."""

from functools import lru_cache

from botworker.core.errors import BotworkerError

MAX_PATTERN_CHARS = 10_000

_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
# The compile options in pcre2.h. PHP accepts S, X and white space, and does nothing with them.
_OPTIONS = {
    "i": 0x8,
    "D": 0x10,
    "s": 0x20,
    "J": 0x40,
    "x": 0x80,
    "m": 0x400,
    "n": 0x2000,
    "U": 0x40000,
    "u": 0x80000,
    "A": 0x80000000,
} | dict.fromkeys("rSX \r\n", 0)


class BadPattern(BotworkerError):
    """PHP would not compile it either."""


@lru_cache(maxsize=256)
def split_pattern(written: str) -> tuple[str, int]:
    """The expression between the delimiters, and the options for its modifiers."""
    if len(written) > MAX_PATTERN_CHARS:
        raise BadPattern(f"longer than {MAX_PATTERN_CHARS:,} characters")
    written = written.lstrip(" \t\n\r\v\f")
    opener = written[:1]
    if not opener or not opener.isascii() or opener.isalnum() or opener in "\\\0":
        raise BadPattern("a pattern stands between delimiters, as in /hello/i")
    end = _closing_position(written, opener, _CLOSERS.get(opener, opener))
    expression, modifiers, options = written[1:end], written[end + 1 :], 0
    for modifier in modifiers:
        if modifier not in _OPTIONS:
            raise BadPattern(f"unknown modifier {modifier!r}")
        options |= _OPTIONS[modifier]
    return ("(?r)" if "r" in modifiers else "") + expression, options


def works_on_bytes(written: str) -> bool:
    return not split_pattern(written)[1] & _OPTIONS["u"]


def _closing_position(written: str, opener: str, closer: str) -> int:
    depth, position = 1, 1
    while position < len(written):
        character = written[position]
        depth += -1 if character == closer else character == opener
        if depth == 0:
            return position
        position += 2 if character == "\\" else 1
    raise BadPattern(f"no closing delimiter {closer!r}")
