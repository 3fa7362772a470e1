"""A bot, as a turn sees it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Discriminator,
    Field,
    JsonValue,
    StringConstraints,
    Tag,
)

from botworker.core.setting import Setting
from botworker.core.stored_config import EmptyAsObject
from config.languages import language_tag
from config.models import ProviderName, lowered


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


_NONE_AS_EMPTY = BeforeValidator(lambda items: [] if items is None else items)
BlankAsNone = BeforeValidator(lambda value: value.strip() or None if type(value) is str else value)
ModelName = Annotated[Annotated[str, Field(max_length=100)] | None, BlankAsNone]
Dollars = Annotated[Decimal, Field(ge=0, lt=10**6, decimal_places=4)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class Fallback(BaseModel, extra="forbid"):
    provider: ProviderName
    model: ModelName = None


Approval = Literal["none", "member", "moderator"]
"""Whose yes a call of a tool needs, from the loosest rule to the strictest."""
APPROVALS: tuple[Approval, ...] = get_args(Approval)

TOOL_FLAGS = ("admins_only", "dms_only", "repeatable")


class ToolGrant(BaseModel, extra="forbid", frozen=True):
    """Tools that a bot may use. Without a flag, it can be written as its name alone."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    admins_only: bool = False
    dms_only: bool = False
    repeatable: bool = False
    approval: Annotated[Approval | None, BeforeValidator(lowered), BlankAsNone] = Field(
        None, exclude_if=lambda rule: rule is None
    )
    """None leaves it to a wider entry, or to the tool."""

    def covers(self, tool_id: str) -> bool:
        """`time` and `time.*` both cover `time.convert_time`."""
        name, tool_id = self.name.lower().removesuffix(".*"), tool_id.lower()
        return tool_id == name or tool_id.startswith(f"{name}.")


def _shortest(written: str | ToolGrant) -> str | ToolGrant:
    grant = written if isinstance(written, ToolGrant) else ToolGrant(name=written)
    says_more = grant.approval or any(getattr(grant, flag) for flag in TOOL_FLAGS)
    return grant if says_more else grant.name


WrittenGrant = Annotated[
    Annotated[str, Tag("name")] | Annotated[ToolGrant, Tag("fields")],
    Discriminator(lambda written: "name" if isinstance(written, str) else "fields"),
    AfterValidator(_shortest),
]


class BotSettings(BaseModel):
    """What a bot has beyond `ai_bots`. A board owns that table, so these are stored apart, as JSON.

    A new setting is one field here, with a default and a `Setting`. It needs no migration.
    `python -m tests.bots.reference` then adds it to docs/bots.md.
    """

    knowledge: Annotated[
        ModelName,
        BeforeValidator(lowered),
        Setting(
            "Knowledge base",
            "The bot answers from it, and lists its sources.",
            section="answers",
            page="knowledge.md",
        ),
    ] = None
    language: Annotated[
        Annotated[str, Field(max_length=35), AfterValidator(language_tag)] | None,
        BlankAsNone,
        Setting(
            "Language",
            "Of its notices, commands and widget, such as de or pt-BR. Empty for the site's.",
            section="identity",
            page="languages.md",
        ),
    ] = None
    staff_place: Annotated[
        Annotated[str, Field(max_length=200)] | None,
        BlankAsNone,
        Setting(
            "Staff place",
            "Where moderators get requests, handovers and flags, such as discord:900 or local:2.",
        ),
    ] = None
    notify_staff_of_crisis: Annotated[
        bool,
        Setting(
            "Notify the staff of a crisis",
            "Needs guardrails. They learn who it is but not the words, and the member is told.",
            page="moderators.md",
        ),
    ] = False
    member_daily_budget_usd: Annotated[
        Dollars | None,
        BlankAsNone,
        Setting(
            "Daily cap for each member (USD)",
            "So that one member cannot spend everyone's week. Empty for none.",
            section="answers",
            option="--member-daily-budget",
            page="budgets.md",
        ),
    ] = None
    unasked_budget_percent: Annotated[
        int,
        Field(ge=0, le=100),
        Setting(
            "Share of the budget for unasked work (%)",
            "Schedules and all else that nobody asked for stop here. The rest is for members.",
            page="budgets.md",
        ),
    ] = 50
    unasked_posts_per_hour: Annotated[
        int,
        Field(ge=1, le=100_000),
        Setting(
            "Unasked posts an hour",
            "Further posts wait. Schedules and posts for the staff do not count.",
            page="budgets.md",
        ),
    ] = 30
    temperature: Annotated[
        Annotated[float, Field(ge=0, le=2)] | None,
        BlankAsNone,
        Setting("Temperature", "From 0 to 2. Empty leaves it to the model.", section="answers"),
    ] = None
    max_output_tokens: Annotated[
        Annotated[int, Field(ge=1, le=128_000)] | None,
        BlankAsNone,
        Setting("Longest answer (tokens)", "Empty for the site's limit.", section="answers"),
    ] = None
    reasoning_effort: Annotated[
        Effort | None,
        BeforeValidator(lowered),
        BlankAsNone,
        Setting(
            "Reasoning effort",
            f"For models that reason before they answer: {', '.join(get_args(Effort))}.",
            section="answers",
            page="models.md",
        ),
    ] = None
    stream: Annotated[bool, Setting("Show answers as they are written", section="answers")] = True
    keep_old_dms: Annotated[
        bool, Setting("Let it see the DMs of the deleted bot that had this username", section=None)
    ] = False
    fallbacks: Annotated[
        list[Fallback],
        Field(max_length=5),
        _NONE_AS_EMPTY,
        Setting(
            "Fallbacks",
            "If the model cannot answer, these are asked in order, each at its own price.",
            section=None,
            option="--fallback",
            page="models.md",
        ),
    ] = []
    middleware: Annotated[
        list[Annotated[dict[str, JsonValue], EmptyAsObject]],
        _NONE_AS_EMPTY,
        Setting(
            "Steps for every activity",
            "They run before the activity's own. Their secrets are shown masked.",
            section=None,
            page="middleware.md",
        ),
    ] = []
    tools: Annotated[
        list[WrittenGrant],
        Field(max_length=200),
        _NONE_AS_EMPTY,
        Setting(
            "Tools", "The bot can call only these.", section=None, option="--tool", page="tools.md"
        ),
    ] = []

    @property
    def grants(self) -> list[ToolGrant]:
        return [one if isinstance(one, ToolGrant) else ToolGrant(name=one) for one in self.tools]


DEFAULT_SETTINGS = BotSettings()
BOT_FIELDS = tuple(field.name for field in fields(Bot))


def bot_from(row: Any) -> Bot:
    return Bot(*(getattr(row, name) for name in BOT_FIELDS))


def bot_in(record: Mapping[str, Any]) -> tuple[Bot, BotSettings]:
    """From a bot's fields as the store gives them."""
    values: list[Any] = [record.get(name) for name in BOT_FIELDS]
    return Bot(*values), BotSettings.model_validate(record)
