"""The options of `botworker bots add` and `edit`: one for each setting of a bot."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, get_origin

import typer

from botworker.bots import files
from botworker.bots.spec import SETTINGS, BotSpec
from botworker.core.bot import TOOL_FLAGS
from botworker.core.errors import BotworkerError

Command = TypeVar("Command", bound=Callable[..., None])

ActivityType = Annotated[
    str | None, typer.Option(help="Add this activity, and aim --config at it, not at local_chat.")
]
Config = Annotated[
    str | None, typer.Option(help="JSON whose keys are set in the activity's config.")
]


def _fallback(written: str) -> dict[str, Any]:
    provider, _, model = written.partition("/")
    return {"provider": provider, "model": model}


def _tool(written: str) -> dict[str, Any]:
    name, *flags = written.split(",")
    pairs = (flag.partition("=") for flag in flags)
    return {"name": name} | {key.strip(): value if sign else True for key, sign, value in pairs}


# Lists whose option is repeated, with one item each time. Any other list is written as JSON.
_REPEATED = {
    "fallbacks": (_fallback, "PROVIDER or PROVIDER/MODEL"),
    "tools": (
        _tool,
        f"SERVER.TOOL, SERVER.* or a built-in, then any of ,{' ,'.join(TOOL_FLAGS)} "
        "and ,approval=none, member or moderator",
    ),
}
# The username is an argument, and activities are changed through --activity and --config.
OPTIONS = {
    name: setting.option or f"--{name.replace('_', '-')}"
    for name, setting in SETTINGS.items()
    if name not in ("username", "activities")
}


def with_setting_options(command: Command) -> Command:
    """Makes Typer pass each setting to the command's `**settings`, as None if it is not given."""
    first, *others, _ = inspect.signature(command).parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    options = [inspect.Parameter(n, keyword, default=None, annotation=_option(n)) for n in OPTIONS]
    parameters = [first, *options, *(other.replace(kind=keyword) for other in others)]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def changed_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Values stay text where they can, so that they are checked as those in a file are."""
    changes = {name: value for name, value in given.items() if value is not None}
    for name, value in changes.items():
        if name in _REPEATED:
            changes[name] = [_REPEATED[name][0](item) for item in value if item]
        elif _takes_json(name):
            [changes[name]] = files.parse_documents(value, OPTIONS[name], is_json=True)
    return changes


def changed_activities(
    kind: str | None, config: str | None, stored: dict[str, Any]
) -> dict[str, Any]:
    if config is None and not kind:
        return {}
    [keys] = files.parse_documents(config or "{}", "--config", is_json=True)
    if not isinstance(keys, dict):
        raise BotworkerError("--config takes a JSON object.")
    kind = kind or "local_chat"
    activity = stored.get(kind, {})
    before = activity.get("config_json")
    merged = (before if isinstance(before, dict) else {}) | keys
    return {"activities": stored | {kind: activity | {"config_json": merged}}}


def _option(name: str) -> Any:
    option, help = OPTIONS[name], SETTINGS[name].description
    if name in _REPEATED:
        help = f"{help} Write {_REPEATED[name][1]}. Repeat it for several. Empty for none."
        return Annotated[list[str] | None, typer.Option(option, help=help)]
    if BotSpec.model_fields[name].annotation is bool:
        return Annotated[bool | None, typer.Option(f"{option}/--no-{option[2:]}", help=help)]
    metavar = "JSON" if _takes_json(name) else None
    return Annotated[str | None, typer.Option(option, help=help, metavar=metavar)]


def _takes_json(name: str) -> bool:
    return get_origin(BotSpec.model_fields[name].annotation) in (list, dict)
