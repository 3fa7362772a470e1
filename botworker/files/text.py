"""Bytes as text, in whichever encoding they were saved."""

import io
import re

from botworker.core.errors import BotworkerError
from botworker.core.language import N_
from botworker.core.text import storable

# A log from a terminal is full of these. They say nothing, and make it look like a binary file.
_TERMINAL_CODES = re.compile(rb"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)")


class NotText(BotworkerError):
    pass


def decoded(content: bytes) -> tuple[str, list[str]]:
    """The text, and what was left out of it."""
    import chardet

    content = _TERMINAL_CODES.sub(b"", content)
    # Among all encodings ever made, a short text often fits an old DOS code page best.
    encoding = chardet.detect(
        content,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        prefer_superset=True,
        max_bytes=len(content) + 1,
    )["encoding"]
    if encoding is None:
        raise NotText("it is not text")
    if not encoding.lower().startswith("utf") and _is_mostly_utf8(content):
        encoding = "utf-8-sig"
    try:
        return _read(content, encoding, "strict"), []
    except UnicodeDecodeError:
        return _read(content, encoding, "replace"), [N_("its damaged characters were not read")]


def _is_mostly_utf8(content: bytes) -> bool:
    """chardet rules UTF-8 out for one invalid byte, and has no option to tolerate it."""
    valid = content.decode(errors="ignore")
    beyond_ascii = len(valid) - len(valid.encode("ascii", "ignore"))
    # By chance, Chinese or Japanese in an older encoding can be about half valid as UTF-8.
    return 0 < len(content) - len(valid.encode()) <= (beyond_ascii + 1) // 2


def _read(content: bytes, encoding: str, errors: str) -> str:
    return storable(io.TextIOWrapper(io.BytesIO(content), encoding, errors).read())
