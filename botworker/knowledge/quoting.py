"""Replying with the documents' own words, in place of a model's."""

import re
from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import urljoin

from botworker.core.language import N_, tr
from botworker.knowledge.chunks import Chunk
from botworker.knowledge.citations import (
    is_linked,
    plain_title,
    source_line,
    sources_heading,
    without_sources,
)
from botworker.knowledge.index import Index
from botworker.knowledge.search import Hit
from config.settings import public_url

QUOTING = N_("This is the closest passage in the documentation:")
QUOTING_THE_TEAM = N_("This is the closest answer that the team has given:")
NOTHING_TO_QUOTE = N_("I found nothing about that in the documentation. Other words may help.")
OWN_WORDS = N_("These are my own words, so check any detail in the documentation.")
# About a screenful. A chunk alone often begins after the sentence that says what to do.
MAX_CHARS = 2000
# The chunks around the best one, in the order in which they are added.
_OPENINGS = (QUOTING, QUOTING_THE_TEAM, NOTHING_TO_QUOTE)
_NEIGHBOURS = (-1, 1, -2, 2, -3, 3)

_LINK = re.compile(r"\[([^\]\n]+)\]\(([^)\s]+)\)")


def widened(index: Index, hit: Hit) -> Chunk:
    """The hit's chunk with as much of its section around it as fits, and with no gaps."""
    near = index.chunks([hit.id + offset for offset in _NEIGHBOURS])
    taken = {hit.id: hit.chunk.content}
    for id_ in (hit.id + offset for offset in _NEIGHBOURS):
        chunk = near.get(id_)
        if (
            chunk
            and (chunk.label, chunk.link) == (hit.chunk.label, hit.chunk.link)
            and taken.keys() & {id_ - 1, id_ + 1}
            and len(_joined(taken | {id_: chunk.content})) <= MAX_CHARS
        ):
            taken[id_] = chunk.content
    return replace(hit.chunk, content=_joined(taken))


def as_quotation(passages: Sequence[Chunk]) -> str:
    """The best passage in place of an answer, and links to all of them.

    It comes under its heading, since a "Yes" in it may answer another question than the member's.
    """
    best = passages[0]
    title = f"**{plain_title(best.heading.rpartition(' > ')[2])}**\n\n" if best.heading else ""
    is_markdown = best.source.lower().endswith((".md", ".mdx", ".markdown"))
    text = _unwrapped(best.content) if is_markdown else best.content

    # An upload's neighbours are not at addresses beside its own.
    is_published = is_linked(best) and not best.link.startswith(f"{public_url()}/documents/")

    def resolved(link: re.Match[str]) -> str:
        return f"[{link[1]}]({urljoin(best.link, link[2])})" if is_published else link[1]

    if best.is_saved_answer:  # Its links lead from no page.
        return f"{tr(QUOTING_THE_TEAM)}\n\n{title}{text}{_sources(passages)}"
    return f"{tr(QUOTING)}\n\n{title}{_LINK.sub(resolved, text)}{_sources(passages)}"


def as_own_words(answer: str, passages: Sequence[Chunk]) -> str:
    """A bot quotes because its model garbles details. So when the model does answer, it says so."""
    said = without_sources(answer).removesuffix(tr(OWN_WORDS)).rstrip()  # It may copy its history.
    return f"{said}\n\n{tr(OWN_WORDS)}{_sources(passages)}"


def without_quotations(history: Sequence[dict[str, str]]) -> list[dict[str, str]]:
    """A model that sees quotations in its history forges its own, and is slow to read them."""
    kept: list[dict[str, str]] = []
    for said in history:
        if said["role"] != "assistant" or not said["content"].startswith(
            (*_OPENINGS, *map(tr, _OPENINGS))
        ):
            kept.append(said)
        elif kept and kept[-1]["role"] == "user":
            kept.pop()  # It would look unanswered.
    return kept


def _sources(passages: Sequence[Chunk]) -> str:
    return sources_heading() + "\n".join(
        f"- {line}" for line in dict.fromkeys(map(source_line, passages))
    )


def _unwrapped(text: str) -> str:
    """A chat shows every line break, also those that only keep a file's lines short."""
    from markdown_it import MarkdownIt  # Only a bot that quotes needs it in a worker.

    lines = text.split("\n")
    for token in reversed(MarkdownIt().enable("table").disable("inline").parse(text)):
        if token.type == "paragraph_open" and token.map and lines[token.map[0]][:1] != ">":
            start, end = token.map
            lines[start:end] = [" ".join([lines[start], *map(str.strip, lines[start + 1 : end])])]
    return "\n".join(lines)


def _joined(contents: dict[int, str]) -> str:
    """The pieces of a listing each repeat the paragraph before it, which is shown only once."""
    text = ""
    for _, content in sorted(contents.items()):
        first, _, rest = content.partition("\n\n")
        is_repeated = rest and f"\n\n{first}\n\n" in text
        text += f"\n\n{rest if is_repeated else content}"
    return text.removeprefix("\n\n")
