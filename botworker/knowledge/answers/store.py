"""Keeping, changing and exporting saved answers. Every interface goes through here."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field
from sqlalchemy import Connection, text

from botworker.core.errors import Invalid, NotFound
from botworker.core.event import Person
from botworker.core.language import N_, tr
from botworker.core.text import storable
from botworker.knowledge.bases.store import get_base
from botworker.knowledge.gaps import MAX_QUESTION_CHARS

MAX_ANSWER_CHARS = 4000
MAX_ANSWERS = 5000


def _tidy(value: object) -> object:
    return storable(value).replace("\r\n", "\n").strip() if isinstance(value, str) else value


def _on_one_line(value: object) -> object:
    return " ".join(storable(value).split()) if isinstance(value, str) else value


Question = Annotated[
    str, Field(min_length=1, max_length=MAX_QUESTION_CHARS), BeforeValidator(_on_one_line)
]
Answer = Annotated[str, Field(min_length=1, max_length=MAX_ANSWER_CHARS), BeforeValidator(_tidy)]


class Words(BaseModel, extra="forbid"):
    question: Question
    answer: Answer


class Changes(BaseModel, extra="forbid"):
    question: Question | None = None
    answer: Answer | None = None


@dataclass(frozen=True)
class Credit:
    """Whose words an answer holds, so that an erasure finds them, and where it was said."""

    author: Person | None = None
    asked_by: str | None = None
    """Set while the question is in its asker's own words."""
    link: str | None = None


class SavedAnswer(BaseModel):
    id: int
    base: str
    question: str = Field(description="Empty if it was in the words of someone who was erased.")
    answer: str
    author: str | None
    link: str | None = Field(description="Where it was said.")
    review_because: str | None = Field(description="Why a moderator should look at it again.")
    waiting: int = Field(description="How many people asked this in vain, and can be told.")
    updated_at: datetime


_ANSWERS = """
    SELECT a.id, b.name AS base, question, answer, author, link, review_because, updated_at,
        (SELECT count(DISTINCT g.person) FROM botworker.knowledge_gaps g
         WHERE answer_id = a.id AND event IS NOT NULL) AS waiting
    FROM botworker.knowledge_answers a JOIN botworker.knowledge_bases b ON b.id = a.base_id
    WHERE NOT is_draft
"""
_LIST = text(f"{_ANSWERS} AND b.id = :id ORDER BY review_because IS NULL, updated_at DESC, a.id")
_GET = text(f"{_ANSWERS} AND a.id = :id AND b.name = lower(:base)")
_DRAFT = text("""
    INSERT INTO botworker.knowledge_answers
        (base_id, question, answer, person, author, asked_by, link, is_draft)
    VALUES (:base_id, :question, :answer, :person, :author, :asked_by, :link, true) RETURNING id
""")
_GET_DRAFT = text("""
    SELECT a.* FROM botworker.knowledge_answers a JOIN botworker.knowledge_bases b ON b.id = base_id
    WHERE a.id = :id AND b.name = lower(:base) AND is_draft FOR UPDATE OF a
""")
_IN_USE = "botworker.knowledge_answers WHERE base_id = :base_id AND NOT is_draft"
_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('botworker.answers'), :base_id)")
_REPLACED = text(f"SELECT id FROM {_IN_USE} AND lower(question) = lower(:question)")
_COUNT = text(f"SELECT count(*) FROM {_IN_USE}")
_TOUCHED = "vectors = NULL, revision = gen_random_uuid(), updated_at = now(), review_because = NULL"
_KEEP = text(f"""
    UPDATE botworker.knowledge_answers SET is_draft = false, question = :question, answer = :answer,
        person = :person, author = :author, asked_by = :asked_by, link = :link, {_TOUCHED}
    WHERE id = :kept
""")
_KEEP_FOR_REVIEW = text("""
    UPDATE botworker.knowledge_answers SET is_draft = false, review_because = 'it has no question'
    WHERE id = :id
""")
_CHANGE = text(f"""
    UPDATE botworker.knowledge_answers SET question = :question, answer = :answer,
        asked_by = CASE WHEN question = :question THEN asked_by END, {_TOUCHED}
    WHERE id = :id
""")
# A base with no documents follows the language of its answers, which a refresh finds out.
_CHOOSE_MODEL = text("""
    UPDATE botworker.knowledge_bases SET due_at = now() WHERE id = :base_id AND version IS NULL
""")
_DELETE = text("DELETE FROM botworker.knowledge_answers WHERE id = :id")
_TO_REVIEW = text(
    "SELECT count(*) FROM botworker.knowledge_answers WHERE review_because IS NOT NULL"
)
NO_DRAFT = N_("That draft has been saved, changed or discarded already, or it has expired.")


