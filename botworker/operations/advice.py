"""What an operator should know about a bot that can be saved, but may not work as they expect."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from decimal import ROUND_UP, Decimal

from botworker.bots.affordability import OWN_CAPS, cap_problems
from botworker.bots.store import Record
from botworker.budget.caps import ordinary_cost
from botworker.budget.prices import free_price_advice, price_advice, price_of
from botworker.core.bot import bot_in
from botworker.core.errors import BotworkerError
from botworker.core.language import current_catalogue, speaking
from botworker.core.message import Prompt
from botworker.core.money import usd
from botworker.core.stored_config import parse_config
from botworker.middleware.entries import PipelineConfig, knowledge_step, step_class, unloadable
from botworker.operations.typos import unread_keys
from botworker.platforms.direct.widget import WidgetChat, WidgetConfig
from botworker.providers.completion import Usage
from botworker.providers.retirement import end_of
from botworker.providers.selection import Model, choices_of, select_model
from botworker.tools import catalog
from config.models import ModelSettings
from config.settings import settings


def warnings_for(record: Record, models: ModelSettings) -> list[str]:
    """To show when the bot is saved, whichever way that is done."""
    try:
        model = own_model(record, models)
        found = [*model_warnings(model, models), *turn_limit_warnings(record, model, models)]
        found += cap_problems(record, model, models, _guests_cap(record))
    except BotworkerError as error:
        found = [f"the bot's model cannot be used: {error}"]
    found += filter(None, [record["budget_problem"]])
    found += surprises(record)
    return [
        *found,
        *fallback_warnings(record, models),
        *step_problems(record),
        *tool_problems(record),
    ]


def surprises(record: Record) -> Iterator[str]:
    """What works, but perhaps not as it was meant to."""
    yield from unread_keys(record)
    if record.get("is_named_like_a_member"):
        name = record["name"]
        yield f"a member has the username {name}, so @{name} mentions them and not this bot"
    if (since := record.get("inherited_at")) and since > datetime.now(UTC) - timedelta(days=7):
        dms = "sees them" if record["keep_old_dms"] else "does not, unless you let it in the editor"
        yield (
            "a deleted bot had this username. Members still see their DMs with it, and this bot "
            f"{dms}. Its spend for this week starts at $0"
        )


def describe_model(record: Record, models: ModelSettings) -> str:
    """Which model the bot gets and at what price, since defaults may decide both."""
    try:
        model = own_model(record, models)
    except BotworkerError as error:
        return f"No model can answer: {error}."
    price = price_of(model, models.botworker_prices)
    guess = ", which is a guess since no price is known" if price.is_fallback else ""
    return f"{model.key} will answer, at {price}{guess}."


def suggested_member_cap(models: ModelSettings) -> Decimal:
    """For a new bot: enough for 30 usual exchanges with the site's model, and a last large one."""
    least = Decimal("0.25")
    try:
        model = own_model({}, models)
    except BotworkerError:
        return least
    price = price_of(model, models.botworker_prices)
    day = 30 * price.cost(Usage(input=2000, output=250)) + price.at_most(20_000, model.most_output)
    return max(least, day.quantize(Decimal("0.01"), ROUND_UP))


def own_model(record: Record, models: ModelSettings) -> Model:
    bot, own = bot_in(record)
    return select_model(bot, models, own)


def model_warnings(model: Model, models: ModelSettings) -> Iterator[str]:
    price = price_of(model, models.botworker_prices)
    if price.is_fallback:
        yield price_advice(model.provider, model.name)
    if price.is_wrongly_free:
        yield free_price_advice(model.provider, model.name)
    if end := end_of(model.name):
        yield f"{model.name} has an announced end, {end}; choose another model"


def turn_limit_warnings(record: Record, model: Model, models: ModelSettings) -> Iterator[str]:
    tokens = Prompt(record["system_prompt"] or "", ()).most_tokens()
    needs = ordinary_cost(model, price_of(model, models.botworker_prices), tokens)
    if record["tools"] and needs > settings().tool_turn_usd:
        yield (
            f"one call could cost {usd(needs)}, which is more than a turn with tools may, so the "
            "bot cannot answer. Raise BOTWORKER_TOOL_TURN_USD, or shorten the longest answer"
        )


def _caps(record: Record, models: ModelSettings) -> dict[str, Decimal | None]:
    own = {name: record[key] for key, name in OWN_CAPS.items()}
    return own | {"the site's weekly budget": models.botworker_weekly_budget_usd}


def _guests_cap(record: Record) -> dict[str, Decimal | None]:
    if (row := record["activities"].get(WidgetChat.type)) and row["is_enabled"]:
        with suppress(BotworkerError):
            cap = WidgetConfig.parse(row["config_json"]).guest_daily_budget_usd
            return {"the daily cap for all guests": cap}
    return {}


def fallback_warnings(record: Record, models: ModelSettings) -> Iterator[str]:
    bot, own = bot_in(record)
    for number, choice in enumerate(choices_of(bot, own)[1:], 1):
        try:
            model = select_model(choice, models, own)
            for warning in (
                *model_warnings(model, models),
                *turn_limit_warnings(record, model, models),
                *cap_problems(record, model, models, _caps(record, models) | _guests_cap(record)),
            ):
                yield f"fallback {number}: {warning}"
        except BotworkerError as error:
            yield f"fallback {number} cannot be used: {error}"


def step_problems(record: Record) -> Iterator[str]:
    """What the bot's steps lack just now, such as an index."""
    enabled = [row["config_json"] for row in record["activities"].values() if row["is_enabled"]]
    own = [*record["middleware"], *([knowledge_step(k)] if (k := record["knowledge"]) else [])]
    for config in ({"middleware": own}, *enabled):
        # A config that is invalid is reported by the checks on saving.
        with suppress(Exception):
            for entry in PipelineConfig.parse(config).middleware:
                yield from unloadable([entry])
                with suppress(Exception):
                    step = step_class(entry.name)
                    yield from step.problems(parse_config(step.Config, entry.config))


def tool_problems(record: Record, surveyed: Sequence[catalog.Source] = ()) -> Iterator[str]:
    return catalog.problems_with(bot_in(record)[1].grants if record["tools"] else (), surveyed)


def catalogue_problems(languages: Iterable[str | None]) -> list[str]:
    """What is wrong with the catalogues of these bots' languages, and of the site's."""
    problems: list[str] = []
    for language in dict.fromkeys([*languages, None]):
        with speaking(language):
            problems += catalogue.problems if (catalogue := current_catalogue()) else []
    return list(dict.fromkeys(problems))
