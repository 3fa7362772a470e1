"""What workers read of Discord, and how they hand it a reply."""

import hashlib
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.discord.splitting import split_message
from botworker.transports.chat import Line
from botworker.turns.turn import Turn

# View Channels, Send Messages, Read Message History, and Send Messages in Threads.
PERMISSIONS = 1 << 10 | 1 << 11 | 1 << 16 | 1 << 38

_THIS_MESSAGE = "bot_id = :bot_id AND key = :key"
_ENQUEUE = text("""
    INSERT INTO botworker.outbox (turn_id, bot_id, channel_id, part, content, nonce)
    VALUES (:turn_id, :bot_id, :channel_id, :part, :content, :nonce)
""")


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


def waiting_messages(turn: Turn) -> Sequence[str]:
    """The newest messages whose turns stand behind this one."""
    query = text("""
        SELECT m.text FROM botworker.turns t
        JOIN botworker.discord_messages m ON m.bot_id = t.bot_id AND m.key = t.event ->> 'id'
        WHERE t.conversation = :conversation AND t.bot_id = :bot_id AND t.state = 'waiting'
        ORDER BY t.id DESC LIMIT 20
    """)
    with database.connect() as db:
        return db.scalars(query, {"conversation": turn.conversation, "bot_id": turn.bot.id}).all()


def said_since(
    db: Connection, bot_id: int, channel_id: str, since: int, limit: int, chars: int
) -> list[Line]:
    """What people have written in a channel that has a digest. Newest first."""
    query = text("""
        SELECT id, 0, username, left(text, :chars) FROM botworker.discord_chatter
        WHERE bot_id = :bot_id AND channel_id = :channel_id AND id > :since
        ORDER BY id DESC LIMIT :limit
    """)
    values = {"bot_id": bot_id, "channel_id": channel_id, "since": since}
    return [Line(*row) for row in db.execute(query, values | {"limit": limit, "chars": chars})]


def enqueue(db: Connection, turn_id: int, bot_id: int, channel_id: str, reply: str) -> None:
    """Put a reply into the outbox, in the transaction that ends its turn."""
    for part, content in enumerate(split_message(reply)):
        nonce = hashlib.sha256(f"{channel_id} {turn_id} {part} {content}".encode()).hexdigest()[:25]
        row = {"turn_id": turn_id, "bot_id": bot_id, "channel_id": channel_id}
        db.execute(_ENQUEUE, row | {"part": part, "content": content, "nonce": nonce})


def application_of(db: Connection, bot_id: int) -> Any:
    """What a gateway last reported for the bot, or None."""
    query = text("""
        SELECT application_id, problem, lease_until > now() AS is_served,
            (SELECT count(*) FROM botworker.outbox WHERE bot_id = :bot_id) AS unsent
        FROM botworker.discord_applications WHERE bot_id = :bot_id
    """)
    return db.execute(query, {"bot_id": bot_id}).first()


def invite_link(application_id: str) -> str:
    return (
        f"https://discord.com/oauth2/authorize?client_id={application_id}"
        f"&scope=bot+applications.commands&permissions={PERMISSIONS}"
    )


def _message_key(turn: Turn) -> dict[str, Any]:
    return {"bot_id": turn.bot.id, "key": turn.event["id"]}
