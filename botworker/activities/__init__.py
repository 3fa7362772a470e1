"""Activities decide when a bot speaks, and build the context that it speaks from."""

from functools import cache

from botworker.activities.activity import Activity
from botworker.activities.local_chat import LocalChat


@cache
def installed_activities() -> dict[str, Activity]:
    return {activity.type: activity for activity in (LocalChat(),)}
