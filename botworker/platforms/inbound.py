"""What members wrote on a platform: how the gateway stores it, and how workers read it.

An event is a JSON object with `id`, `user_id`, `username`, `channel_id` and `is_dm`, and whatever
else its platform needs to answer. A thread inside a channel names that as `parent_id`. A use of
the platform's own command has `command`, with `action`, `mode` and `private`. A channel that has
moved keeps its first id, and has the present one as `current_id`. The text is stored
apart from the event, so that it neither shows with the turn nor stays as long.
"""

import asyncio
import json
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import structlog
from sqlalchemy import Connection, text

from botworker import database, turns
from botworker.accounts.erasures import was_erased_since
from botworker.core.chat import ChatMessage
from botworker.core.event import Event
from botworker.core.registry import installed_activities
from botworker.core.text import storable
from botworker.core.turn import Turn
from botworker.platforms.config import Account, event_of
from botworker.platforms.places.acceptance import refusal
from config.settings import settings

log = structlog.get_logger()

MAX_HELD = 10_000
MAX_WAIT_SECONDS = 3

_ADD_MESSAGE = text("""
    INSERT INTO botworker.inbound_messages
        (platform, bot_id, key, person, text, reply_token, awaits_answer, quote)
    VALUES (:platform, :bot_id, :id, :person, :text, :reply_token, :awaits_answer,
        CAST(:quote AS jsonb))
    ON CONFLICT DO NOTHING
""")
_ADD_TO_CHANNEL = text("""
    INSERT INTO botworker.channel_messages
        (platform, bot_id, channel_id, key, person, username, text)
    VALUES (:platform, :bot_id, :channel_id, :id, :person, :username, :text)
    ON CONFLICT DO NOTHING
""")
_THESE = """WHERE platform = :platform AND bot_id = :bot_id AND key = ANY(:keys)
    AND person = coalesce(:by, person)"""
_EDIT_IN_CHANNEL = text(f"UPDATE botworker.channel_messages SET text = :text {_THESE}")
_DROP_FROM_CHANNEL = text(f"DELETE FROM botworker.channel_messages {_THESE}")
_THIS_MESSAGE = "WHERE platform = :platform AND bot_id = :bot_id AND key = :key"
_READ = database.Statement(f"SELECT text, quote FROM botworker.inbound_messages {_THIS_MESSAGE}")
_DROP_TEXT = database.Statement(
    f"UPDATE botworker.inbound_messages SET text = '', quote = NULL {_THIS_MESSAGE}"
)
_SAID_SINCE = text("""
    SELECT id, substr(person, length(platform) + 2), username, left(text, :chars)
    FROM botworker.channel_messages
    WHERE platform = :platform AND bot_id = :bot_id AND channel_id = :channel_id AND id > :since
    ORDER BY id DESC LIMIT :limit
""")

_RESTORED_SINCE = database.Statement(
    "SELECT true FROM botworker.installation WHERE restored_at >= :moment"
)
_ADD_MEMBER = text("""
    INSERT INTO botworker.place_members (bot_id, person, place) VALUES (:bot_id, :person, :place)
    ON CONFLICT DO NOTHING
""")
_DROP_MEMBER = text("""
    DELETE FROM botworker.place_members WHERE (bot_id, person, place) = (:bot_id, :person, :place)
""")
_FORGET_MEMBER = text("""
    DELETE FROM botworker.place_members WHERE bot_id = :bot_id AND person = :person AND NOT EXISTS (
        SELECT FROM botworker.turns WHERE sender = :person)
""")
_ADD_PARENTS = text("""
    INSERT INTO botworker.place_parents AS old
    SELECT :platform || ':' || key, :platform || ':' || value
    FROM json_each_text(CAST(:parents AS json)) ORDER BY key
    ON CONFLICT (place) DO UPDATE SET parent = excluded.parent WHERE old.parent <> excluded.parent
""")

