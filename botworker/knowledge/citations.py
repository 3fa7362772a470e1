"""Which passages an answer drew on, and the list of them. Each link comes from our own records."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import quote

from sqlalchemy import Connection, text

from botworker.core.context import Cited
from botworker.core.language import N_, tr
from botworker.core.text import shortened
from botworker.core.turn import Turn
from botworker.knowledge.admissions import admits_not_knowing
from botworker.knowledge.chunks import SAVED_ANSWER, Chunk
from botworker.knowledge.terms import stems_in

SOURCES = N_("Sources:")
# For a model that cites nothing: how much of its answer a passage must hold to count as used.
MIN_SHARED_WORDS = 2
MIN_SHARE = 0.3

_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
# Not `items[1]`, and not a Markdown link.
_MARKER = re.compile(r"(?<![A-Za-z0-9_)])\[(\d{1,2}(?:, ?\d{1,2})*)\](?!\()")
_RECORD = text("""
    INSERT INTO botworker.knowledge_citations (turn_id, bot_id, base, document, topic)
    VALUES (:turn_id, :bot_id, :base, :document, :topic) ON CONFLICT DO NOTHING
""")


def drawn_on(
    answer: str, passages: Sequence[Chunk], question: str, *, are_numbered: bool = True
) -> list[Chunk]:
    """Those whose number the answer has in square brackets, or else those that it echoes.

    An "I do not know" draws on none, whatever it says about the passages that it was given.
    """
    body = without_sources(answer)
    if admits_not_knowing(body, question):
        return []
    numbers = _marked(body, len(passages)) if are_numbered else []
    return [passages[number - 1] for number in numbers] or _echoed(body, passages)


def with_sources(
    answer: str, passages: Sequence[Chunk], question: str = "", *, are_numbered: bool = True
) -> str:
    """The answer with a list of the passages that it drew on."""
    body = without_sources(answer)
    numbers = _marked(body, len(passages)) if are_numbered else []
    if not (used := drawn_on(body, passages, question, are_numbered=are_numbered)):
        return _without_marks(answer) if numbers else answer
    marks: dict[str, str] = {}
    for number in numbers:
        line = source_line(passages[number - 1])
        marks[line] = marks.get(line, "") + f"[{number}] "
    echoed = (one for one in used if is_linked(one) or one.is_saved_answer)
    lines = [marks[line] + line for line in marks] or map(source_line, echoed)
    listed = answer[len(body) :].lstrip().splitlines()[1:]
    listed += [f"- {line}" for line in dict.fromkeys(lines) if f"- {line}" not in listed]
    return body + sources_heading() + "\n".join(listed) if listed else answer


def sources_heading() -> str:
    return f"\n\n{tr(SOURCES)}\n"


def without_sources(answer: str) -> str:
    """A model that sees our lists in its history starts to make up its own."""
    headings = f"{SOURCES}|{re.escape(tr(SOURCES))}"  # Older answers may have the English one.
    return re.sub(rf"\n\n(?:{headings})\n(?:- [^\n]*\n?)+\Z", "", answer)


def as_cited(base: str, passages: Iterable[Chunk]) -> tuple[Cited, ...]:
    return tuple(Cited(base, one.source, one.heading, one.link) for one in passages)


def record_citations(db: Connection, turn: Turn, passages: Sequence[Cited]) -> None:
    """The heading of the first passage is the topic of the turn's question."""
    whose = {"turn_id": turn.id, "bot_id": turn.bot.id, "topic": None}
    rows = [whose | {"base": one.base, "document": one.document} for one in passages]
    first = Chunk(passages[0].document, passages[0].heading, "")
    # A saved answer's heading may be in a member's words, which an erasure must be able to find.
    topic = "" if first.is_saved_answer else first.heading
    db.execute(_RECORD, [rows[0] | {"topic": topic}, *rows[1:]])


def _marked(answer: str, count: int) -> list[int]:
    written = ",".join(_MARKER.findall(_CODE.sub("", answer)))
    return sorted({n for n in map(int, re.findall(r"\d+", written)) if 0 < n <= count})


def _without_marks(answer: str) -> str:
    """With no list under the answer, they would point at nothing."""
    code_or_mark = rf"(?s)({_CODE.pattern})| ?{_MARKER.pattern}"
    return re.sub(code_or_mark, lambda found: found[1] or "", answer)


def _echoed(answer: str, passages: Sequence[Chunk]) -> list[Chunk]:
    said = stems_in(answer)
    shared = {one: len(said & stems_in(one.embedded_text)) for one in passages}
    # "Forty." has only one word to share.
    fewest = min(MIN_SHARED_WORDS, max(len(said), 1))
    enough = max(fewest, MIN_SHARE * len(said), 0.8 * max(shared.values(), default=0))
    return [one for one, count in shared.items() if count >= enough][:2]


def is_linked(passage: Chunk) -> bool:
    return passage.link.startswith(("https://", "http://"))


def plain_title(title: str) -> str:
    return re.sub(r"[\[\]\\<>*`\s]+", " ", title).strip()


def source_line(passage: Chunk) -> str:
    trail = passage.heading.split(" > ")
    title = " › ".join(dict.fromkeys([trail[0], trail[-1]]))
    if passage.is_saved_answer:
        title = ": ".join(filter(None, [tr(SAVED_ANSWER), shortened(passage.heading, 80)]))
    elif not (title and is_linked(passage)) or title.startswith("Page "):
        if page := re.fullmatch(r"Page ([0-9]+)", title):
            title = tr("Page {number}", number=page[1])
        title = " › ".join(filter(None, [passage.source, title]))
    plain = plain_title(title)
    address = quote(passage.link, safe=":/?#=&%~+,;@!$")
    return f"[{plain}]({address})" if is_linked(passage) else plain
