"""What people wrote on Discord, as workers read it."""

from typing import Any

from sqlalchemy import Connection, text

from botworker.transports.chat import Line
from botworker.turns.turn import Turn

_THIS_MESSAGE = "bot_id = :bot_id AND key = :key"


def message_text(db: Connection, turn: Turn) -> str | None:
    query = text(f"SELECT text FROM botworker.discord_messages WHERE {_THIS_MESSAGE}")
    found: str | None = db.scalar(query, _message_key(turn))
    return found


def drop_message_text(db: Connection, turn: Turn) -> None:
    update = text(f"UPDATE botworker.discord_messages SET text = '' WHERE {_THIS_MESSAGE}")
    db.execute(update, _message_key(turn))


def mark_answered(db: Connection, turn: Turn) -> None:
    update = f"UPDATE botworker.discord_messages SET awaits_answer = false WHERE {_THIS_MESSAGE}"
    db.execute(text(update), _message_key(turn))


def said_since(
    db: Connection, bot_id: int, channel_id: str, since: int, limit: int, chars: int
) -> list[Line]:
    """What people have written in a channel that has a digest. Newest first."""
    query = text("""
        SELECT id, CAST(split_part(person, ':', 2) AS numeric), username, left(text, :chars)
        FROM botworker.discord_chatter
        WHERE bot_id = :bot_id AND channel_id = :channel_id AND id > :since
        ORDER BY id DESC LIMIT :limit
    """)
    values = {"bot_id": bot_id, "channel_id": channel_id, "since": since}
    return [Line(*row) for row in db.execute(query, values | {"limit": limit, "chars": chars})]


def _message_key(turn: Turn) -> dict[str, Any]:
    return {"bot_id": turn.bot.id, "key": turn.event["id"]}
