"""Whom a turn's call is put down to, and which caps it must therefore fit into."""

from decimal import Decimal

from botworker.budget import ledger
from botworker.budget.prices import Price
from botworker.core.turn import Turn
from botworker.providers.selection import Model
from config.settings import model_settings


def request_of(turn: Turn, model: Model, price: Price, amount: Decimal) -> ledger.Request:
    person, share = "playground" if turn.is_dry_run else turn.sender, None
    if turn.is_unasked and not turn.is_dry_run:
        person = "schedules" if "schedule" in turn.event else "unasked"
        share = Decimal(turn.settings.unasked_budget_percent) / 100
    is_members = person is not None and person == turn.sender
    return ledger.Request(
        turn.bot.id,
        model.provider,
        model.name,
        amount,
        turn.id,
        turn.token,
        person=person or "events",
        member_cap=turn.settings.member_daily_budget_usd if is_members else None,
        site_cap=model_settings().botworker_weekly_budget_usd,
        guest_cap=turn.incoming.guest_cap,
        unasked_share=share,
        is_guess=price.is_fallback,
    )
