"""How each bot stands with the share of its budget that is for unasked work."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, text

from botworker.budget.caps import Cap, Scope
from botworker.core.money import usd
from botworker.providers.selection import workers_settings

_SPENT = text("""
    SELECT bot_id, sum(spent) FROM botworker.member_usage
    WHERE day >= botworker.week_of(now()) AND person IN ('schedules', 'unasked') GROUP BY 1
""")
_LAST_REFUSALS = text("""
    SELECT DISTINCT ON (bot_id) bot_id, reason FROM botworker.turns
    WHERE state = 'done' AND outcome = 'over_budget' AND queue = 'scheduled' AND mode = 'normal'
        AND finished_at >= CAST(botworker.week_of(now()) AS timestamp) AT TIME ZONE 'UTC'
    ORDER BY bot_id, id DESC
""")


@dataclass(frozen=True)
class Share:
    cap: Cap
    refusal: str | None
    """Why a call was refused this week, if the share has not changed since."""

    @property
    def problem(self) -> str | None:
        advice = "raise its share of the budget for unasked work, or the budget"
        return self.refusal and f"its unasked work has run out of money: {self.refusal}; {advice}"


def shares(db: Connection, bots: Sequence[Mapping[str, Any]]) -> list[Share]:
    """For bots as the store gives them."""
    spent = {row.bot_id: row.sum for row in db.execute(_SPENT)}
    refusals = {row.bot_id: row.reason for row in db.execute(_LAST_REFUSALS)}
    site, found = workers_settings(db).botworker_weekly_budget_usd or 0, []
    for bot in bots:
        part, reason = Decimal(bot["unasked_budget_percent"]) / 100, refusals.get(bot["id"], "")
        cap = Cap(Scope.UNASKED, part * bot["weekly_budget_usd"], spent.get(bot["id"], Decimal(0)))
        limits = ((Scope.UNASKED, cap.limit), (Scope.SITE_UNASKED, part * site))
        holds = any(f"{scope} {usd(limit)} " in reason for scope, limit in limits)
        found.append(Share(cap, reason if holds else None))
    return found
