"""The caps that are nearly or wholly spent."""

from collections.abc import Iterator
from datetime import UTC, datetime

from sqlalchemy import Connection, text

from botworker.bots.store import Record
from botworker.budget.caps import Cap, Scope, Standing, site_cap, standings, this_week
from botworker.operations.alerts.problem import Problem
from botworker.platforms.direct.guest_caps import guest_caps
from config.models import ModelSettings

_IS_OPEN = text("""
    SELECT true FROM botworker.incidents WHERE scope = 'site' AND key = :key AND resolved_at IS NULL
""")


def budget_problems(db: Connection, bots: list[Record], models: ModelSettings) -> Iterator[Problem]:
    site, week, today = site_cap(db, models), this_week(), datetime.now(UTC).date()
    guests, is_site_spent = guest_caps(db, bots), False
    for bot, standing in zip(bots, standings(db, bots), strict=True):
        name, own, blocked_by = f"@{bot['username']}", f"{bot['id']}:{week}", standing.blocked_by
        cap = Cap(Scope.BOT, bot["weekly_budget_usd"], bot["weekly_spend_usd"])
        yield from _warning(db, f"80%:{own}", name, cap, is_too_late=bool(blocked_by))
        if blocked_by and blocked_by.scope is Scope.SITE:
            is_site_spent = True
            message = f"The site's budget has no room for another message to {name}: {standing}."
            yield Problem(f"100%:site:{week}", message)
        elif standing.is_for_good:
            yield Problem(f"small:{bot['id']}", f"{name} has too small a budget: {standing}.")
        elif blocked_by:
            yield Problem(f"100%:{own}", f"{name} has run out of budget: {standing}.")
        if (daily := guests.get(bot["id"])) and standing.needs > daily.left:
            refusal, key = Standing(standing.needs, daily), f"guests:{bot['id']}"
            if refusal.is_for_good:
                yield Problem(key, f"{name} has too small a cap for guests: {refusal}.")
            else:
                yield Problem(f"{key}:{today}", f"{name} cannot answer guests today: {refusal}.")
    if site:
        yield from _warning(db, f"80%:site:{week}", "The site", site, is_too_late=is_site_spent)


def _warning(
    db: Connection, key: str, who: str, cap: Cap, *, is_too_late: bool
) -> Iterator[Problem]:
    """None begins beside the alert that it warns of. One that was sent stays, as it is not over."""
    if cap.is_nearly_spent and (not is_too_late or db.scalar(_IS_OPEN, {"key": key})):
        yield Problem(key, f"{who} has used 80% of its budget: {cap}.")
