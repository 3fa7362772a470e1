"""Activities decide when a bot speaks, and build the context that it speaks from."""

from botworker.activities.activity import Activity
from botworker.core import registry


def installed_activities() -> dict[str, Activity]:
    return registry.activities()
