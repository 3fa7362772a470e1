"""`/admin/api/ai-bots`."""

from datetime import UTC, datetime
from decimal import Decimal
from functools import reduce
from operator import or_
from types import UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from fastapi import APIRouter, Query
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    create_model,
    model_validator,
)

from botworker import database
from botworker.bots import store
from botworker.bots.masking import masked
from botworker.bots.spec import SETTINGS, ActivitySpec, BotSpec
from botworker.bots.versions import sign_as
from botworker.operations.advice import warnings_for
from botworker.providers.selection import workers_settings
from botworker.web.access import Admin
from botworker.web.pages import RowId
from config.models import ModelSettings

router = APIRouter(prefix="/admin/api/ai-bots", tags=["Bots"])

# The columns have no time zone.
Moment = Annotated[datetime, AfterValidator(lambda at: at.replace(tzinfo=at.tzinfo or UTC))]


class BotActivity(BaseModel):
    is_enabled: bool
    config_json: Any = Field(description="Secrets are masked. Send a mask back to keep its secret.")


class _Facts(BaseModel):
    """What is reported about a bot beside its settings."""

    id: int
    user_id: int
    weekly_spend_usd: float
    is_spent: bool = Field(description="An ordinary message does not fit under one of the caps.")
    message_needs_usd: float
    created_at: Moment | None
    updated_at: Moment | None
    version: str = Field(description="Send it with an update to get 409 if the bot has changed.")
    warnings: list[str] = Field(description="What may not work as expected.")


def _as_read(kind: Any) -> Any:
    """A setting's type without its limits, since a board or plain SQL may have stored anything."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _as_read(parts[0])
    if origin in (Union, UnionType):
        return reduce(or_, map(_as_read, parts))
    if origin in (list, dict):
        return origin[tuple(map(_as_read, parts))]
    return {Decimal: float, JsonValue: Any, ActivitySpec: BotActivity}.get(kind, kind)


def _field(name: str, default: Any = ...) -> Any:
    return Field(default, title=SETTINGS[name].label, description=SETTINGS[name].description)


_READ: dict[str, Any] = {
    name: (_as_read(field.annotation), _field(name)) for name, field in BotSpec.model_fields.items()
}
Bot: Any = create_model("Bot", __base__=_Facts, **_READ)


class _Written(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _drop_read_only(cls, sent: Any) -> Any:
        """So that a bot that was read can be sent back."""
        if not isinstance(sent, dict):
            return sent
        read_only = Bot.model_fields.keys() - cls.model_fields.keys()
        return {name: value for name, value in sent.items() if name not in read_only}


_OPTIONAL: dict[str, Any] = {
    name: (field.rebuild_annotation(), _field(name, None))
    for name, field in BotSpec.model_fields.items()
}
_NEW: dict[str, Any] = _OPTIONAL | {"username": (_OPTIONAL["username"][0], _field("username"))}
NewBot: Any = create_model("NewBot", __base__=_Written, **_NEW)
BotChanges: Any = create_model(
    "BotChanges", __base__=_Written, version=(str | None, None), **_OPTIONAL
)


@router.get("")
def list_bots(
    _: Admin,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, lt=2**31)] = 0,
) -> list[Bot]:
    """The bots in order of id, with this week's spend."""
    with database.connect() as db:
        models = workers_settings(db)
        return [_shown(bot, models) for bot in store.list_bots(db, limit, offset)]


@router.post("", status_code=201)
def create_bot(viewer: Admin, bot: NewBot) -> Bot:
    """Add a bot and its system user. Only `username` is required."""
    with database.transaction() as db:
        sign_as(db, viewer.username)
        return _shown(
            store.create_bot(db, bot.model_dump(exclude_unset=True)), workers_settings(db)
        )


@router.get("/{bot_id}")
def get_bot(_: Admin, bot_id: RowId) -> Bot:
    """One bot."""
    with database.connect() as db:
        return _shown(store.bot_with_id(db, bot_id), workers_settings(db))


@router.put("/{bot_id}")
def update_bot(viewer: Admin, bot_id: RowId, changes: BotChanges) -> Bot:
    """Change the given fields and keep the others. `activities` is replaced as a whole."""
    fields = changes.model_dump(exclude_unset=True)
    version = fields.pop("version", None)
    with database.transaction() as db:
        sign_as(db, viewer.username)
        username = store.bot_with_id(db, bot_id)["username"]
        return _shown(store.update_bot(db, username, fields, version), workers_settings(db))


@router.delete("/{bot_id}", status_code=204)
def delete_bot(_: Admin, bot_id: RowId) -> None:
    """Delete a bot. Its user, its messages and its ledger rows stay."""
    with database.transaction() as db:
        store.delete_bot(db, store.bot_with_id(db, bot_id)["username"])


def _shown(bot: store.Record, models: ModelSettings) -> Bot:
    facts = {"version": store.version_of(bot), "warnings": warnings_for(bot, models)}
    return Bot.model_validate(masked(bot) | facts)
