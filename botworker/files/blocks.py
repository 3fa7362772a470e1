"""What every format of document is read as."""

from collections.abc import Iterable
from dataclasses import dataclass, field


class Unreadable(Exception):
    """For a reader in a child, which starts several times faster without the rest of botworker."""


@dataclass(frozen=True)
class Heading:
    level: int
    title: str
    anchor: str = ""


@dataclass(frozen=True)
class Block:
    """A paragraph, list, listing or table."""

    text: str
    header: str = ""
    """A table's first lines, which each of its pieces repeats."""
    is_code: bool = False


@dataclass
class Document:
    media_type: str
    parts: list[Heading | Block] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list)
    """What a model is to look at: an image or its tiles, or scanned pages."""
    whole_image: bytes | None = None
    """For people to look at, if the file is an image."""
    left_out: list[str] = field(default_factory=list)
    """Each says what was not read and why, in words that can follow the file's name."""


def as_text(parts: Iterable[Heading | Block]) -> str:
    """Plain paragraphs, with headings and tables marked as in Markdown."""
    texts = (
        f"{'#' * part.level} {part.title.strip()}"
        if isinstance(part, Heading)
        else "\n".join(filter(None, [part.header, part.text]))
        for part in parts
    )
    return "\n\n".join(text for text in texts if text.strip())
