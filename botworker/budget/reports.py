"""What was spent, read from the daily and weekly totals. Days are in UTC."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, text

Record = dict[str, Any]

WEEK = timedelta(days=7)

# Calls stop up to one worst case short of the budget, so the totals alone do not tell.
IS_SPENT = "coalesce(greatest(w.spent, w.exhausted_budget), 0) >= b.weekly_budget_usd"

_SUMS = """
    CAST(sum(calls) AS bigint) AS calls, CAST(sum(input_tokens) AS bigint) AS input_tokens,
    CAST(sum(cached_input_tokens) AS bigint) AS cached_input_tokens,
    CAST(sum(output_tokens) AS bigint) AS output_tokens, sum(spent) AS cost_usd
"""
_USAGE = """
    botworker.daily_usage
    WHERE day >= :since AND calls > 0 AND bot_id = coalesce(CAST(:bot_id AS integer), bot_id)
"""

_BY_DAY = text(f"""
    SELECT d.*, u.username AS bot
    FROM (SELECT day, bot_id, {_SUMS} FROM {_USAGE} GROUP BY 1, 2) d
    LEFT JOIN ai_bots b ON b.id = d.bot_id LEFT JOIN users u ON u.id = b.user_id
    ORDER BY d.day, d.bot_id
""")

_BY_MODEL = text(f"""
    SELECT provider, model, {_SUMS} FROM {_USAGE} GROUP BY 1, 2 ORDER BY cost_usd DESC, 1, 2
""")

_BUDGETS = text(f"""
    SELECT b.id AS bot_id, u.username AS bot, b.weekly_budget_usd AS budget_usd,
        coalesce(w.spent, 0) AS spent_usd, {IS_SPENT} AS is_spent,
        botworker.week_of(now()) AS week, now()
    FROM ai_bots b JOIN users u ON u.id = b.user_id
    LEFT JOIN botworker.weekly_spend w ON w.bot_id = b.id AND w.week = botworker.week_of(now())
    WHERE b.id = coalesce(CAST(:bot_id AS integer), b.id)
    ORDER BY w.spent / nullif(b.weekly_budget_usd, 0) DESC NULLS LAST, lower(u.username)
""")


def last_days(count: int) -> list[date]:
    today = datetime.now(UTC).date()
    return [today - timedelta(days=back) for back in reversed(range(count))]


def spend_by_day(db: Connection, since: date, bot_id: int | None = None) -> list[Record]:
    """One row per day and bot. Deleted bots share the id 0, and have no name."""
    return [dict(row) for row in db.execute(_BY_DAY, {"since": since, "bot_id": bot_id}).mappings()]


def usage_by_model(db: Connection, since: date, bot_id: int | None = None) -> list[Record]:
    rows = db.execute(_BY_MODEL, {"since": since, "bot_id": bot_id})
    return [dict(row) for row in rows.mappings()]


def budgets(db: Connection, bot_id: int | None = None) -> list[Record]:
    """This week's standing of each bot, the nearest to its limit first."""
    standings = [dict(row) for row in db.execute(_BUDGETS, {"bot_id": bot_id}).mappings()]
    for bot in standings:
        start = datetime.combine(bot.pop("week"), time(), UTC)
        bot |= forecast(bot["spent_usd"], bot["budget_usd"], start, bot.pop("now"))
    return standings


def forecast(spent: Decimal, budget: Decimal, start: datetime, now: datetime) -> Record:
    """Where the week's average pace leads. `runs_out_at` is None if it lasts, or is spent."""
    # A few calls just after the reset are not yet a pace.
    elapsed = max(now - start, timedelta(hours=1))
    runs_out_at = None
    if 0 < spent < budget:
        seconds_left = float((budget - spent) / spent) * elapsed.total_seconds()
        if seconds_left < (start + WEEK - now).total_seconds():
            runs_out_at = now + timedelta(seconds=seconds_left)
    return {
        "projected_usd": spent + spent * Decimal((start + WEEK - now) / elapsed),
        "runs_out_at": runs_out_at,
        "resets_at": start + WEEK,
    }
