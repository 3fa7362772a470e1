"""Reading a PDF, an Office file or an image in a process of its own.

A small file can keep a parser busy for good, crash it, or unpack to gigabytes. A child can be
limited and killed, and all its memory returns to the system when it ends.
"""

import base64
import json
import re
import signal
import subprocess
import sys
from dataclasses import dataclass
from typing import Any

from botworker.core.errors import BotworkerError
from botworker.core.language import N_
from botworker.core.text import storable
from botworker.files.blocks import Block, Document, Heading

_SIGNATURES = {
    # Some programs write a few bytes before a PDF's first line.
    "pdf": re.compile(rb"(\xef\xbb\xbf)?\s{0,100}%PDF-"),
    "office": re.compile(rb"PK\x03\x04"),
    "image": re.compile(
        rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|....ftyp(hei[cxms]|hev[cx]|m[is]f1|avi[fs])",
        re.DOTALL,
    ),
}
# For a child that hangs without using the processor, or that gets too little of it.
WAIT_FACTOR = 4
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Limits:
    seconds: int
    """Of the processor's time, so that a busy machine does not refuse a good file."""
    pages: int
    pictures: int


def kind_of(content: bytes) -> str | None:
    """None for a file that needs no child, such as text."""
    if content.startswith(_OLD_OFFICE):
        raise BotworkerError(
            N_("it needs a password, or is in an old Office format: save it as DOCX or XLSX")
        )
    return next((kind for kind, start in _SIGNATURES.items() if start.match(content)), None)


def read_in_child(kind: str, content: bytes, limits: Limits) -> Document:
    """Raises `BotworkerError` with a reason that can follow the file's name."""
    program = [sys.executable, "-P", "-m", "botworker.files.child_program"]
    too_slow = BotworkerError(
        N_("it could not be read within {seconds} s").format(seconds=limits.seconds)
    )
    try:
        ran = subprocess.run(
            [*program, kind, *map(str, (limits.seconds, limits.pages, limits.pictures))],
            input=content,
            capture_output=True,
            timeout=limits.seconds * WAIT_FACTOR,
        )
    except subprocess.TimeoutExpired:
        raise too_slow from None
    if ran.returncode == -signal.SIGXCPU:
        raise too_slow
    if ran.returncode:
        raise BotworkerError(N_("it is damaged, or needs too much memory"))
    read = json.loads(ran.stdout)
    if "problem" in read:
        raise BotworkerError(read["problem"])
    return Document(
        read["media_type"],
        list(map(_part_from, read["parts"])),
        [base64.b64decode(picture) for picture in read["pictures"]],
        read["whole_image"] and base64.b64decode(read["whole_image"]),
        read["left_out"],
    )


def _part_from(fields: dict[str, Any]) -> Heading | Block:
    if "level" in fields:
        return Heading(fields["level"], storable(fields["title"]), storable(fields["anchor"]))
    return Block(storable(fields["text"]), storable(fields["header"]), fields["is_code"])
