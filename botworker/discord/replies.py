"""How workers hand Discord a reply, and whether it is taking any."""

import hashlib
from typing import Any

from sqlalchemy import Connection, text

from botworker.discord.splitting import split_message

_ENQUEUE = text("""
    INSERT INTO botworker.outbox (turn_id, bot_id, channel_id, part, content, nonce)
    VALUES (:turn_id, :bot_id, :channel_id, :part, :content, :nonce)
""")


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
            (SELECT count(*) FROM botworker.outbox
             WHERE bot_id = :bot_id AND parked_at IS NULL) AS unsent
        FROM botworker.discord_applications WHERE bot_id = :bot_id
    """)
    return db.execute(query, {"bot_id": bot_id}).first()


def is_flowing(db: Connection, bot_id: int, channel_id: str) -> bool:
    """Whether a post to the channel would go out now."""
    query = text("""
        SELECT lease_until > now() AND NOT EXISTS (
            SELECT FROM botworker.outbox
            WHERE bot_id = :bot_id AND channel_id = :channel_id AND parked_at IS NULL
                AND failures > 0)
        FROM botworker.discord_applications WHERE bot_id = :bot_id
    """)
    return bool(db.scalar(query, {"bot_id": bot_id, "channel_id": channel_id}))
