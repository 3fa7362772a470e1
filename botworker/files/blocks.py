"""What every format of document is read as."""

from dataclasses import dataclass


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
