"""Writing what arrives from Discord to Postgres, in order, and holding it through an outage."""

import asyncio
from dataclasses import dataclass
from typing import Any

import structlog
from sqlalchemy import text

from botworker import database
from botworker.activities.activity import Event
from botworker.activities.discord_chat import DiscordChat
from botworker.text import storable

log = structlog.get_logger()

MAX_HELD = 10_000

_MESSAGE = text("""
    INSERT INTO botworker.discord_messages
        (bot_id, key, person, text, interaction_token, awaits_answer)
    VALUES (:bot_id, :id, 'discord:' || :user_id, :text, :token, :awaits_answer)
    ON CONFLICT DO NOTHING
""")
_CHATTER = text("""
    INSERT INTO botworker.discord_chatter (bot_id, channel_id, key, person, username, text)
    VALUES (:bot_id, :channel_id, :id, 'discord:' || :user_id, :username, :text)
    ON CONFLICT DO NOTHING
""")


@dataclass(frozen=True)
class Arrival:
    payload: dict[str, Any]
    text: str
    token: str | None = None
    is_chatter: bool = False
    """Kept for a digest, and not addressed to the bot."""


class Inbound:
    def __init__(self) -> None:
        self.queue: asyncio.Queue[Arrival] = asyncio.Queue(MAX_HELD)

    def add(self, arrival: Arrival) -> None:
        try:
            self.queue.put_nowait(arrival)
        except asyncio.QueueFull:
            log.error("event_dropped", message=arrival.payload["id"], held=MAX_HELD)

    async def write_forever(self) -> None:
        while True:
            arrival = await self.queue.get()
            while not await asyncio.to_thread(_stored, arrival):
                await asyncio.sleep(1)
            self.queue.task_done()


def _stored(arrival: Arrival) -> bool:
    """False while Postgres is away. Repeating it is harmless."""
    values = arrival.payload | {"text": storable(arrival.text), "token": arrival.token}
    values["awaits_answer"] = arrival.token is not None
    try:
        with database.transaction() as db:
            is_new = db.execute(_CHATTER if arrival.is_chatter else _MESSAGE, values).rowcount
            if is_new and not arrival.is_chatter:
                DiscordChat.submit(db, Event(arrival.payload["id"], arrival.payload, ""))
    except database.ERRORS as error:
        if database.is_unavailable(error):
            log.warning("postgres_unavailable", cause=database.cause_of(error))
            return False
        log.error("event_dropped", message=values["id"], cause=database.cause_of(error))
    return True
