"""Finding activities and tools by name, so that lower layers need not import them."""

from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import Any

import structlog

log = structlog.get_logger()

ENTRY_POINT_GROUP = "botworker.activities"

_ACTIVITY = "botworker.activities.activity:Activity"
_BUILT_IN = (
    "botworker.platforms.local.activity:LocalChat",
    "botworker.platforms.discord.platform:ACTIVITY",
    "botworker.platforms.matrix.platform:ACTIVITY",
    "botworker.platforms.telegram.platform:ACTIVITY",
    "botworker.platforms.irc.platform:ACTIVITY",
    "botworker.platforms.direct.widget:WidgetChat",
    "botworker.platforms.direct.api:ApiChat",
    "botworker.activities.scheduled_post:ScheduledPost",
)
_BUILT_IN_TOOLS = {
    "reminders": "botworker.engine.reminders:TOOLS",
    "handover": "botworker.engine.escalations:Handover",
    "knowledge": "botworker.engine.knowledge_tool:Knowledge",
}


@cache
def activities() -> dict[str, Any]:
    """An instance of each `botworker.Activity` that is built in or installed, by its type."""
    found = {activity.type: activity for activity in map(_load, _BUILT_IN)}
    for point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            activity = _load(point.value)
            found.setdefault(activity.type, activity)
        except Exception:  # One broken package must not stop the other bots.
            log.exception("activity_not_loaded", name=point.name)
    return found


def configurable_activities() -> dict[str, Any]:
    """Without those that run on the config of another."""
    return {kind: one for kind, one in activities().items() if not one.config_from}


@cache
def tool_paths() -> dict[str, str]:
    """The import path of each Python tool that is built in or installed, by its name."""
    installed = {point.name: point.value for point in entry_points(group="botworker.tools")}
    return installed | _BUILT_IN_TOOLS


def check_steps(config: dict[str, Any]) -> None:
    """Raise `Invalid` unless the config's `middleware` names usable steps."""
    resolve_name("botworker.middleware.entries:check_pipeline")(config)


def _load(path: str) -> Any:
    found = resolve_name(path)
    if not issubclass(found, resolve_name(_ACTIVITY)):
        raise TypeError(f"{path} is not a subclass of botworker.Activity")
    return found()
