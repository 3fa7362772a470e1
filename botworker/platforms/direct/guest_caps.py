"""How much of today's cap the guests of each widget have used."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, text

from botworker.budget.caps import Cap, Scope
from botworker.platforms.direct.widget import GUEST, WidgetChat, WidgetConfig

_SPENT_TODAY = text(f"""
    SELECT bot_id, sum(spent) AS spent FROM botworker.member_usage
    WHERE day = CAST(now() AT TIME ZONE 'UTC' AS date) AND person ^@ '{GUEST}:' GROUP BY 1
""")


def guest_caps(db: Connection, bots: Sequence[Mapping[str, Any]]) -> dict[int, Cap]:
    """By the id of each bot, as the store gives them, whose widget is on."""
    limits = {
        bot["id"]: WidgetConfig.usable_part(widget["config_json"]).guest_daily_budget_usd
        for bot in bots
        if (widget := bot["activities"].get(WidgetChat.type, {})).get("is_enabled")
    }
    spent = {row.bot_id: row.spent for row in db.execute(_SPENT_TODAY)} if limits else {}
    return {id: Cap(Scope.GUESTS, limit, spent.get(id, Decimal(0))) for id, limit in limits.items()}
