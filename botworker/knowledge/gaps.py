"""The questions for which nothing in the documents fitted."""

from datetime import datetime

from pydantic import BaseModel
from sqlalchemy import Connection, text

from botworker.core.text import storable

_RECORD = text("INSERT INTO botworker.knowledge_gaps VALUES (:base, :person, left(:question, 500))")
# Questions that differ only in letter case, spacing or punctuation count as one.
_LIST = text(r"""
    SELECT min(question) AS question, count(*) AS times, max(created_at) AS last_asked_at
    FROM botworker.knowledge_gaps WHERE base = :base
    GROUP BY lower(regexp_replace(question, '[[:punct:][:space:]]+', '', 'g'))
    ORDER BY 2 DESC, 3 DESC LIMIT :limit
""")


class Gap(BaseModel):
    question: str
    times: int
    last_asked_at: datetime


def record_gap(db: Connection, *, base: str, person: str | None, question: str) -> None:
    db.execute(_RECORD, {"base": base, "person": person, "question": storable(question.strip())})


def list_gaps(db: Connection, base: str, limit: int = 100) -> list[Gap]:
    """The most frequent first."""
    return [Gap(**row) for row in db.execute(_LIST, {"base": base, "limit": limit}).mappings()]
