"""What an activity can tell an operator about itself, in `botworker doctor` and the editor."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Connection

from botworker.core.bot import Bot
from botworker.core.registry import installed_activities


class Checkup:
    """An activity that has something to report inherits from this too."""

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        """What limits where this bot speaks."""
        return iter(())

    def trouble(self, db: Connection, bot_id: int) -> str | None:
        """Why the activity cannot work at all just now."""
        return None

    def facts(self, db: Connection, bot_id: int) -> dict[str, str]:
        """What an operator should see beside the bot, such as a link."""
        return {}


def checkup_of(kind: str) -> Checkup:
    activity = installed_activities().get(kind)
    return activity if isinstance(activity, Checkup) else Checkup()
