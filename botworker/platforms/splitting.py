"""Cutting a reply into messages that a platform accepts."""

import re

_FENCE = re.compile(r"```(?:([A-Za-z0-9+#.-]{1,20})\n)?")
_CLOSE = "\n```"


def units(text: str, encoding: str) -> int:
    return len(text.encode(encoding)) // len(" ".encode(encoding))


def split_message(text: str, limit: int, encoding: str) -> list[str]:
    """A code block that is cut is closed at the end of one part, and reopened in the next."""
    parts, opening = [], ""
    while units(opening + text[: limit + 1], encoding) > limit:
        head = _head(text, limit - units(opening + _CLOSE, encoding), encoding)
        still_open = _open_fence(head, opening)
        if head.strip():
            parts.append(opening + (head.removesuffix("\n") + _CLOSE if still_open else head))
        text, opening = text[len(head) :], still_open
    return [*parts, opening + text] if text.strip() else parts


def _head(text: str, room: int, encoding: str) -> str:
    size = room * len(" ".encode(encoding))
    fitting = text[:room].encode(encoding)[:size].decode(encoding, errors="ignore")
    for boundary in ("\n\n", "\n", " "):
        if (end := fitting.rfind(boundary)) >= len(fitting) // 3:
            return fitting[: end + len(boundary)]
    return fitting.rstrip("`") or fitting[: len(fitting) // 3 * 3]  # Never inside a fence.


def _open_fence(text: str, opening: str) -> str:
    for fence in _FENCE.finditer(text):
        opening = "" if opening else f"```{fence[1] or ''}\n"
    return opening
