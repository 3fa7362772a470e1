"""Whether one call to a model fits under a bot's caps at all."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection

from botworker.budget.caps import ordinary_cost
from botworker.budget.prices import price_of
from botworker.core.bot import bot_in
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.message import Prompt
from botworker.core.money import usd
from botworker.providers.selection import Model, choices_of, select_model, workers_settings
from config.models import ModelSettings

MEMBER_CAP = "member_daily_budget_usd"
OWN_CAPS = {MEMBER_CAP: "the daily cap for each member", "weekly_budget_usd": "the weekly budget"}

Fields = Mapping[str, Any]


def cap_problems(
    bot: Fields, model: Model, models: ModelSettings, caps: Mapping[str, Decimal | None]
) -> Iterator[str]:
    """`caps` has each limit by the words for it."""
    tokens = bot.get("system_tokens") or Prompt(bot["system_prompt"] or "", ()).most_tokens()
    needs = ordinary_cost(model, price_of(model, models.botworker_prices), tokens)
    for name, limit in caps.items():
        if limit is not None and needs > limit:
            yield (
                f"{model.key} can never answer under {name} of {usd(limit)}, since one call could "
                f"cost {usd(needs)}. Raise that, shorten the longest answer or choose another model"
            )


def check_fallbacks(db: Connection, bot: Fields, saved: Fields) -> None:
    """Refuses a save that makes a fallback useless. One that is already so blocks no edit."""
    if not bot["fallbacks"]:
        return
    models, problems = workers_settings(db), dict[str, str]()
    # A measured prompt is of the saved bot, so both are judged by their written ones.
    saved = {**saved, "system_tokens": None}
    before = {model.key: model for _, model in _fallbacks(saved, models)}
    for number, model in _fallbacks(bot, models):
        for cap, name in OWN_CAPS.items():
            if old := before.get(model.key):
                # Nothing may keep an operator from cutting the budget, or from setting a cap to 0.
                is_brake = bot[cap] == 0 or (cap != MEMBER_CAP and bot[cap] < saved[cap])
                if is_brake or any(cap_problems(saved, old, models, {name: saved[cap]})):
                    continue
            for problem in cap_problems(bot, model, models, {name: bot[cap]}):
                path = cap if old and bot[cap] != saved[cap] else f"fallbacks.{number}.model"
                problems.setdefault(path, f"the fallback {problem}")
    if problems:
        raise Invalid(problems)


def _fallbacks(fields: Fields, models: ModelSettings) -> Iterator[tuple[int, Model]]:
    bot, own = bot_in(fields)
    for number, choice in enumerate(choices_of(bot, own)[1:]):
        with suppress(BotworkerError):  # Its key may be set later. Saving warns of that.
            yield number, select_model(choice, models, own)
