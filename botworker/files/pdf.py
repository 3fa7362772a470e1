"""The text of a PDF. A small file can keep a parser busy for good, so that runs as a program."""

import json
import subprocess
import sys
from pathlib import Path

from botworker.core.errors import BotworkerError
from botworker.core.text import storable


def pdf_pages(content: bytes, max_pages: int, seconds: float) -> list[str]:
    """Raises `BotworkerError` with a reason that can follow the file's name."""
    program = [sys.executable, "-P", str(Path(__file__).with_name("pdf_program.py"))]
    try:
        ran = subprocess.run(
            [*program, str(max_pages)], input=content, capture_output=True, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise BotworkerError(f"it could not be read within {seconds:g} s") from None
    if ran.returncode:
        said = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise BotworkerError(said or "it could not be read")
    pages = [storable(page) for page in json.loads(ran.stdout)]
    if not any(page.strip() for page in pages):
        raise BotworkerError("it holds no text, as is usual for a scan")
    return pages
