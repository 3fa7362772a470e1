"""Finding activities and tools by name, so that lower layers need not import them."""

from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import structlog

from botworker.core.event import Place

if TYPE_CHECKING:
    from botworker.activities.activity import Activity
    from botworker.activities.chat import ChatActivity

log = structlog.get_logger()

ENTRY_POINT_GROUP = "botworker.activities"

_BUILT_IN = (
    "botworker.platforms.local.activity:LocalChat",
    "botworker.platforms.discord.platform:ACTIVITY",
    "botworker.platforms.matrix.platform:ACTIVITY",
    "botworker.platforms.slack.platform:ACTIVITY",
    "botworker.platforms.telegram.platform:ACTIVITY",
    "botworker.platforms.irc.platform:ACTIVITY",
    "botworker.platforms.direct.widget:WidgetChat",
    "botworker.activities.scheduled_post:ScheduledPost",
    "botworker.open_questions.activity:OpenQuestions",
    "botworker.activities.welcome:Welcome",
    "botworker.staff.flags.watch:Watch",
    "botworker.activities.announcements.webhook:Webhook",
    "botworker.activities.announcements.feed:Feed",
)
# These make turns for any bot, and have no switch and no config of their own.
_BUILT_IN_FOR_EVERY_BOT = (
    "botworker.platforms.direct.api:ApiChat",
    "botworker.activities.posts:PostActivity",
    "botworker.staff.command_turns:CommandActivity",
    "botworker.staff.handovers.room_talk:RoomTalk",
)
_BUILT_IN_TOOLS = {
    "reminders": "botworker.built_in_tools.reminders:TOOLS",
    "handover": "botworker.built_in_tools.handover:Handover",
    "knowledge": "botworker.built_in_tools.knowledge:Knowledge",
}


def import_built_in_activities() -> None:
    """Without those of other packages, whose imports may start threads or open connections."""
    for path in (*_BUILT_IN, *_BUILT_IN_FOR_EVERY_BOT):
        resolve_name(path)


@cache
def configurable_activities() -> dict[str, "Activity"]:
    """An instance of each activity that a bot can be given, by its type."""
    found = {activity.type: activity for activity in map(_load, _BUILT_IN)}
    for point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            activity = _load(point.value)
            found.setdefault(activity.type, activity)
        except Exception:  # One broken package must not stop the other bots.
            log.exception("activity_not_loaded", name=point.name)
    return found


@cache
def installed_activities() -> dict[str, "Activity"]:
    """Every activity that can have turns, by its type."""
    always = {activity.type: activity for activity in map(_load, _BUILT_IN_FOR_EVERY_BOT)}
    return configurable_activities() | always


@cache
def chats_by_type() -> dict[str, "ChatActivity"]:
    kind: type[ChatActivity] = resolve_name("botworker.activities.chat:ChatActivity")
    return {name: one for name, one in installed_activities().items() if isinstance(one, kind)}


@cache
def chat_activities() -> dict[str, "ChatActivity"]:
    """By the name of their platform."""
    return {chat.platform_name: chat for chat in chats_by_type().values()}


@cache
def tool_paths() -> dict[str, str]:
    """The import path of each Python tool that is built in or installed, by its name."""
    installed = {point.name: point.value for point in entry_points(group="botworker.tools")}
    return installed | _BUILT_IN_TOOLS


def check_steps(config: dict[str, Any]) -> None:
    """Raise `Invalid` unless the config's `middleware` names usable steps."""
    resolve_name("botworker.middleware.entries:check_pipeline")(config)


def find_place(db: Any, written: str) -> Place:
    """Raise `Invalid` if there can be no such place."""
    place: Place = resolve_name("botworker.activities.door:find_place")(db, written)
    return place


def _load(path: str) -> "Activity":
    kind: type[Activity] = resolve_name("botworker.activities.activity:Activity")
    found: type[Activity] = resolve_name(path)
    if not issubclass(found, kind):
        raise TypeError(f"{path} is not a subclass of botworker.Activity")
    return found()
