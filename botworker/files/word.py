"""Word documents. Only the program that `child.py` starts imports this."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import count
from typing import Any
from xml.etree import ElementTree

import mammoth

from botworker.core.errors import BotworkerError
from botworker.core.language import N_
from botworker.files.blocks import Block, Document, Unreadable
from botworker.files.html import read_html

MEDIA_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"

_MARGIN = re.compile(r"word/(header|footer)\d*\.xml")
_NOTE = re.compile(r'<li id="(?:foot|end)note-[^"]*">(?:<p>)?')
_LINK_BACK = re.compile(r'<a href="#(?:foot|end)note-ref-[^"]*">↑</a>')


def read_word(content: bytes, archive: zipfile.ZipFile) -> Document:
    pictures: list[Any] = []

    def leave_out(picture: Any) -> list[Any]:
        pictures.append(picture)
        return []

    page = mammoth.convert_to_html(io.BytesIO(content), convert_image=leave_out)
    try:
        # At the end they would seem to belong to the last heading.
        parts = [*map(Block, _margins(archive)), *read_html(_with_numbered_notes(page.value))]
    except BotworkerError as error:
        raise Unreadable(str(error)) from None
    left_out = [N_("its pictures were not read")] if pictures else []
    if any("oMath" in warning.message for warning in page.messages):
        left_out.append(N_("its equations were not read"))
    return Document(MEDIA_TYPE, parts, left_out=left_out)


def _with_numbered_notes(page: str) -> str:
    """The text says [1], but mammoth leaves the numbering of the notes to a browser."""
    numbers = count(1)

    def numbered(start: re.Match[str]) -> str:
        number = next(numbers)
        return f"{'<h1>Notes</h1>' if number == 1 else ''}{start[0]}[{number}] "

    return _NOTE.sub(numbered, _LINK_BACK.sub("", page))


def _margins(archive: zipfile.ZipFile) -> list[str]:
    """The lines of its page headers and footers, which mammoth passes over. Each is given once."""
    lines = []
    for found in filter(None, map(_MARGIN.fullmatch, archive.namelist())):
        for line in "".join(_words_in(ElementTree.fromstring(archive.read(found[0])))).split("\n"):
            if line.strip():
                lines.append(f"Page {found[1]}: {' '.join(line.split())}")
    return sorted(dict.fromkeys(lines), key=lambda line: line.startswith("Page footer"))


def _words_in(element: ElementTree.Element) -> Iterator[str]:
    match element.tag.rpartition("}")[2]:
        case "t":
            yield element.text or ""
        case "textpath":  # A watermark, such as DRAFT.
            yield f"\n{element.get('string', '')}\n"
        case "tab" | "ptab" | "br":
            yield " "
        case "noBreakHyphen":
            yield "-"
        case name:
            edge = "\n" if name == "p" else ""
            yield edge
            for child in element:
                yield from _words_in(child)
            yield edge
