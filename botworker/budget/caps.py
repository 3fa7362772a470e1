"""The caps on a call's cost, and whether an ordinary message fits under them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.budget.prices import Price, price_of
from botworker.core.bot import bot_in
from botworker.core.errors import BotworkerError
from botworker.core.message import Prompt
from botworker.core.money import usd
from botworker.providers.selection import Model, select_model, workers_settings
from config.models import ModelSettings

# About three sentences, as `Prompt.most_tokens` counts them.
ORDINARY_MESSAGE_TOKENS = 250
NEARLY_SPENT = Decimal("0.8")

_SITE_SPENT = text("""
    SELECT coalesce(sum(spent), 0) FROM botworker.daily_usage WHERE day >= botworker.week_of(now())
""")
_MEMBER_SPENT = text("""
    SELECT bot_id, spent FROM botworker.member_usage
    WHERE day = CAST(now() AT TIME ZONE 'UTC' AS date) AND bot_id = ANY(:bots) AND person = :person
""")
_IS_EXEMPT = text("SELECT true FROM botworker.exempt_members WHERE person = :person")
_RECORD_SYSTEM_TOKENS = text("""
    UPDATE botworker.weekly_spend SET system_tokens = :tokens
    WHERE bot_id = :bot_id AND week = botworker.week_of(now())
        AND system_tokens IS DISTINCT FROM :tokens
""")


class Scope(StrEnum):
    BOT = "the bot's weekly"
    SITE = "the site's weekly"
    UNASKED = "the bot's unasked share of"
    SITE_UNASKED = "the site's unasked share of"
    GUESTS = "the guests' daily"
    MEMBER = "the member's daily"


@dataclass(frozen=True)
class Cap:
    scope: Scope
    limit: Decimal
    spent: Decimal

    @property
    def left(self) -> Decimal:
        return max(self.limit - self.spent, Decimal(0))

    @property
    def is_nearly_spent(self) -> bool:
        return self.limit > 0 and self.spent >= NEARLY_SPENT * self.limit

    def __str__(self) -> str:
        return f"{usd(self.spent)} of {self.scope} {usd(self.limit)} is spent"


@dataclass(frozen=True)
class Standing:
    """Whether an ordinary next message can be answered."""

    needs: Decimal
    blocked_by: Cap | None

    @classmethod
    def under(cls, caps: Iterable[Cap], price: Price, needs: Decimal) -> "Standing":
        """Of several caps that stand in the way, it names the one that will do so for longest."""
        # A price that is wrongly 0 would fit into $0, so that cap is checked apart.
        blocking = [c for c in caps if needs > c.left or (price.is_hosted and not c.limit)]
        order = list(Scope)
        first = min(blocking, key=lambda c: (needs <= c.limit, order.index(c.scope)), default=None)
        return cls(needs, first)

    @property
    def is_for_good(self) -> bool:
        """The cap is too small for even one call, so its reset will not help."""
        cap = self.blocked_by
        return cap is not None and (self.needs > cap.limit or not cap.limit)

    def __str__(self) -> str:
        if self.blocked_by is None:
            return f"a message needs {usd(self.needs)}, which fits"
        return f"a message needs {usd(self.needs)}, and {self.blocked_by}"


def this_week() -> date:
    """The Sunday on which the budget's week began."""
    today = datetime.now(UTC).date()
    return today - timedelta(days=today.isoweekday() % 7)


def ordinary_cost(model: Model, price: Price, system_tokens: int) -> Decimal:
    return price.at_most(system_tokens + ORDINARY_MESSAGE_TOKENS, model.most_output)


def record_system_tokens(bot_id: int, tokens: int) -> None:
    with database.outage_logged(), database.connect() as db:
        db.execute(_RECORD_SYSTEM_TOKENS, {"bot_id": bot_id, "tokens": tokens})


def site_cap(db: Connection, models: ModelSettings) -> Cap | None:
    limit = models.botworker_weekly_budget_usd
    return None if limit is None else Cap(Scope.SITE, limit, db.scalar(_SITE_SPENT))


def standings(
    db: Connection, bots: Sequence[Mapping[str, Any]], person: str | None = None
) -> list[Standing]:
    """For bots as the store gives them: towards one member, or else towards a new one."""
    models = workers_settings(db)
    site, spent_today = site_cap(db, models), {}
    has_member_caps = any(bot["member_daily_budget_usd"] is not None for bot in bots)
    if person and has_member_caps:
        has_member_caps = not db.scalar(_IS_EXEMPT, {"person": person})
        rows = db.execute(_MEMBER_SPENT, {"person": person, "bots": [bot["id"] for bot in bots]})
        spent_today = {row.bot_id: row.spent for row in rows}
    found = []
    for bot in bots:
        caps = [Cap(Scope.BOT, bot["weekly_budget_usd"], bot["weekly_spend_usd"]), site]
        if has_member_caps and (daily := bot["member_daily_budget_usd"]) is not None:
            caps.append(Cap(Scope.MEMBER, daily, spent_today.get(bot["id"], Decimal(0))))
        found.append(_standing(bot, models, filter(None, caps)))
    return found


def _standing(record: Mapping[str, Any], models: ModelSettings, caps: Iterable[Cap]) -> Standing:
    bot, own = bot_in(record)
    try:
        model = select_model(bot, models, own)
    except BotworkerError:  # With no model there is no price, and money is not what it lacks.
        return Standing(Decimal(0), None)
    price = price_of(model, models.botworker_prices)
    tokens = record["system_tokens"] or Prompt(bot.system_prompt, ()).most_tokens()
    return Standing.under(caps, price, ordinary_cost(model, price, tokens))


def set_exempt(db: Connection, person: str, is_exempt: bool) -> None:
    """An exempt member has no daily cap with any bot."""
    add = "INSERT INTO botworker.exempt_members VALUES (:person) ON CONFLICT DO NOTHING"
    remove = "DELETE FROM botworker.exempt_members WHERE person = :person"
    db.execute(text(add if is_exempt else remove), {"person": person})
