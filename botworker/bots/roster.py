"""The bot list that the listener routes by."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import structlog
from sqlalchemy import Connection, text

from botworker import database
from botworker.core.mentions import Names

log = structlog.get_logger()

_BOTS = text("""
    SELECT b.id, b.user_id, u.username, b.name,
        (SELECT coalesce(jsonb_object_agg(activity_type, config_json), '{}')
         FROM ai_bot_activities WHERE bot_id = b.id) AS activities,
        ARRAY(SELECT CAST(activity_type AS text) FROM ai_bot_activities
              WHERE bot_id = b.id AND is_enabled AND b.is_active) AS switched_on
    FROM ai_bots b JOIN users u ON u.id = b.user_id
    ORDER BY b.id
""")
# A mention of such a name is the member's.
_NAMED_LIKE_MEMBERS = text("""
    SELECT b.id FROM ai_bots b JOIN users u ON lower(u.username) = lower(b.name)
    WHERE u.id <> b.user_id AND NOT u.is_system
""")


@dataclass(frozen=True)
class Listing:
    id: int
    user_id: int
    username: str
    name: str
    activities: Mapping[str, Any]
    switched_on: Sequence[str] = ()
    """The types of its enabled activities. An inactive bot has none."""


class Roster:
    """Every bot, inactive ones too, so that a message to one gets a turn that says why."""

    def __init__(self) -> None:
        self._version: int | None = None
        self.by_id: dict[int, Listing] = {}
        self.by_user_id: dict[int, Listing] = {}
        self.names: Names[Listing] = Names([])

    def update(self, db: Connection, version: int) -> None:
        """Reload if the bots have changed. Triggers raise the version with each change."""
        if version == self._version:
            return
        bots = [Listing(*row) for row in db.execute(_BOTS)]
        self.by_id = {bot.id: bot for bot in bots}
        self.by_user_id = {bot.user_id: bot for bot in bots}
        taken = set(db.scalars(_NAMED_LIKE_MEMBERS))
        shown = [(bot.name, bot) for bot in bots if bot.id not in taken]
        self.names = Names([*((bot.username, bot) for bot in bots), *shown])
        self._version = version
        log.debug("roster_loaded", bots=len(bots))


def refresh_rosters() -> None:
    """Make every listener reload, which catches changes made with triggers switched off."""
    with database.connect() as db:
        db.execute(text("UPDATE botworker.installation SET roster_version = roster_version + 1"))
