"""Choosing the parts of a long file that bear on a question."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

PASSAGE_CHARS = 500
# For the line that stands where something is left out.
GAP_CHARS = 50
# Each section is at least one passage, so a file of nothing but headings would take seconds.
MAX_SECTIONS = 5000

_PASSAGE = re.compile(
    rf"(?s).{{1,{PASSAGE_CHARS}}}(?:\n|\Z)|.{{1,{PASSAGE_CHARS}}} |.{{{PASSAGE_CHARS}}}"
)
_HEADING = re.compile(r"^#{1,7} .{1,120}\n", re.MULTILINE)
_BEFORE_HEADING = re.compile(r"(?<=\n\n)(?=#{1,7} )")
_TABLE_HEADER = re.compile(r"^\|.{1,1000}\n\| ?-{3}.*\n", re.MULTILINE)
# Each with its weight. They are matched in lower case.
_TROUBLES = (
    (re.compile(r"fatal|panic|critical|traceback|segfault|segmentation fault|caused by"), 3),
    (re.compile(r"error|exception|fail|denied|refused|timed out|fehler|erreur|ошибк|错误"), 2),
    (re.compile(r"warn"), 0.5),
)
_NUMBERS = re.compile(r"\b[0-9a-f]{4,}+\b|\d+")


@dataclass(frozen=True)
class _Passage:
    text: str
    heading: str
    table_header: str


def excerpt(text: str, words: Sequence[str], limit: int) -> str:
    """At most `limit` characters, in the file's order, with a mark wherever some are left out.

    The start and the end are always kept. Then come the passages with errors or with the rarest of
    `words`, each with its neighbours. Any room that is left is spread evenly over the file.
    """
    if len(text) <= limit:
        return text
    passages = list(_passages(text))
    chosen: set[int] = set()
    room = limit
    for number in _best_first(passages, words):
        if number not in chosen:
            one = passages[number]
            # A passage that follows a chosen one needs no mark, heading or header before it.
            lead = 0 if number - 1 in chosen else GAP_CHARS + len(one.heading + one.table_header)
            if (room := room - len(one.text) - lead) < 0:
                break
            chosen.add(number)
    pieces, skipped = [], 0
    for number, one in enumerate(passages):
        if number not in chosen:
            skipped += len(one.text)
            continue
        if skipped:
            pieces += [f"\n[… {skipped:,} characters are left out here …]\n"]
            pieces += [one.heading, one.table_header]
        pieces.append(one.text)
        skipped = 0
    return "".join(pieces)


def _passages(text: str) -> Iterator[_Passage]:
    for section in _BEFORE_HEADING.split(text, MAX_SECTIONS):
        title = _HEADING.match(section)
        heading = header = ""
        for found in _PASSAGE.finditer(section):
            yield _Passage(found[0], heading, header if found[0].startswith("|") else "")
            heading = title[0] if title else ""
            # A header and the rule below it may fall into different passages.
            nearby = _TABLE_HEADER.finditer(section, found.start(), found.end() + 2000)
            header = next((one[0] for one in nearby if one.start() < found.end()), header)


def _best_first(passages: list[_Passage], words: Sequence[str]) -> Iterator[int]:
    count = len(passages)
    yield from (0, count - 1)
    lowered = [(one.heading + one.text).lower() for one in passages]
    by_trouble, by_words = _troubles(lowered), _matches(lowered, words)
    scores = [a + b for a, b in zip(by_trouble, by_words, strict=True)]
    ranked = sorted((n for n in range(count) if scores[n]), key=lambda n: -scores[n])
    # However many passages have the question's words, the worst errors are among those chosen.
    worst = sorted((n for n in ranked if by_trouble[n]), key=lambda n: -by_trouble[n])[:2]
    for number in (*worst, *ranked[:3]):
        yield from (n for n in (number, number + 1, number - 1) if 0 <= n < count)
    yield from ranked
    yield from (n for n in (1, count - 2, count - 3) if 0 <= n < count)
    for level in reversed(range(count.bit_length())):
        yield from range(0, count, 2**level)


def _matches(texts: list[str], words: Sequence[str]) -> list[float]:
    """A word weighs more the fewer passages hold it, and nothing if most of them do."""
    scores = [0.0] * len(texts)
    for word in words:
        holding = _holding(texts, word)
        if 0 < len(holding) <= len(texts) / 2:
            for number in holding:
                scores[number] += math.log(len(texts) / len(holding))
    for page in (f"# page {word}\n" for word in words if word.isdecimal() and "page" in words):
        for number in (n for n, text in enumerate(texts) if text.startswith(page)):
            scores[number] += 10
    return scores


def _holding(texts: list[str], word: str) -> list[int]:
    if word.isdecimal():
        alone = re.compile(rf"(?<!\d){word}(?!\d)")
        return [n for n, text in enumerate(texts) if word in text and alone.search(text)]
    # Without its ending, so that "refunds" finds "refunded".
    stem = word[: max(5, len(word) - 3)] if word.isalpha() else word
    return [n for n, text in enumerate(texts) if stem in text]


def _troubles(texts: list[str]) -> list[float]:
    """An error that repeats counts only the first time, so it cannot crowd out another."""
    scores, seen = [0.0] * len(texts), set[str]()
    for pattern, weight in _TROUBLES:
        for number in (n for n, text in enumerate(texts) if pattern.search(text)):
            lines = {_NUMBERS.sub("", one) for one in texts[number].split("\n")}
            if new := set(filter(pattern.search, lines)) - seen:
                scores[number] = max(scores[number], weight)
                seen |= new
    return scores