_OURS = "WHERE platform = :platform AND bot_id = :bot_id"
_POSITION = text(f"SELECT position FROM botworker.connections {_OURS}")
_CHECKPOINT = text(f"UPDATE botworker.connections SET position = CAST(:position AS jsonb) {_OURS}")

Write = Callable[[Connection], object]
_Entry = tuple[Write, asyncio.Task[None] | None, asyncio.Event | None]


class Quote(NamedTuple):
    """The message that another replies to, or forwards."""

    user_id: str
    username: str
    text: str


class Inbound:
    """Writes to Postgres in order of arrival, and holds events through an outage."""

    def __init__(self) -> None:
        self.queue: asyncio.Queue[_Entry] = asyncio.Queue(MAX_HELD)

    def add_message(
        self,
        account: Account,
        event: dict[str, Any],
        words: str,
        reply_token: str | None = None,
        after: asyncio.Task[None] | None = None,
        quote: Quote | None = None,
        *,
        sent_at: datetime | None = None,
    ) -> None:
        """A message for the bot. It is in line at once, but is written only `after` a task.

        A platform that can deliver old messages says when each was sent.
        """
        row = _row(account, event, words)
        row["reply_token"] = reply_token
        row["awaits_answer"] = "command" in event
        is_quotable = quote and quote.user_id not in account.config.blocked_user_ids
        row["quote"] = json.dumps(_storable(quote)) if is_quotable else None
        payload = _storable(event) | {"bot_id": account.bot_id}

        def write(db: Connection) -> None:
            if _is_past(db, row["person"], sent_at):
                # Asking about the sender has left a trace of someone who may have been erased.
                if sent_at and was_erased_since(db, row["person"], sent_at):
                    db.execute(_FORGET_MEMBER, row)
            elif db.execute(_ADD_MESSAGE, row).rowcount:
                chat = installed_activities()[f"{account.platform}_chat"]
                chat.submit(db, Event(event["id"], payload, ""))

        self._add(write, after)

    def overhear(
        self, account: Account, event: dict[str, Any], words: str, sent_at: datetime | None = None
    ) -> None:
        """Any message in a channel. It is kept only for a digest, or as context."""
        config, channel = account.config.as_for(event), event["channel_id"]
        if event["is_dm"] or not (words.strip() and account.keeps_talk_in(channel)):
            return
        row = _row(account, event, words)
        is_digested = channel in account.digest_channels

        def write(db: Connection) -> None:
            # A digest covers everyone who is not blocked, whoever the bot answers.
            where = (
                {key: event[key] for key in event.keys() - {"user_id"}} if is_digested else event
            )
            is_refused = refusal(db, account.platform, account.bot_id, where)
            if not (is_refused or _is_past(db, row["person"], sent_at)):
                db.execute(_ADD_TO_CHANNEL, row)

        if event["user_id"] not in config.blocked_user_ids:
            self._add(write)

    def note_member(self, account: Account, user_id: str, is_in: Mapping[str, bool]) -> None:
        """Which of these places the user is in, by their ids."""
        person = {"bot_id": account.bot_id, "person": f"{account.platform}:{user_id}"}

        def write(db: Connection) -> None:
            for id, is_member in is_in.items():
                values = person | {"place": f"{account.platform}:{id}"}
                db.execute(_ADD_MEMBER if is_member else _DROP_MEMBER, values)

        self._add(write)

    def note_parents(self, account: Account, parents: Mapping[str, str]) -> None:
        """For each channel's id, that of the place whose acceptance covers it."""
        values = {"platform": account.platform, "parents": json.dumps(parents)}
        self._add(lambda db: db.execute(_ADD_PARENTS, values))

    def change(
        self,
        account: Account,
        channel_id: str,
        ids: Iterable[str],
        words: str,
        by: str | None = None,
    ) -> None:
        """An edit, or with no words a deletion. A digest must not repeat what was taken back.

        `by` is for a platform that does not itself check that the editor is the author.
        """
        if account.keeps_talk_in(channel_id):
            values = {"platform": account.platform, "bot_id": account.bot_id, "keys": list(ids)}
            values |= {"text": storable(words), "by": by and f"{account.platform}:{by}"}
            statement = _EDIT_IN_CHANNEL if words.strip() else _DROP_FROM_CHANNEL
            self._add(lambda db: db.execute(statement, values))

    async def position(self, account: Account, account_id: str) -> Any:
        """What `checkpoint` last stored for that account. None before its first connection."""
        found: list[Any] = []
        await self._await(lambda db: found.append(db.scalar(_POSITION, _place(account))))
        return (found[-1] or {}).get(account_id)

    async def checkpoint(self, account: Account, account_id: str, position: Any) -> None:
        """Returns once every event so far is committed, and the position after them.

        Only then may the platform be told that they have arrived.
        """
        values = _place(account) | {"position": json.dumps({account_id: position})}
        await self._await(lambda db: db.execute(_CHECKPOINT, values))

    async def _await(self, write: Write) -> None:
        done = asyncio.Event()
        await self.queue.put((write, None, done))
        await done.wait()

    async def write_forever(self) -> None:
        while True:
            write, after, done = await self.queue.get()
            if after:
                await asyncio.wait([after], timeout=MAX_WAIT_SECONDS)
            while not await asyncio.to_thread(_committed, write):
                await asyncio.sleep(1)
            self.queue.task_done()
            if done:
                done.set()

    def _add(self, write: Write, after: asyncio.Task[None] | None = None) -> None:
        try:
            self.queue.put_nowait((write, after, None))
        except asyncio.QueueFull:
            log.error("event_dropped", cause=f"{MAX_HELD} events are waiting for Postgres")


