"""A bot, as a turn sees it."""

from dataclasses import dataclass, fields
from decimal import Decimal
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, JsonValue

from botworker.core.stored_config import EmptyAsObject


@dataclass(frozen=True)
class Bot:
    """A row of `ai_bots`, with the username of its system user."""

    id: int
    user_id: int
    username: str
    name: str
    description: str | None
    system_prompt: str
    provider: str | None
    model: str | None
    weekly_budget_usd: Decimal
    context_messages: int
    is_active: bool


class BotSettings(BaseModel):
    """What a bot has beyond `ai_bots`. A board owns that table, so these are stored apart."""

    middleware: Annotated[
        list[Annotated[dict[str, JsonValue], EmptyAsObject]],
        BeforeValidator(lambda steps: steps or []),
    ] = []
    """Steps for every activity, which run before the activity's own."""


DEFAULT_SETTINGS = BotSettings()
BOT_FIELDS = tuple(field.name for field in fields(Bot))


def bot_from(row: Any) -> Bot:
    return Bot(*(getattr(row, name) for name in BOT_FIELDS))
