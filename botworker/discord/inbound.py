"""Writing what arrives from Discord to Postgres, in order, and holding it through an outage."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any

import structlog
from sqlalchemy import Connection, text

from botworker import database
from botworker.activities.activity import Event
from botworker.activities.discord_chat import DiscordChat, address_of
from botworker.text import storable

log = structlog.get_logger()

MAX_HELD = 10_000
DEFERRAL_SECONDS = 3

_MESSAGE = text("""
    INSERT INTO botworker.discord_messages
        (bot_id, key, person, text, interaction_token, awaits_answer)
    VALUES (:bot_id, :id, :person, :text, :token, CAST(:token AS text) IS NOT NULL)
    ON CONFLICT DO NOTHING
""")
_CHATTER = text("""
    INSERT INTO botworker.discord_chatter (bot_id, channel_id, key, person, username, text)
    VALUES (:bot_id, :channel_id, :id, :person, :username, :text)
    ON CONFLICT DO NOTHING
""")
_THESE = "WHERE bot_id = :bot_id AND key = ANY(:keys)"
_EDIT_CHATTER = text(f"UPDATE botworker.discord_chatter SET text = :text {_THESE}")
_DROP_CHATTER = text(f"DELETE FROM botworker.discord_chatter {_THESE}")

Write = Callable[[Connection], object]


class Inbound:
    def __init__(self) -> None:
        self.queue: asyncio.Queue[tuple[Write, asyncio.Task[None] | None]] = asyncio.Queue(MAX_HELD)

    def add_message(
        self,
        payload: dict[str, Any],
        words: str,
        token: str | None = None,
        after: asyncio.Task[None] | None = None,
    ) -> None:
        """A command takes its place in line at once, but is written only `after` its deferral."""

        def write(db: Connection) -> None:
            if db.execute(_MESSAGE, _row(payload, words) | {"token": token}).rowcount:
                DiscordChat.submit(db, Event(payload["id"], payload, ""))

        self._add(write, after)

    def add_chatter(self, payload: dict[str, Any], words: str) -> None:
        """What is kept for a digest."""
        self._add(lambda db: db.execute(_CHATTER, _row(payload, words)))

    def change_chatter(self, bot_id: int, message_ids: Iterable[int], words: str) -> None:
        """With no words, the messages are dropped."""
        values = {"bot_id": bot_id, "keys": list(map(str, message_ids)), "text": storable(words)}
        self._add(lambda db: db.execute(_EDIT_CHATTER if words else _DROP_CHATTER, values))

    async def write_forever(self) -> None:
        while True:
            write, after = await self.queue.get()
            if after:
                await asyncio.wait([after], timeout=DEFERRAL_SECONDS)
            while not await asyncio.to_thread(_committed, write):
                await asyncio.sleep(1)
            self.queue.task_done()

    def _add(self, write: Write, after: asyncio.Task[None] | None = None) -> None:
        try:
            self.queue.put_nowait((write, after))
        except asyncio.QueueFull:
            log.error("event_dropped", cause=f"{MAX_HELD} events are waiting for Postgres")


def _row(payload: dict[str, Any], words: str) -> dict[str, Any]:
    return payload | {"text": storable(words), "person": address_of(payload).person}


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
