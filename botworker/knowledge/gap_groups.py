"""The open gaps as people see them: in groups, which can be answered or dismissed."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker.core.errors import NotFound

MOST_EXAMPLES = 5

_OPEN = "botworker.knowledge_gaps WHERE base = :base AND closed_as IS NULL"
# A gap that has not been sorted yet is a group by itself.
_GROUP = "coalesce(group_id, id)"
_IS_SHOWN = "(:with_private OR NOT is_private)"
_LIST = text(f"""
    WITH open AS (
        SELECT {_GROUP} AS id, question, person, created_at, is_private, is_rated_down,
            event IS NOT NULL AS can_be_told
        FROM {_OPEN} AND (CAST(:bot_id AS integer) IS NULL OR bot_id = :bot_id)
            AND created_at >= coalesce(CAST(:since AS timestamptz), '-infinity')
    ), largest AS (
        SELECT id, count(*) AS times, max(created_at) AS last_asked_at,
            count(*) FILTER (WHERE is_private) AS in_private,
            count(*) FILTER (WHERE is_rated_down) AS rated_down,
            count(DISTINCT person) FILTER (WHERE can_be_told) AS waiting
        FROM open GROUP BY id HAVING bool_or({_IS_SHOWN})
        ORDER BY 2 DESC, 3 DESC LIMIT :limit
    ), wordings AS (
        SELECT id, min(question) AS question, row_number() OVER (
            PARTITION BY id ORDER BY bool_and(is_private), count(*) DESC, min(created_at)
        ) AS place
        FROM open WHERE {_IS_SHOWN} AND id IN (SELECT id FROM largest) GROUP BY id, lower(question)
    )
    SELECT *, examples[1] AS question FROM largest JOIN (
        SELECT id, array_agg(question ORDER BY place) AS examples FROM wordings
        WHERE place <= {MOST_EXAMPLES} GROUP BY id
    ) shown USING (id) ORDER BY times DESC, last_asked_at DESC
""")
_ONLY_PRIVATE = text(f"""
    SELECT coalesce(sum(times), 0) FROM (
        SELECT count(*) AS times FROM {_OPEN} GROUP BY {_GROUP} HAVING bool_and(is_private)
    ) hidden
""")
_MEMBERS = text(f"SELECT id, {_IS_SHOWN} AS is_shown FROM {_OPEN} AND {_GROUP} = :id FOR UPDATE")
_ASKER = text("""
    SELECT person FROM botworker.knowledge_gaps WHERE id = ANY(:ids)
        AND lower(regexp_replace(question, '\\s+', ' ', 'g')) = lower(:question)
    ORDER BY is_private, id LIMIT 1
""")
_CLOSE = text("""
    UPDATE botworker.knowledge_gaps SET closed_as = :how, answer_id = :answer_id,
        event = CASE WHEN :how = 'answered' THEN event END
    WHERE id = ANY(:ids) AND closed_as IS NULL
""")


class Gap(BaseModel):
    """A group of similar questions."""

    id: int
    question: str
    times: int
    last_asked_at: datetime
    examples: list[str]
    in_private: int = Field(
        description="How many were asked in a DM or a closed channel. Only admins see their words."
    )
    rated_down: int = Field(description="How many got an answer that was rated down.")
    waiting: int = Field(description="How many people can be told when there is an answer.")


def list_gaps(
    db: Connection,
    base: str,
    limit: int = 100,
    *,
    with_private: bool,
    bot_id: int | None = None,
    since: datetime | None = None,
) -> list[Gap]:
    """The most frequent first. It runs no model, so the newest may not be in their groups yet."""
    values = {"base": base, "limit": limit, "with_private": with_private}
    values |= {"bot_id": bot_id, "since": since}
    return [Gap(**row) for row in db.execute(_LIST, values).mappings()]


def count_only_private(db: Connection, base: str) -> int:
    """How many questions are in the groups that only admins see."""
    return int(db.scalar(_ONLY_PRIVATE, {"base": base}))


def members_of(db: Connection, base: str, id: int, *, with_private: bool) -> list[int]:
    found = db.execute(_MEMBERS, {"base": base, "id": id, "with_private": with_private}).all()
    if not any(gap.is_shown for gap in found):
        raise NotFound(f"{base} has no open gap {id}. It may just have been closed.")
    return [gap.id for gap in found]


def asker_of(db: Connection, gap_ids: Sequence[int], question: str) -> str | None:
    """Who asked in just these words."""
    person: str | None = db.scalar(_ASKER, {"ids": list(gap_ids), "question": question})
    return person


def close_as_answered(db: Connection, gap_ids: Sequence[int], answer_id: int) -> None:
    db.execute(_CLOSE, {"ids": list(gap_ids), "how": "answered", "answer_id": answer_id})


def dismiss(db: Connection, base: str, id: int, *, with_private: bool) -> None:
    """If the question is asked again, it starts a new group."""
    ids = members_of(db, base, id, with_private=with_private)
    db.execute(_CLOSE, {"ids": ids, "how": "dismissed", "answer_id": None})
