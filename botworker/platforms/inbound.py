"""What members wrote on a platform: how the gateway stores it, and how workers read it.

An event is a JSON object with `id`, `user_id`, `username`, `channel_id` and `is_dm`, and whatever
else its platform needs to answer. A thread inside a channel names that as `parent_id`. A use of
the platform's own command has `command`, with `action`, `mode` and `private`. A channel that has
moved keeps its first id, and has the present one as `current_id`. The text is stored
apart from the event, so that it neither shows with the turn nor stays as long.

Where the platform has them, a message also has `link`, `reply_to`, `reply_to_link`,
`replies_to_bot`, `thread` and `is_room_moderator`. `is_public` says that any member can read its
channel, and `is_private_thread` that not all of the channel's readers can. One for `overhear` has
the other fields of a `ChatEvent` too, and `title_by` with its title.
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
from botworker.core.event import Event, Kind
from botworker.core.registry import installed_activities
from botworker.core.text import storable
from botworker.core.turn import Turn
from botworker.platforms.config import Account, event_of
from botworker.platforms.hearing import orders, store
from botworker.platforms.hearing.admission import is_past, reason_not_to_hear, without_person
from botworker.platforms.places.acceptance import refusal
from botworker.staff import commands
from config.settings import settings

log = structlog.get_logger()

MAX_HELD = 10_000
MAX_WAIT_SECONDS = 3
MAX_BATCH = 200
NOTE_PARENTS_SECONDS = 24 * 3600
"""This often a connection notes its channels again. Housekeeping forgets those that nobody does."""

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
    ON CONFLICT (place) DO UPDATE SET parent = excluded.parent, seen_at = now()
    WHERE old.parent <> excluded.parent OR old.seen_at < now() - interval '12 hours'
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
        self._batch: list[store.Noticed] | None = None
        """That of the last entry in the queue, while more can be added to it."""
        self.dropped = 0
        """How many events have found the queue full."""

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
        is_addressed: bool = True,
    ) -> None:
        """A message for the bot. It is in line at once, but is written only `after` a task.

        A platform that can deliver old messages says when each was sent. A message that does not
        address the bot, but `looks_like_command`, counts only if it is one of this bot's.
        """
        event, person = cleaned(event), f"{account.platform}:{event['user_id']}"

        def write(db: Connection) -> None:
            if is_past(db, person, sent_at):
                # Asking about the sender has left a trace of someone who may have been erased.
                if sent_at and was_erased_since(db, person, sent_at):
                    db.execute(_FORGET_MEMBER, {"bot_id": account.bot_id, "person": person})
                return
            order = "command" not in event and orders.in_message(
                db, account, event, words, is_addressed=is_addressed
            )
            if order and not reason_not_to_hear(
                db, account.platform, account.bot_id, account.config, event
            ):
                store_message(db, account, event | {"order": order}, words, quote=quote)
            elif is_addressed:
                store_message(db, account, event, words, reply_token=reply_token, quote=quote)

        self.add(write, after)

    def overhear(
        self, account: Account, event: dict[str, Any], words: str, sent_at: datetime | None = None
    ) -> None:
        """Any message in a channel. It is kept only for an activity, a digest, or as context."""
        if words.strip() or event.get("files"):
            self.notice(account, Kind.MESSAGE, event, words, sent_at)
        config, channel = account.config, event["channel_id"]
        if event["is_dm"] or not (words.strip() and account.keeps_talk_in(channel)):
            return
        row = _row(account, event, words)
        # A digest covers everyone who is not blocked, whoever the bot answers.
        where = without_person(event) if channel in account.digest_channels else event

        def write(db: Connection) -> None:
            is_refused = refusal(db, account.platform, account.bot_id, where)
            if not (is_refused or is_past(db, row["person"], sent_at)):
                db.execute(_ADD_TO_CHANNEL, row)

        if not config.reason_to_block(event):
            self.add(write)

    def notice(
        self,
        account: Account,
        kind: Kind,
        event: Mapping[str, Any],
        words: str = "",
        sent_at: datetime | None = None,
    ) -> None:
        """Pass on what an activity wants, and keep its messages up to date."""
        is_needed = account.wants(event, kind) or account.keeps_for(event)
        if not is_needed or account.config.reason_to_block(event):
            return
        more = {"kind": kind} | ({"addresses_bot": True} if looks_like_command(words) else {})
        one = store.Noticed(account, cleaned({**event, **more}), storable(words), sent_at)
        if self._batch is None or len(self._batch) >= MAX_BATCH:
            batch: list[store.Noticed] = []
            self.add(lambda db: store.write(db, batch))
            self._batch = batch
        self._batch.append(one)

    def note_member(self, account: Account, user_id: str, is_in: Mapping[str, bool]) -> None:
        """Which of these places the user is in, by their ids."""
        self.add(self.membership(account, user_id, is_in))

    def membership(self, account: Account, user_id: str, is_in: Mapping[str, bool]) -> Write:
        person = {"bot_id": account.bot_id, "person": f"{account.platform}:{user_id}"}

        def write(db: Connection) -> None:
            for id, is_member in is_in.items():
                values = person | {"place": f"{account.platform}:{id}"}
                db.execute(_ADD_MEMBER if is_member else _DROP_MEMBER, values)

        return write

    def note_parents(self, account: Account, parents: Mapping[str, str]) -> None:
        """For each channel's id, that of the place whose acceptance covers it."""
        values = {"platform": account.platform, "parents": json.dumps(parents)}
        self.add(lambda db: db.execute(_ADD_PARENTS, values))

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
            self.add(lambda db: db.execute(statement, values))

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

    async def committed(self) -> None:
        """Returns once every event so far is committed, for a platform that needs no position."""
        await self._await(lambda db: None)

    async def _await(self, write: Write) -> None:
        done = asyncio.Event()
        await self.queue.put((write, None, done))
        self._batch = None
        await done.wait()

    async def write_forever(self) -> None:
        while True:
            write, after, done = await self.queue.get()
            if self.queue.empty():
                self._batch = None
            if after:
                await asyncio.wait([after], timeout=MAX_WAIT_SECONDS)
            while not await asyncio.to_thread(_committed, write):
                await asyncio.sleep(1)
            self.queue.task_done()
            if done:
                done.set()

    def add(self, write: Write, after: asyncio.Task[None] | None = None) -> None:
        self._batch = None
        try:
            self.queue.put_nowait((write, after, None))
        except asyncio.QueueFull:
            self.dropped += 1
            log.error("event_dropped", cause=f"{MAX_HELD} events are waiting for Postgres")


def looks_like_command(words: str) -> bool:
    return commands.parse(words) is not None


def store_message(
    db: Connection,
    account: Account,
    event: dict[str, Any],
    words: str,
    *,
    reply_token: str | None = None,
    quote: Quote | None = None,
) -> None:
    """Make a turn of it, unless it has been stored before."""
    row = _row(account, event, words)
    row["reply_token"] = reply_token
    row["awaits_answer"] = "command" in event
    is_quotable = quote and quote.user_id not in account.config.blocked_user_ids
    row["quote"] = json.dumps(cleaned(quote)) if is_quotable else None
    if db.execute(_ADD_MESSAGE, row).rowcount:
        chat = installed_activities()[f"{account.platform}_chat"]
        chat.submit(db, Event(event["id"], event | {"bot_id": account.bot_id}, ""))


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


def cleaned(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: cleaned(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [cleaned(item) for item in value]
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
    if turn.event.get("files"):  # A reference may hold the key to its file.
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
