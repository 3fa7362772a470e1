"""What members ask a bot about, going by what its answers cited and by its gaps."""

from collections import Counter
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker.knowledge.bases.store import base_names
from botworker.knowledge.chunks import SAVED_ANSWER
from botworker.knowledge.gap_groups import Gap, list_gaps

SHOWN = 10
UNCITED_SHOWN = 50

# The most cited sections, each with its topic, and the most cited pages, with none.
_CITED = text(f"""
    WITH cited AS (
        SELECT base, document, topic, count(*) AS times FROM botworker.knowledge_citations
        WHERE bot_id = :bot_id AND created_at >= :since
            AND created_at < coalesce(CAST(:until AS timestamptz), 'infinity')
        GROUP BY 1, 2, 3
    )
    (SELECT * FROM cited WHERE topic IS NOT NULL ORDER BY times DESC, 1, 2, 3 LIMIT {5 * SHOWN})
    UNION ALL (
        SELECT base, document, NULL, CAST(sum(times) AS bigint) FROM cited
        WHERE NOT starts_with(document, '{SAVED_ANSWER} ')
        GROUP BY 1, 2 ORDER BY 4 DESC, 1, 2 LIMIT {SHOWN}
    ) ORDER BY times DESC, 1, 2
""")
_BASES = text("""
    SELECT lower(settings ->> 'knowledge') FROM botworker.bot_settings
    WHERE bot_id = :bot_id AND settings ->> 'knowledge' <> ''
    UNION SELECT base FROM botworker.knowledge_gaps WHERE bot_id = :bot_id AND closed_as IS NULL
""")
_DOCUMENTS = """
    FROM botworker.knowledge_documents d JOIN botworker.knowledge_sources s ON s.id = source_id
    JOIN botworker.knowledge_bases b ON b.id = base_id WHERE b.name = ANY(:bases)
"""
_LINKS = text(f"SELECT b.name, d.name, url {_DOCUMENTS} AND d.name = ANY(:documents)")
_NEVER_CITED = text(f"""
    SELECT b.name AS base, d.name AS document, url, count(*) OVER () AS total {_DOCUMENTS}
        AND chunk_count > 0 AND (SELECT true FROM botworker.knowledge_citations
            WHERE (base, document, bot_id) = (b.name, d.name, :bot_id) LIMIT 1) IS NULL
    ORDER BY 1, 2 LIMIT {UNCITED_SHOWN}
""")
_SAVED_QUESTIONS = text(f"""
    SELECT '{SAVED_ANSWER} ' || id, question FROM botworker.knowledge_answers
    WHERE '{SAVED_ANSWER} ' || id = ANY(:documents) AND question <> ''
""")


class Page(BaseModel):
    base: str
    document: str
    url: str | None


class CitedPage(Page):
    times: int


class Topic(BaseModel):
    name: str = Field(description="The section that answered, or the question of a gap.")
    times: int
    is_gap: bool = False


class BaseGap(Gap):
    base: str
    is_in_base: bool = Field(description="False for an index file, which takes no saved answers.")


class Subjects(BaseModel):
    topics: list[Topic]
    gaps: list[BaseGap] = Field(description="The largest that are still open.")
    most_cited: list[CitedPage]
    never_cited: list[Page] = Field(description="The first 50 that it has not cited within a year.")
    never_cited_count: int


def subjects_of(db: Connection, bot_id: int, since: datetime, *, with_private: bool) -> Subjects:
    cited = citations_of(db, bot_id, since)
    bases = sorted({*db.scalars(_BASES, {"bot_id": bot_id}), *(row.base for row in cited)})
    gaps = largest_gaps(db, bot_id, since, bases, with_private=with_private)
    topics = _with_saved_questions(db, topics_in(cited))
    topics += [Topic(name=gap.question, times=gap.times, is_gap=True) for gap in gaps]
    uncited = db.execute(_NEVER_CITED, {"bot_id": bot_id, "bases": bases}).all()
    return Subjects(
        topics=sorted(topics, key=lambda topic: -topic.times)[:SHOWN],
        gaps=gaps,
        most_cited=_most_cited(db, cited),
        never_cited=[Page(**row._asdict()) for row in uncited],
        never_cited_count=uncited[0].total if uncited else 0,
    )


def citations_of(
    db: Connection, bot_id: int, since: datetime, until: datetime | None = None
) -> list[Any]:
    return list(db.execute(_CITED, {"bot_id": bot_id, "since": since, "until": until}))


def topics_in(cited: list[Any]) -> list[Topic]:
    """They are named by the documents alone, and so hold no member's words."""
    times = Counter[str]()
    for row in cited:
        if row.topic is not None:
            trail = row.topic.split(" > ")
            # A PDF's headings are its page numbers.
            first = row.document if not trail[0] or trail[0].startswith("Page ") else trail[0]
            times[" › ".join(filter(None, dict.fromkeys([first, trail[-1]])))] += row.times
    return [Topic(name=name, times=count) for name, count in times.most_common(SHOWN)]


def largest_gaps(
    db: Connection,
    bot_id: int,
    since: datetime,
    bases: list[str] | None = None,
    *,
    with_private: bool,
) -> list[BaseGap]:
    stored = base_names(db)
    found = [
        BaseGap(base=base, is_in_base=base in stored, **vars(gap))
        for base in bases or db.scalars(_BASES, {"bot_id": bot_id}).all()
        for gap in list_gaps(db, base, SHOWN, with_private=with_private, bot_id=bot_id, since=since)
    ]
    return sorted(found, key=lambda gap: -gap.times)[:SHOWN]


def _with_saved_questions(db: Connection, topics: list[Topic]) -> list[Topic]:
    rows = db.execute(_SAVED_QUESTIONS, {"documents": [topic.name for topic in topics]})
    asked = {name: question for name, question in rows}  # noqa: C416
    return [Topic(name=asked.get(one.name, one.name), times=one.times) for one in topics]


def _most_cited(db: Connection, cited: list[Any]) -> list[CitedPage]:
    pages = [row for row in cited if row.topic is None]
    names = {"bases": [row.base for row in pages], "documents": [row.document for row in pages]}
    links = {(base, name): url for base, name, url in db.execute(_LINKS, names)}
    return [CitedPage(**row._asdict(), url=links.get((row.base, row.document))) for row in pages]
