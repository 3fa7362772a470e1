"""Which reader a document of a knowledge base gets, by the end of its name."""

import re
from collections.abc import Callable, Iterable
from pathlib import PurePosixPath

from botworker.core.errors import BotworkerError
from botworker.files.blocks import Block, Document, Heading
from botworker.files.child import Limits, kind_of, read_in_child
from botworker.files.html import read_html
from botworker.files.markdown import read_markdown, read_mdx
from botworker.files.tables import read_csv
from botworker.files.text import decoded
from botworker.knowledge.chunks import Chunk, chunks_of

Parts = Iterable[Heading | Block]
Reader = Callable[[bytes], Document]

MAX_FILE_BYTES = 10_000_000
LIMITS = Limits(seconds=300, pages=2000, pictures=0)


def chunks_in(
    name: str,
    content: bytes,
    suffix: str | None = None,
    on_left_out: Callable[[str], object] = lambda _: None,
) -> list[Chunk]:
    """Raises `BotworkerError` with a reason that can follow the file's name.

    If only a part of the file can be read, `on_left_out` is given such a reason for the rest.
    """
    reader = READERS.get(suffix or PurePosixPath(name).suffix.lower())
    if reader is None:
        raise BotworkerError(UNKNOWN_FORMAT)
    if len(content) > MAX_FILE_BYTES:
        raise BotworkerError(f"it is larger than {MAX_FILE_BYTES // 10**6} MB")
    if not content:
        raise BotworkerError("it holds no text")
    try:
        document = reader(content)
        chunks = list(chunks_of(name, document.parts))
    except BotworkerError:
        raise
    except Exception as error:  # A damaged file can make a parser raise anything.
        raise BotworkerError(f"it is damaged ({type(error).__name__})") from None
    if not chunks:
        raise BotworkerError("it holds no text")
    if document.left_out:
        on_left_out("; ".join(document.left_out))
    return chunks


def _text(read: Callable[[str], Parts]) -> Reader:
    def reader(content: bytes) -> Document:
        text, left_out = decoded(content)
        return Document("text/plain", list(read(text)), left_out=left_out)

    return reader


def _in_child(kind: str) -> Reader:
    return lambda content: read_in_child(kind_of(content) or kind, content, LIMITS)


def _paragraphs(text: str) -> Parts:
    return map(Block, re.split(r"\n\s*\n", text))


def _rst(text: str) -> Parts:
    from botworker.files.restructured import rst_as_html

    return read_html(rst_as_html(text))


READERS: dict[str, Reader] = {
    ".md": _text(read_markdown),
    ".markdown": _text(read_markdown),
    ".mdx": _text(read_mdx),
    ".rst": _text(_rst),
    ".txt": _text(_paragraphs),
    ".html": _text(read_html),
    ".htm": _text(read_html),
    ".csv": _text(read_csv),
    ".tsv": _text(read_csv),
    ".pdf": _in_child("pdf"),
    ".docx": _in_child("office"),
    ".xlsx": _in_child("office"),
}
UNKNOWN_FORMAT = f"it does not end in one of {', '.join(READERS)}"
