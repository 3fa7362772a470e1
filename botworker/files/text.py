"""Bytes as text, in whichever encoding they were saved."""

import io
import re

from botworker.core.errors import BotworkerError
from botworker.core.text import storable

# A log from a terminal is full of these. They say nothing, and make it look like a binary file.
_TERMINAL_CODES = re.compile(rb"\x1b(?:\[[0-9;?]*[A-Za-z]|\(B)")


class NotText(BotworkerError):
    pass


def decoded(content: bytes) -> str:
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
    return storable(io.TextIOWrapper(io.BytesIO(content), encoding, "replace").read())