def _is_past(db: Connection, person: str, sent_at: datetime | None) -> bool:
    """Whether a message is older than its sender's erasure, or than the last restore.

    A restored database does not know which of those were answered after its backup was taken.
    """
    return sent_at is not None and (
        bool(_RESTORED_SINCE.first(db, {"moment": sent_at}))
        or was_erased_since(db, person, sent_at)
    )


def _row(account: Account, event: dict[str, Any], words: str) -> dict[str, Any]:
    return event | {
        "platform": account.platform,
        "bot_id": account.bot_id,
        "person": str(event_of(account.platform, event).person),
        "username": storable(event["username"]),
        "text": storable(words),
    }


def _place(account: Account) -> dict[str, Any]:
    return {"platform": account.platform, "bot_id": account.bot_id}


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _storable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(item) for item in value]
    return storable(value) if isinstance(value, str) else value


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


def message_of(db: Connection, platform: str, turn: Turn) -> Any:
    """Its `text` and its `quote`, or None if it is no longer kept."""
    return _READ.first(db, _key(platform, turn))


def drop_text(db: Connection, platform: str, turn: Turn) -> None:
    _DROP_TEXT.all(db, _key(platform, turn))
    if "files" in turn.event:  # A reference may hold the key to its file.
        turns.drop_from_event(db, turn.id, "files")


def mark_answered(db: Connection, platform: str, turn: Turn) -> bool:
    """False if the command has had an answer before."""
    update = f"UPDATE botworker.inbound_messages SET awaits_answer = false {_THIS_MESSAGE}"
    return bool(db.execute(text(f"{update} AND awaits_answer"), _key(platform, turn)).rowcount)


def said_since(
    db: Connection, platform: str, bot_id: int, channel_id: str, since: int, limit: int
) -> list[ChatMessage]:
    place = {"platform": platform, "bot_id": bot_id, "channel_id": channel_id}
    bounds = {"since": since, "limit": limit, "chars": settings().max_message_chars}
    return [ChatMessage(*row) for row in db.execute(_SAID_SINCE, place | bounds)]


def _key(platform: str, turn: Turn) -> dict[str, Any]:
    return {"platform": platform, "bot_id": turn.event["bot_id"], "key": turn.event["id"]}
