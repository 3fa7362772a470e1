"""A bot's questions, ratings, cost, topics and pages over some days. It runs no model."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker import turns
from botworker.core.turn import Result
from botworker.insights.subjects import Subjects, subjects_of

WEEKS = 12
DEFAULT_DAYS = 30
MAX_DAYS = 365

# Turns are deleted after some weeks, and their questions are then counted in a table of their own.
_QUESTIONS = text(f"""
    SELECT day, result, count(*) FROM (
        SELECT {turns.DAY} AS day, {turns.RESULT} AS result FROM botworker.turns
        WHERE bot_id = :bot_id AND state = 'done' AND created_at >= :since
    ) kept WHERE result IS NOT NULL GROUP BY 1, 2
    UNION ALL SELECT day, result, questions FROM botworker.question_counts
    WHERE bot_id = :bot_id AND day >= :first_day
""")
_RATINGS = text(f"""
    SELECT {turns.DAY}, CASE WHEN is_good THEN 'rated_up' ELSE 'rated_down' END, count(*)
    FROM botworker.ratings WHERE bot_id = :bot_id AND created_at >= :since GROUP BY 1, 2
""")
_SPEND = text("""
    SELECT day, 'cost_usd', sum(spent) FROM botworker.daily_usage
    WHERE bot_id = :bot_id AND day >= :first_day GROUP BY 1
""")

_RESULTS = frozenset(Result)

Counts = Sequence[tuple[date, str, Any]]


class Figures(BaseModel):
    """A share is from 0 to 1, and null if there is nothing to take it of."""

    first_day: date
    last_day: date
    questions: int
    answered: int
    unanswered: int = Field(description="The bot replied, but did not know.")
    handed_over: int
    failed: int = Field(description="No answer came, because of a fault or a spent budget.")
    rated_up: int
    rated_down: int
    cost_usd: float = Field(description="All that the bot spent, also on what nobody asked for.")
    share_answered: float | None
    share_handed_over: float | None
    share_rated_well: float | None
    cost_per_answer_usd: float | None


class Insights(Subjects):
    bot: str
    totals: Figures
    weeks: list[Figures] = Field(description="The last 12 from Sunday on, the oldest first.")


def today() -> date:
    return datetime.now(UTC).date()


def insights_of(
    db: Connection, bot_id: int, username: str, days: int, *, with_private: bool
) -> Insights:
    """The last `days` include today. Only `with_private` shows words that were said in private."""
    last = today()
    first = last - timedelta(days - 1)
    sunday = last - timedelta(last.isoweekday() % 7)  # As a budget's week does.
    starts = [sunday - timedelta(weeks=back) for back in reversed(range(WEEKS))]
    counts = counts_since(db, bot_id, min(first, starts[0]))
    return Insights(
        bot=username,
        totals=figures_of(counts, first, last),
        weeks=[figures_of(counts, day, min(day + timedelta(6), last)) for day in starts],
        **vars(subjects_of(db, bot_id, start_of(first), with_private=with_private)),
    )


def start_of(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)


def counts_since(db: Connection, bot_id: int, first_day: date) -> Counts:
    values = {"bot_id": bot_id, "first_day": first_day, "since": start_of(first_day)}
    queries = (_QUESTIONS, _RATINGS, _SPEND)
    return [(day, name, n) for query in queries for day, name, n in db.execute(query, values)]


def figures_of(counts: Counts, first_day: date, last_day: date) -> Figures:
    total = Counter[str]()
    for day, name, amount in counts:
        if first_day <= day <= last_day:
            total[name] += amount
    questions, answered = sum(total[result] for result in Result), total[Result.ANSWERED]
    # An upgraded site has spend from before any question was counted.
    asked_on = (day for day, name, _ in counts if name in _RESULTS)
    began = max(first_day, min(asked_on, default=last_day))
    spent = sum(n for day, name, n in counts if name == "cost_usd" and began <= day <= last_day)
    return Figures(
        first_day=first_day,
        last_day=last_day,
        questions=questions,
        **{str(name): total[name] for name in (*Result, "rated_up", "rated_down", "cost_usd")},
        share_answered=_ratio(answered, questions),
        share_handed_over=_ratio(total[Result.HANDED_OVER], questions),
        share_rated_well=_ratio(total["rated_up"], total["rated_up"] + total["rated_down"]),
        cost_per_answer_usd=_ratio(spent, answered),
    )


def percent(share: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if share is None:
        return "–"
    return f"{min(max(round(100 * share), 1), 99) if 0 < share < 1 else round(100 * share)}%"


def _ratio(part: float, whole: int) -> float | None:
    return float(part) / whole if whole else None
