"""What members wrote on a platform: how the gateway stores it, and how workers read it.

An event is a JSON object with `id`, `user_id`, `username`, `channel_id` and `is_dm`, and whatever
else its platform needs to answer. A thread inside a channel names that as `parent_id`. A use of
the platform's own command has `command`, with `action`, `mode` and `private`. The text is stored
apart from the event, so that it neither shows with the turn nor stays as long.
"""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

import structlog
from sqlalchemy import Connection, text

from botworker import database
from botworker.activities import installed_activities
from botworker.activities.activity import Event
from botworker.core.chat import ChatMessage
from botworker.core.text import storable
from botworker.core.turn import Turn
from botworker.platforms.config import Account, address_of
from config.settings import settings

log = structlog.get_logger()

MAX_HELD = 10_000
MAX_WAIT_SECONDS = 3

_ADD_MESSAGE = text("""
    INSERT INTO botworker.inbound_messages
        (platform, bot_id, key, person, text, reply_token, awaits_answer)
    VALUES (:platform, :bot_id, :id, :person, :text, :reply_token, :awaits_answer)
    ON CONFLICT DO NOTHING
""")
_ADD_TO_CHANNEL = text("""
    INSERT INTO botworker.channel_messages
        (platform, bot_id, channel_id, key, person, username, text)
    VALUES (:platform, :bot_id, :channel_id, :id, :person, :username, :text)
    ON CONFLICT DO NOTHING
""")
_THESE = "WHERE platform = :platform AND bot_id = :bot_id AND key = ANY(:keys)"
_EDIT_IN_CHANNEL = text(f"UPDATE botworker.channel_messages SET text = :text {_THESE}")
_DROP_FROM_CHANNEL = text(f"DELETE FROM botworker.channel_messages {_THESE}")
_THIS_MESSAGE = "WHERE platform = :platform AND bot_id = :bot_id AND key = :key"
_SAID_SINCE = text("""
    SELECT id, substr(person, length(platform) + 2), username, left(text, :chars)
    FROM botworker.channel_messages
    WHERE platform = :platform AND bot_id = :bot_id AND channel_id = :channel_id AND id > :since
    ORDER BY id DESC LIMIT :limit
""")

Write = Callable[[Connection], object]


class Inbound:
    """Writes to Postgres in order of arrival, and holds events through an outage."""

    def __init__(self) -> None:
        self.queue: asyncio.Queue[tuple[Write, asyncio.Task[None] | None]] = asyncio.Queue(MAX_HELD)

    def add_message(
        self,
        account: Account,
        event: dict[str, Any],
        words: str,
        reply_token: str | None = None,
        after: asyncio.Task[None] | None = None,
    ) -> None:
        """A message for the bot. It is in line at once, but is written only `after` a task."""
        row = _row(account, event, words) | {"reply_token": reply_token}
        row["awaits_answer"] = "command" in event
        payload = event | {"bot_id": account.bot_id, "username": row["username"]}

        def write(db: Connection) -> None:
            if db.execute(_ADD_MESSAGE, row).rowcount:
                chat = installed_activities()[f"{account.platform}_chat"]
                chat.submit(db, Event(event["id"], payload, ""))

        self._add(write, after)

    def overhear(self, account: Account, event: dict[str, Any], words: str) -> None:
        """Any message in a channel. It is kept only if the channel has a digest."""
        is_blocked = event["user_id"] in account.config.blocked_user_ids
        if event["channel_id"] in account.digest_channels and words.strip() and not is_blocked:
            self._add(lambda db: db.execute(_ADD_TO_CHANNEL, _row(account, event, words)))

    def change(self, account: Account, channel_id: str, ids: Iterable[str], words: str) -> None:
        """An edit, or with no words a deletion. A digest must not repeat what was taken back."""
        if channel_id in account.digest_channels:
            values = {"platform": account.platform, "bot_id": account.bot_id, "keys": list(ids)}
            values["text"] = storable(words)
            statement = _EDIT_IN_CHANNEL if words.strip() else _DROP_FROM_CHANNEL
            self._add(lambda db: db.execute(statement, values))

    async def write_forever(self) -> None:
        while True:
            write, after = await self.queue.get()
            if after:
                await asyncio.wait([after], timeout=MAX_WAIT_SECONDS)
            while not await asyncio.to_thread(_committed, write):
                await asyncio.sleep(1)
            self.queue.task_done()

    def _add(self, write: Write, after: asyncio.Task[None] | None = None) -> None:
        try:
            self.queue.put_nowait((write, after))
        except asyncio.QueueFull:
            log.error("event_dropped", cause=f"{MAX_HELD} events are waiting for Postgres")


def _row(account: Account, event: dict[str, Any], words: str) -> dict[str, Any]:
    return event | {
        "platform": account.platform,
        "bot_id": account.bot_id,
        "person": address_of(account.platform, event).person,
        "username": storable(event["username"]),
        "text": storable(words),
    }


def _committed(write: Write) -> bool:
    """False while Postgres is away. Repeating a write is harmless."""
    try:
        with database.transaction() as db:
            write(db)
    except database.ERRORS as error:
        if database.may_pass(error):
            log.warning("postgres_unavailable", cause=database.cause_of(error))
            return False
        log.error("event_dropped", cause=database.cause_of(error))
    return True


def text_of(db: Connection, platform: str, turn: Turn) -> str | None:
    query = text(f"SELECT text FROM botworker.inbound_messages {_THIS_MESSAGE}")
    found: str | None = db.scalar(query, _key(platform, turn))
    return found


def drop_text(db: Connection, platform: str, turn: Turn) -> None:
    update = text(f"UPDATE botworker.inbound_messages SET text = '' {_THIS_MESSAGE}")
    db.execute(update, _key(platform, turn))
    if "files" in turn.event:  # A reference may hold the key to its file.
        forget = text("UPDATE botworker.turns SET event = event - 'files' WHERE id = :id")
        db.execute(forget, {"id": turn.id})


def mark_answered(db: Connection, platform: str, turn: Turn) -> None:
    update = text(f"UPDATE botworker.inbound_messages SET awaits_answer = false {_THIS_MESSAGE}")
    db.execute(update, _key(platform, turn))


def said_since(
    db: Connection, platform: str, bot_id: int, channel_id: str, since: int, limit: int
) -> list[ChatMessage]:
    place = {"platform": platform, "bot_id": bot_id, "channel_id": channel_id}
    bounds = {"since": since, "limit": limit, "chars": settings().max_message_chars}
    return [ChatMessage(*row) for row in db.execute(_SAID_SINCE, place | bounds)]


def _key(platform: str, turn: Turn) -> dict[str, Any]:
    return {"platform": platform, "bot_id": turn.event["bot_id"], "key": turn.event["id"]}
