"""Listing under an answer the sections that it used. Each link comes from our own records."""

import re
from collections.abc import Sequence
from urllib.parse import quote

from botworker.knowledge.chunks import Chunk
from botworker.knowledge.terms import words_in

HEADING = "\n\nSources:\n"
# For a model that cites nothing: how much of its answer a passage must hold to count as used.
MIN_SHARED_WORDS = 2
MIN_SHARE = 0.3

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
# Not `items[1]`, and not a Markdown link.
_MARKER = re.compile(r"(?<![A-Za-z0-9_)])\[(\d{1,2}(?:, ?\d{1,2})*)\](?!\()")
_OUR_LIST = re.compile(rf"{HEADING}(?:- [^\n]*\n?)+\Z")


def with_sources(answer: str, passages: Sequence[Chunk], *, are_numbered: bool = True) -> str:
    """A numbered passage counts as used if the answer has its number in square brackets."""
    body = without_sources(answer)
    written = ",".join(_MARKER.findall(_CODE.sub("", body))) if are_numbered else ""
    numbers = sorted({n for n in map(int, re.findall(r"\d+", written)) if 0 < n <= len(passages)})
    marks: dict[str, str] = {}
    for number in numbers:
        line = source_line(passages[number - 1])
        marks[line] = marks.get(line, "") + f"[{number}] "
    lines = [marks[line] + line for line in marks] or map(source_line, _echoed(body, passages))
    listed = answer[len(body) + len(HEADING) :].splitlines() if body != answer else []
    listed += [f"- {line}" for line in dict.fromkeys(lines) if f"- {line}" not in listed]
    return body + HEADING + "\n".join(listed) if listed else answer


def without_sources(answer: str) -> str:
    """A model that sees our lists in its history starts to make up its own."""
    return _OUR_LIST.sub("", answer)


def _echoed(answer: str, passages: Sequence[Chunk]) -> list[Chunk]:
    said = _stems(answer)
    shared = {one: len(said & _stems(one.embedded_text)) for one in passages if is_linked(one)}
    enough = max(MIN_SHARED_WORDS, MIN_SHARE * len(said), 0.8 * max(shared.values(), default=0))
    return [one for one, count in shared.items() if count >= enough][:2]


def _stems(text: str) -> set[str]:
    return {word[:5] for word in words_in(text, most=2000)}


def is_linked(passage: Chunk) -> bool:
    return passage.link.startswith(("https://", "http://"))


def plain_title(title: str) -> str:
    return re.sub(r"[\[\]\\<>*`\s]+", " ", title).strip()


def source_line(passage: Chunk) -> str:
    trail = passage.heading.split(" > ")
    title = " › ".join(dict.fromkeys([trail[0], trail[-1]]))
    if not (title and is_linked(passage)) or title.startswith("Page "):
        title = " › ".join(filter(None, [passage.source, title]))
    plain = plain_title(title)
    address = quote(passage.link, safe=":/?#=&%~+,;@!$")
    return f"[{plain}]({address})" if is_linked(passage) else plain
