"""Activities decide when a bot speaks, and build the context that it speaks from."""

from functools import cache
from importlib.metadata import entry_points
from pkgutil import resolve_name

import structlog

from botworker.activities.activity import Activity

log = structlog.get_logger()

ENTRY_POINT_GROUP = "botworker.activities"
_BUILT_IN = (
    "botworker.activities.local_chat:LocalChat",
    "botworker.activities.discord_chat:DiscordChat",
    "botworker.activities.scheduled_post:ScheduledPost",
)


@cache
def installed_activities() -> dict[str, Activity]:
    activities = {activity.type: activity for activity in map(_load, _BUILT_IN)}
    for point in entry_points(group=ENTRY_POINT_GROUP):
        try:
            activity = _load(point.value)
            activities.setdefault(activity.type, activity)
        except Exception:  # One broken package must not stop the other bots.
            log.exception("activity_not_loaded", name=point.name)
    return activities


def _load(path: str) -> Activity:
    found = resolve_name(path)
    if not issubclass(found, Activity):
        raise TypeError(f"{path} is not a subclass of botworker.Activity")
    activity: Activity = found()
    return activity
