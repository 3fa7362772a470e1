"""The reminders that have yet to be posted, for the pages that show and cancel them."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker.core.errors import NotFound
from botworker.core.language import tr

_WHOSE = "NOT has_fired AND person = coalesce(:person, person)"
_LIST = text(f"""
    SELECT r.id, u.username AS bot, person, r.username, place = person AS is_private, text, due_at,
        NOT (b.is_active AND coalesce(a.is_enabled, false)) AS is_bot_off
    FROM botworker.reminders r JOIN ai_bots b ON b.id = r.bot_id JOIN users u ON u.id = b.user_id
    LEFT JOIN ai_bot_activities a ON a.bot_id = b.id AND a.activity_type = r.activity
    WHERE {_WHOSE}
        AND strpos(lower(concat_ws(' ', r.username, person, '@' || u.username)), lower(:about)) > 0
    ORDER BY due_at, r.id LIMIT :limit
""")
_CANCEL = text(f"DELETE FROM botworker.reminders WHERE id = :id AND {_WHOSE}")


class Reminder(BaseModel):
    id: int
    bot: str
    person: str
    username: str | None
    is_private: bool
    text: str
    due_at: datetime
    is_bot_off: bool = Field(description="It is posted only once the bot is on again.")


def list_reminders(
    db: Connection, *, person: str | None = None, about: str = "", limit: int | None = None
) -> list[Reminder]:
    """The next one first. `about` is a part of the member's or the bot's name."""
    rows = db.execute(_LIST, {"person": person, "about": about, "limit": limit})
    return [Reminder(**row) for row in rows.mappings()]


def cancel_reminder(db: Connection, id: int, *, person: str | None = None) -> None:
    if not db.execute(_CANCEL, {"id": id, "person": person}).rowcount:
        raise NotFound(tr("That reminder has already been posted or cancelled."))