def list_answers(db: Connection, base: str) -> list[SavedAnswer]:
    """Those that are up for review first, then the newest."""
    rows = db.execute(_LIST, {"id": get_base(db, base).id}).mappings()
    return [SavedAnswer(**row) for row in rows]


def get_answer(db: Connection, base: str, id: int) -> SavedAnswer:
    if row := db.execute(_GET, {"id": id, "base": base}).mappings().first():
        return SavedAnswer(**row)
    raise NotFound(f"{base} has no saved answer {id}.")


def count_to_review(db: Connection) -> int:
    return int(db.scalar(_TO_REVIEW))


def add_draft(db: Connection, base: str, words: Words, credit: Credit) -> int:
    """No bot uses it until `keep_draft` is given the id."""
    author = credit.author
    whose = {"person": author and str(author), "author": author and author.name}
    where = {"base_id": get_base(db, base).id, "asked_by": credit.asked_by, "link": credit.link}
    return int(db.scalar(_DRAFT, vars(words) | whose | where))


def take_draft(db: Connection, base: str, id: int) -> tuple[Words, Credit]:
    """Removes it, and returns what it held."""
    if (draft := db.execute(_GET_DRAFT, {"id": id, "base": base}).first()) is None:
        raise NotFound(tr(NO_DRAFT))
    db.execute(_DELETE, {"id": id})
    platform, _, person_id = (draft.person or "").partition(":")
    author = Person(platform, person_id, draft.author) if draft.person else None
    credit = Credit(author, draft.asked_by, draft.link)
    return Words(question=draft.question, answer=draft.answer), credit


def keep_draft(db: Connection, base: str, id: int) -> SavedAnswer:
    """Call it in a transaction. It replaces an earlier answer to the same question."""
    if (draft := db.execute(_GET_DRAFT, {"id": id, "base": base}).mappings().first()) is None:
        raise NotFound(tr(NO_DRAFT))
    values = dict(draft)
    db.execute(_LOCK, values)  # Or a form that is sent twice would save two.
    if replaced := db.scalar(_REPLACED, values):
        db.execute(_DELETE, values)
    elif db.scalar(_COUNT, values) >= MAX_ANSWERS:
        raise Invalid({"": tr("A base can hold {most:,} saved answers.", most=MAX_ANSWERS)})
    db.execute(_KEEP, values | {"kept": replaced or id})
    db.execute(_CHOOSE_MODEL, values)
    return get_answer(db, base, replaced or id)


def add_without_question(db: Connection, base: str, answer: str) -> None:
    """For one that comes from another site, where its question is in a member's own words."""
    nameless = Words.model_construct(question="", answer=answer)
    where = {"base_id": get_base(db, base).id}
    if db.scalar(_COUNT, where) >= MAX_ANSWERS:
        raise Invalid({"": f"A base can hold {MAX_ANSWERS:,} saved answers."})
    db.execute(_KEEP_FOR_REVIEW, {"id": add_draft(db, base, nameless, Credit())})


def change_answer(db: Connection, base: str, id: int, changes: Changes) -> SavedAnswer:
    """This also ends its review, even if nothing changes."""
    old = get_answer(db, base, id)
    if not (question := changes.question or old.question):
        raise Invalid({"question": "write one, since the earlier one was erased"})
    db.execute(_CHANGE, {"id": id, "question": question, "answer": changes.answer or old.answer})
    return get_answer(db, base, id)


def remove_answer(db: Connection, base: str, id: int) -> None:
    db.execute(_DELETE, {"id": get_answer(db, base, id).id})


def as_markdown(db: Connection, base: str) -> str:
    """A page for the docs, the oldest answer first. It names nobody."""
    sections = (
        f"## {one.question or f'Answer {one.id}'}\n\n{one.answer}\n"
        for one in sorted(list_answers(db, base), key=lambda one: one.id)
    )
    return "\n".join(["# Questions and answers\n", *sections])
