"""What was spent, read from the daily and weekly totals. Days are in UTC."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, text

from botworker.budget.caps import Cap, Scope, site_cap, this_week
from botworker.budget.share import shares
from botworker.providers.selection import workers_settings

Record = dict[str, Any]

WEEK = timedelta(days=7)
FEW = 5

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

# A member's name is that of their account, or the one that their platform last gave.
_BY_MEMBER = """
    SELECT found.*, CASE WHEN person ~ '^local:[0-9]+$'
            THEN (SELECT username FROM users WHERE id = CAST(substr(person, 7) AS integer))
            ELSE (SELECT event ->> 'username' FROM botworker.turns WHERE sender = person
                  ORDER BY sender DESC, bot_id DESC, created_at DESC LIMIT 1) END AS name,
        split_part(person, ':', 1) AS platform,
        EXISTS (SELECT FROM botworker.exempt_members e WHERE e.person = found.person) AS is_exempt
    FROM ({found}) found
"""
_MEMBER_SUMS = """
    CAST(sum(calls) AS bigint) AS calls, sum(spent) AS cost_usd, sum(estimated) AS estimated_usd
    FROM botworker.member_usage
    WHERE day >= :since AND bot_id = coalesce(CAST(:bot_id AS integer), bot_id)
"""
_TOP_MEMBERS = text(
    _BY_MEMBER.format(
        found=f"""SELECT person, {_MEMBER_SUMS} AND strpos(person, ':') > 0
        GROUP BY 1 ORDER BY cost_usd DESC, 1 LIMIT :limit"""
    )
)
_EVERY_ROW = text(
    _BY_MEMBER.format(
        found=f"""SELECT day, person, bot_id,
            (SELECT username FROM ai_bots b JOIN users u ON u.id = b.user_id
             WHERE b.id = bot_id) AS bot, {_MEMBER_SUMS} GROUP BY 1, 2, 3 ORDER BY 1, 3, 2"""
    )
)
_BY_PLATFORM = text(f"""
    SELECT split_part(person, ':', 1) AS platform, {_MEMBER_SUMS} GROUP BY 1 ORDER BY cost_usd DESC
""")
_EXEMPT = text(_BY_MEMBER.format(found="SELECT person FROM botworker.exempt_members ORDER BY 1"))


def last_days(count: int) -> list[date]:
    today = datetime.now(UTC).date()
    return [today - timedelta(days=back) for back in reversed(range(count))]


def days_of_this_week() -> int:
    return (datetime.now(UTC).date() - this_week()).days + 1


def spend_by_day(db: Connection, since: date, bot_id: int | None = None) -> list[Record]:
    """One row per day and bot. Deleted bots share the id 0, and have no name."""
    return [dict(row) for row in db.execute(_BY_DAY, {"since": since, "bot_id": bot_id}).mappings()]


def usage_by_model(db: Connection, since: date, bot_id: int | None = None) -> list[Record]:
    rows = db.execute(_BY_MODEL, {"since": since, "bot_id": bot_id})
    return [dict(row) for row in rows.mappings()]


def spend_by_member(
    db: Connection, since: date, bot_id: int | None = None, limit: int = 100
) -> list[Record]:
    """The members who cost most."""
    rows = db.execute(_TOP_MEMBERS, {"since": since, "bot_id": bot_id, "limit": limit})
    return [dict(row) for row in rows.mappings()]


def spend_by_platform(db: Connection, since: date, bot_id: int | None = None) -> list[Record]:
    """What is no member's goes under a plain word, such as `playground` or `unasked`."""
    rows = db.execute(_BY_PLATFORM, {"since": since, "bot_id": bot_id})
    return [dict(row) for row in rows.mappings()]


def spend_in_full(db: Connection, since: date, bot_id: int | None = None) -> list[Record]:
    """One row for each day, bot and member."""
    rows = db.execute(_EVERY_ROW, {"since": since, "bot_id": bot_id})
    return [dict(row) for row in rows.mappings()]


def exempt_members(db: Connection) -> list[Record]:
    return [dict(row) for row in db.execute(_EXEMPT).mappings()]


def budgets(db: Connection, bots: list[Record]) -> list[Record]:
    """This week's standing of bots as the store gives them, the nearest to its limit first."""
    start, now = datetime.combine(this_week(), time(), UTC), datetime.now(UTC)
    bots = sorted(bots, key=lambda bot: bot["username"].lower())
    site = site_cap(db, workers_settings(db))
    found = [
        {"bot_id": bot["id"], "bot": bot["username"]}
        | {"budget_usd": bot["weekly_budget_usd"], "spent_usd": bot["weekly_spend_usd"]}
        | {key: bot[key] for key in ("is_spent", "message_needs_usd", "budget_problem")}
        | outlook(bot, site, start, now)
        | {"unasked_budget_usd": share.cap.limit, "unasked_spent_usd": share.cap.spent}
        | {"unasked_problem": share.problem}
        for bot, share in zip(bots, shares(db, bots), strict=True)
    ]
    return sorted(found, key=lambda b: -b["spent_usd"] / b["budget_usd"] if b["budget_usd"] else 1)


def outlook(bot: Record, site: Cap | None, start: datetime, now: datetime) -> Record:
    """A bot stops when a message no longer fits under its own cap, or under the site's."""
    needs = bot["message_needs_usd"]
    own = Cap(Scope.BOT, bot["weekly_budget_usd"], bot["weekly_spend_usd"])
    ends = {
        cap: forecast(cap.spent, cap.limit - needs, start, now)["runs_out_at"]
        for cap in (own, site)
        if cap and needs and not bot["is_spent"]
    }
    first = min(ends, key=lambda cap: (ends[cap] or start + WEEK, cap.left), default=own)
    return forecast(own.spent, own.limit, start, now) | {
        "runs_out_at": ends.get(first),
        "is_site_cap_nearer": first is site,
        "left_usd": first.left,
        # A quiet start of the week makes for a slow pace, though only a few messages may fit.
        "is_nearly_spent": any(cap.is_nearly_spent or cap.left < FEW * needs for cap in ends),
    }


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
