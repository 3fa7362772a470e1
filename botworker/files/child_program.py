"""Reads the file on stdin, and prints its `Document` or its problem as JSON. See `child.py`."""

import base64
import json
import resource
import sys
from typing import Any

from botworker.core.language import N_
from botworker.files.blocks import Document, Unreadable

MAX_MEMORY_BYTES = 1_000_000_000
MAX_OUTPUT_CHARS = 50_000_000

_DAMAGED = {
    "pdf": N_("it is damaged, or is no PDF"),
    "office": N_("it is damaged"),
    "image": N_("the image is damaged"),
}


def _read(kind: str, content: bytes, max_pages: int, max_pictures: int) -> Document:
    if kind == "pdf":
        from botworker.files.pdf import read_pdf

        return read_pdf(content, max_pages, max_pictures)
    if kind == "office":
        from botworker.files.office import read_office

        return read_office(content)
    from botworker.files.images import read_image

    return read_image(content, max_pictures)


def _for_json(value: Any) -> Any:
    return base64.b64encode(value).decode() if isinstance(value, bytes) else vars(value)


def _outcome(kind: str, max_pages: int, max_pictures: int) -> str:
    try:
        document = _read(kind, sys.stdin.buffer.read(), max_pages, max_pictures)
        written = json.dumps(document, default=_for_json, ensure_ascii=False)
        if len(written) <= MAX_OUTPUT_CHARS:
            return written
        problem = N_("it holds more than {most} million characters").format(
            most=MAX_OUTPUT_CHARS // 10**6
        )
    except Unreadable as error:
        problem = str(error)
    except MemoryError:
        problem = N_("it needs too much memory")
    except Exception:  # A damaged file can make a parser raise anything.
        problem = _DAMAGED[kind]
    return json.dumps({"problem": problem})


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A dump would hold a member's file.
    kind, (seconds, pages, pictures) = sys.argv[1], map(int, sys.argv[2:])
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
    sys.stdout.buffer.write(_outcome(kind, pages, pictures).encode(errors="ignore"))
