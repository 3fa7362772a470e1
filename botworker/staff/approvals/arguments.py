"""Writing a call's arguments so that what a person reads is exactly what the tool gets."""

import json
import re
import unicodedata
from typing import Any

MAX_CHARS = 16_000
# One post of this size arrives whole on every platform. IRC allows the least, with 40 lines.
POST_CHARS, POST_LINES = 1500, 15

_NOT_PLAIN = re.compile(r"[^\n -_a-~]")
# Variation selectors and fillers, which count as marks or letters and yet show nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)


def as_shown(arguments: dict[str, Any]) -> str:
    """JSON, with an escape for what is invisible, turns text around or could end a code block."""
    written = json.dumps(arguments, ensure_ascii=False, indent=2)
    if written.count("\n") >= POST_LINES or len(written) > POST_CHARS:
        written = json.dumps(arguments, ensure_ascii=False)
    return _NOT_PLAIN.sub(_escaped, written)


def code_blocks(shown: str) -> list[str]:
    """One for each post."""
    starts = range(0, len(shown), POST_CHARS)
    return [f"```json\n{shown[start : start + POST_CHARS]}\n```" for start in starts]


def code_span(name: str) -> str:
    """A name that someone else chose, as Markdown that shows it as text."""
    return f"`{_NOT_PLAIN.sub(_escaped, ' '.join(name.split()))}`"


def _escaped(found: re.Match[str]) -> str:
    sign = found[0]
    if sign == "`":
        return "\\u0060"
    is_hidden = unicodedata.category(sign)[0] in "CZ" or _BLANK.match(sign)
    return json.dumps(sign)[1:-1].replace("\x7f", "\\u007f") if is_hidden else sign
