"""Telling a package's step from a typo, on a worker that lacks the package.

A board skips a bare name that it does not know, and so do we. But a package can give its step a
bare name too, and that step may be a filter. So whoever saves the bot, and has the package, writes
down that the step must not be skipped.
"""

from importlib.metadata import entry_points
from typing import Any

ENTRY_POINT_GROUP = "botworker.middleware"


def with_package_steps_required(config: dict[str, Any]) -> dict[str, Any]:
    """Adds `on_error: fail`, which is the default, to those steps in the config's `middleware`."""
    steps = config.get("middleware")
    if not (steps and isinstance(steps, list)):
        return config
    names = entry_points(group=ENTRY_POINT_GROUP).names

    def required(step: Any) -> Any:
        if isinstance(step, dict) and str(step.get("class")).strip() in names:
            return step | {"on_error": step.get("on_error") or "fail"}
        return step

    return config | {"middleware": [required(step) for step in steps]}
