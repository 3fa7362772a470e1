"""A bot as an operator describes it, and the checks that it must pass to be saved."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationError,
)
from sqlalchemy import Connection

from botworker.accounts.names import USERNAME
from botworker.bots.masking import scrubbed
from botworker.core import registry
from botworker.core.bot import BlankAsNone, BotSettings, Dollars, ModelName
from botworker.core.errors import Invalid
from botworker.core.setting import Setting, setting_of
from botworker.core.stored_config import EmptyAsObject
from botworker.core.text import storable
from botworker.providers.selection import workers_settings
from config.languages import check_language
from config.models import ProviderName
from config.settings import model_settings, settings

THREAD_CONTEXT_MESSAGES = 20
MAX_DEPTH = 20
MAX_VALUES = 50_000


class ActivitySpec(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    is_enabled: bool = True
    config_json: Annotated[dict[str, JsonValue], EmptyAsObject] = {}


class _Columns(BaseModel):
    """What is stored in `ai_bots`, and the username. A new setting belongs in `BotSettings`."""

    username: Annotated[
        str,
        Field(pattern=f"^{USERNAME}$"),
        Setting(
            "Username", "Up to 50 letters, digits and _. It cannot change later.", section=None
        ),
    ]
    name: Annotated[
        str,
        StringConstraints(strip_whitespace=True, min_length=1, max_length=100),
        Setting("Display name", "The bot answers to both names.", section="identity"),
    ]
    description: Annotated[
        str | None,
        Field(max_length=10_000),
        Setting("Description", "A note for operators.", section="identity"),
    ] = None
    system_prompt: Annotated[
        str,
        Field(max_length=100_000),
        Setting(
            "System prompt",
            "{{date}}, {{time}}, {{user}}, {{bot}} and {{place}} are filled in.",
            section="model",
            option="--prompt",
        ),
    ] = ""
    provider: Annotated[
        ProviderName | None,
        BlankAsNone,
        Setting(
            "Provider",
            "One that the workers have a key or an address for. Empty for the site's default.",
            section="model",
            page="models.md",
        ),
    ] = None
    model: Annotated[
        ModelName, Setting("Model", "Empty for the provider's default.", section="model")
    ] = None
    weekly_budget_usd: Annotated[
        Dollars,
        Setting(
            "Weekly budget (USD)",
            "From Sunday to Saturday, UTC.",
            section="answers",
            option="--budget",
            page="budgets.md",
        ),
    ] = Decimal(1)
    context_messages: Annotated[
        int,
        Field(ge=0, le=1000),
        Setting(
            "Earlier messages",
            f"How many the model sees. By default 10, or {THREAD_CONTEXT_MESSAGES} with threads.",
            section="answers",
            option="--context",
        ),
    ] = 10
    is_active: Annotated[bool, Setting("Active", section="identity", option="--active")] = True


class BotSpec(BotSettings, _Columns):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    activities: Annotated[
        dict[Annotated[str, Field(max_length=50)], Annotated[ActivitySpec, EmptyAsObject]],
        EmptyAsObject,
        Setting("Activities", "What the bot does. By default, the web chat.", section=None),
    ] = Field(default_factory=lambda: {"local_chat": ActivitySpec()})


COLUMNS = tuple(name for name in _Columns.model_fields if name != "username")
SETTINGS = {name: setting_of(one) or Setting(name) for name, one in BotSpec.model_fields.items()}


def parse_spec(fields: Any) -> BotSpec:
    """Check the bot's own fields. Activity configs are checked as they are saved."""
    check_shape(fields)
    if not isinstance(fields, dict):
        raise Invalid({"": "a bot is a mapping of fields, such as `username: helper`"})
    try:
        spec = BotSpec.model_validate({"name": fields.get("username")} | fields)
    except ValidationError as error:
        raise Invalid.of(error) from None
    installed = registry.chats_by_type()
    uses_threads = any(
        kind in installed and installed[kind].has_threads(activity.config_json)
        for kind, activity in spec.activities.items()
    )
    if uses_threads and "context_messages" not in fields:
        spec.context_messages = THREAD_CONTEXT_MESSAGES
    return spec


def check_activity(db: Connection, kind: str, spec: ActivitySpec) -> None:
    activity = registry.configurable_activities().get(kind)
    if activity is None:
        known = ", ".join(registry.configurable_activities())
        raise Invalid({f"activities.{kind}": f"unknown activity; use one of {known}"})
    try:
        activity.check(db, spec.config_json)
    except Invalid as error:
        path = f"activities.{kind}.config_json"
        raise _without_secrets(error, spec.config_json).within(path) from None


def check_settings(spec: BotSpec) -> None:
    try:
        registry.check_steps({"middleware": spec.middleware})
    except Invalid as error:
        raise _without_secrets(error, spec.middleware) from None


def check_staff_place(db: Connection, spec: BotSpec, saved: Mapping[str, Any]) -> None:
    if spec.staff_place not in (None, saved.get("staff_place")):
        try:
            spec.staff_place = str(registry.find_place(db, spec.staff_place or ""))
        except Invalid as error:
            raise error.within("staff_place") from None


def check_catalogue(spec: BotSpec, saved: Mapping[str, Any]) -> None:
    if spec.language and spec.language != saved.get("language"):
        try:
            check_language(spec.language, settings().root)
        except ValueError as error:
            raise Invalid({"language": str(error)}) from None


def check_providers(db: Connection, spec: BotSpec, saved: Mapping[str, Any]) -> None:
    """A name that is already saved must not block an edit elsewhere."""
    named = {"provider": spec.provider}
    named |= {f"fallbacks.{n}.provider": one.provider for n, one in enumerate(spec.fallbacks)}
    kept = {None, saved.get("provider"), *(one["provider"] for one in saved.get("fallbacks", ()))}
    for path, name in named.items():
        if name and name not in kept and name not in model_settings().provider_names:
            try:
                workers_settings(db).check_provider(name)
            except ValueError as error:
                raise Invalid({path: str(error)}) from None


def _without_secrets(error: Invalid, config: Any) -> Invalid:
    """A step's complaint may quote its config."""
    return Invalid({path: scrubbed(what, config) for path, what in error.problems.items()})


def check_shape(document: Any, noun: str = "a bot") -> None:
    # Counts values as it goes, since YAML aliases can make a small file enormous.
    pending: list[tuple[tuple[str, ...], Any]] = [((), document)]
    for _ in range(MAX_VALUES):
        if not pending:
            return
        path, value = pending.pop()
        if len(path) > MAX_DEPTH:
            raise Invalid({path[0]: f"nested more than {MAX_DEPTH} levels deep"})
        if any(type(text) is str and storable(text) != text for text in (value, *path[-1:])):
            raise Invalid({storable(".".join(path)): "contains NUL or invalid Unicode"})
        if isinstance(value, dict | list):
            children = value.items() if isinstance(value, dict) else enumerate(value)
            pending += [((*path, str(key)), child) for key, child in children]
    raise Invalid({"": f"{noun} may hold at most {MAX_VALUES:,} values"})
