"""Cutting a document into passages that each stand under one heading."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from botworker.core.language import N_
from botworker.files.blocks import Block, Heading

# Small enough to be about one thing, which is what a single vector can express.
CHUNK_CHARS = 800
HEADING_CHARS = 120
SAVED_ANSWER = N_("Saved answer")
"""With its number, this is the source of a chunk that a moderator has saved."""
UPLOADED = "upload:"
"""With its source's number, this is an upload's link until it is known who is to open it."""

# Up to the last space that fits, or else a hard cut. textwrap takes quadratic time on long words.
_WRAPPED = re.compile(rf"\S.{{0,{CHUNK_CHARS - 1}}}(?=\s|$)|\S{{{CHUNK_CHARS}}}")
_FENCE = re.compile(r"((`{3,}|~{3,})[^\n]{0,80}\n)")
_SENTENCE_END = re.compile(r"(?<=[.!?:]) (?=[A-Z`])")


@dataclass(frozen=True)
class Chunk:
    source: str
    heading: str
    content: str
    link: str = ""
    """A URL, or only its `#fragment` if we do not know where the document is published."""

    @property
    def label(self) -> str:
        return f"{self.source} > {self.heading}" if self.heading else self.source

    @property
    def is_saved_answer(self) -> bool:
        return bool(re.fullmatch(f"{SAVED_ANSWER} [0-9]+", self.source))

    @property
    def embedded_text(self) -> str:
        return f"{self.heading}\n{self.content}".strip()

    @property
    def sentences(self) -> list[str]:
        """Its sentences, table rows, list items and lines of code."""
        found: list[str] = []
        for block in self.content.split("\n\n"):
            is_prose = not block.lstrip().startswith(("|", "```", "- ")) and "\n|" not in block
            found += _SENTENCE_END.split(" ".join(block.split())) if is_prose else block.split("\n")
        return [text for text in found if len(re.findall(r"\w+", text)) > 1]


def chunks_of(source: str, parts: Iterable[Heading | Block]) -> Iterator[Chunk]:
    for (heading, link), section in groupby(_under_headings(parts), key=lambda pair: pair[0]):
        blocks = _introduced([block for _, block in section])
        for content in _packed((piece for block in blocks for piece in _pieces(block)), "\n\n"):
            yield Chunk(source, heading, content, link)


def _introduced(blocks: list[Block]) -> list[Block]:
    """A listing means little without the paragraph before it, so that becomes its header."""
    joined: list[Block] = []
    for block in blocks:
        if block.is_code and joined and not (joined[-1].is_code or joined[-1].header):
            intro = joined.pop().text
            if len(intro) >= CHUNK_CHARS:
                joined.append(Block(intro))
                intro = _SENTENCE_END.split(intro[-CHUNK_CHARS // 2 :])[-1]
            block = Block(block.text, f"{intro}\n", is_code=True)
        joined.append(block)
    return joined


def _under_headings(parts: Iterable[Heading | Block]) -> Iterator[tuple[tuple[str, str], Block]]:
    trail: list[Heading] = []
    for part in parts:
        if isinstance(part, Heading):
            trail = [*(above for above in trail if above.level < part.level), part]
        elif part.text.strip() or part.header:
            titles = (" ".join(heading.title.split())[:HEADING_CHARS] for heading in trail)
            link = next((f"#{one.anchor}" for one in reversed(trail) if one.anchor), "")
            yield (" > ".join(filter(None, titles)), link), part


def _pieces(block: Block) -> Iterator[str]:
    header, text = block.header, block.text
    if len(header) > CHUNK_CHARS or not text.strip():
        header, text = "", f"{header}\n{text}"
    opening = closing = ""
    # Each piece of a long listing gets fences of its own, so that it can be shown as it stands.
    if block.is_code and len(text) > CHUNK_CHARS and (fence := _FENCE.match(text)):
        opening, closing = fence[1], f"\n{fence[2]}"
        text = text.removeprefix(opening).rstrip().removesuffix(closing)
    lines = (
        short
        for line in text.split("\n")
        for short in (_WRAPPED.findall(line) if len(line) > CHUNK_CHARS else [line])
    )
    for piece in _packed(lines, "\n"):
        yield (f"{header}\n" if header else "") + opening + piece + closing


def _packed(texts: Iterable[str], joint: str) -> Iterator[str]:
    pack = ""
    for text in texts:
        if pack.strip() and len(pack) + len(joint) + len(text) > CHUNK_CHARS:
            yield pack.rstrip()
            pack = ""
        pack = pack + joint + text if pack.strip() else text
    if pack.strip():
        yield pack.rstrip()
