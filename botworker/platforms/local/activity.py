"""Answering DMs and room mentions in the chat tables."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, text

from botworker import database
from botworker.accounts import names
from botworker.activities.activity import Addressee, Event
from botworker.activities.chat import RETRYING_NOTICE, ChatActivity, ChatConfig
from botworker.bots.roster import Roster
from botworker.core.bot import Bot
from botworker.core.chat import LOCAL, Address, ChatMessage, Destination, Incoming, Thread
from botworker.core.errors import Invalid
from botworker.core.text import as_name
from botworker.core.turn import Ending, Mode, Outcome, Turn, Undeliverable
from botworker.platforms.local import chat

_SUBMIT_DRY_RUN = text(f"""
    INSERT INTO botworker.inbox (activity, key, payload, text, mode)
    VALUES ('local_chat', :key, CAST(:payload AS jsonb), :text, '{Mode.DRY_RUN}')
    RETURNING pg_notify('{database.CHANNEL}', '')
""")


class LocalChatConfig(ChatConfig):
    respond_in_rooms: bool = True
    allowed_room_ids: tuple[int, ...] = ()
    blocked_user_ids: tuple[int, ...] = ()

    def reason_to_ignore(self, event: Mapping[str, Any], address: Address) -> str | None:
        if (reason := super().reason_to_ignore(event, address)) or address.channel is None:
            return reason
        if not self.respond_in_rooms:
            return "respond_in_rooms is off"
        if self.allowed_room_ids and address.channel not in self.allowed_room_ids:
            return f"room {address.channel} is not in allowed_room_ids"
        return None


class LocalChat(ChatActivity):
    type = "local_chat"
    label = "Local chat"
    platform_name = LOCAL
    Config = LocalChatConfig

    def route(self, event: Event, roster: Roster) -> Iterator[Addressee]:
        address = self.address_of(event.payload)
        if address.channel is None:
            if bot := roster.by_user_id.get(event.payload["to_user_id"]):
                yield Addressee(bot.id, address.conversation, address.person)
            return
        for bot in {bot.id: bot for bot in roster.names.mentioned_in(event.text)}.values():
            # With threads, each member's turns in a room are a conversation of their own.
            own = self.has_threads(bot.activities.get(self.type))
            conversation = address.conversation if own else f"local:room:{address.channel}"
            yield Addressee(bot.id, conversation, address.person)

    def address_of(self, event: Mapping[str, Any]) -> Address:
        return Address(LOCAL, event["from_user_id"], event["room_id"])

    def fetch(self, db: Connection, turn: Turn, config: LocalChatConfig) -> Incoming | Ending:
        limit = 0 if config.memory == "thread" else max(turn.bot.context_messages, 0)
        message, history = chat.read_conversation(
            db, turn, _reply_place(turn), limit, config.blocked_user_ids
        )
        if turn.is_dry_run:  # Its message was never posted.
            unsent = turn.event["dry_run"]
            files = unsent.get("attachments", ())
            if "history" in unsent:
                ids = {"assistant": turn.bot.user_id, "user": -1}
                history = [
                    ChatMessage(0, ids[said["role"]], unsent["username"] or "user", said["content"])
                    for said in unsent["history"]
                ]
            return Incoming(unsent["body"], unsent["username"], history, attachments=files)
        if message is None:
            return Ending(Outcome.SKIPPED, "the message was deleted")
        if message.why_not:
            return Ending(Outcome.SKIPPED, message.why_not)
        if not (words := chat.words_of(message)):
            return Ending(Outcome.SKIPPED, "the message is blank")
        files = message.attachments
        return Incoming(words, message.username, history, message.is_filtered, attachments=files)

    def thread_of(self, db: Connection, turn: Turn, address: Address) -> Thread:
        if (given := turn.event.get("dry_run", {}).get("history")) is None:
            return super().thread_of(db, turn, address)
        return Thread(turn.bot, address, history=given)

    def is_from_admin(self, turn: Turn) -> bool:
        query = text("SELECT is_admin AND is_active FROM users WHERE id = :id")
        with database.connect() as db:
            return bool(db.scalar(query, {"id": turn.event["from_user_id"]}))

    def text_of(self, turn: Turn) -> str:
        query = text("SELECT left(body, 200000) FROM chat_messages WHERE id = :id")
        with database.connect() as db:
            return db.scalar(query, {"id": turn.event.get("message_id")}) or ""

    def ids_for_steps(self, turn: Turn) -> dict[str, Any]:
        return {key: turn.event[key] for key in ("from_user_id", "room_id", "to_user_id")}

    def place_of(self, turn: Turn) -> str:
        if turn.event["room_id"] is None:
            return "a direct message"
        query = text("SELECT name FROM chat_rooms WHERE id = :id")
        with database.connect() as db:
            return f"the room {as_name(db.scalar(query, {'id': turn.event['room_id']}) or '')}"

    def announce_outage(self, db: Connection, turn: Turn) -> None:
        """Our own chat page shows that a bot is retrying. A board's shows only messages."""
        if not names.is_standalone(db):
            with suppress(Undeliverable):
                self.deliver(db, turn, RETRYING_NOTICE)

    def keep_filtered(self, turn: Turn, left: str, ending: Ending) -> Ending:
        if left == turn.text and not turn.incoming.was_filtered:
            return ending
        if turn.event["room_id"] is None and self.has_threads(turn.config):
            return ending  # The thread keeps its own copy, and nothing else reads these DMs.
        changed = None if left == turn.text else left
        return ending.writing(lambda db: chat.record_filtered(db, turn, changed))

    def deliver(self, db: Connection, turn: Turn, text: str) -> int:
        return chat.post(db, turn.bot.user_id, _reply_place(turn), text)

    def check_destination(self, db: Connection, destination: Destination) -> None:
        kind, id = ("user", destination.user) if destination.user else ("room", destination.channel)
        exists = names.user_exists if destination.user else names.room_exists
        if not (id and id.isdecimal() and int(id) < 2**31 and exists(db, int(id))):
            raise Invalid({"": f"there is no {kind} with id {id}"})

    def reason_not_to_post(self, db: Connection, bot: Bot, destination: Destination) -> str | None:
        return chat.reason_not_to_post(db, bot.user_id, _place_of(destination))

    def post(self, db: Connection, turn: Turn, destination: Destination, text: str) -> int:
        return chat.post(db, turn.bot.user_id, _place_of(destination), text)

    def said_since(
        self, db: Connection, bot: Bot, channel: str, since: int, limit: int
    ) -> list[ChatMessage]:
        return chat.said_since(db, bot.id, int(channel), since, limit)

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        parsed = LocalChatConfig.parse(config)
        if not parsed.respond_in_dm:
            yield "respond_in_dm is off, so it ignores DMs"
        if not parsed.respond_in_rooms:
            yield "respond_in_rooms is off, so it ignores mentions"
        if parsed.blocked_user_ids:
            yield f"blocked_user_ids: it ignores {names.name_users(db, parsed.blocked_user_ids)}"
        if parsed.allowed_room_ids:
            rooms = names.name_rooms(db, parsed.allowed_room_ids)
            yield f"allowed_room_ids: it answers mentions only in {rooms}"
        if banned := names.rooms_banning(db, bot.user_id):
            yield f"it is banned from {names.name_rooms(db, banned)}"


def post_message(
    db: Connection,
    turn: Turn,
    text: str,
    *,
    room_id: int | None = None,
    to_user_id: int | None = None,
) -> int:
    """For an activity's `deliver`: post as the turn's bot, to a room or to one user.

    With neither, it answers where the turn's `local_chat` event came from. Raises `Undeliverable`
    if the room is closed or the bot is banned from it.
    """
    place = chat.Place(room_id, to_user_id) if room_id or to_user_id else _reply_place(turn)
    return chat.post(db, turn.bot.user_id, place, text)


def dry_run_payload(db: Connection, user_id: int, place: chat.Place, body: str) -> dict[str, Any]:
    """An event for a message that is not posted, as if it were the member's next one."""
    username = db.scalar(text("SELECT username FROM users WHERE id = :id"), {"id": user_id})
    return vars(place) | {
        "message_id": 2**62,  # After every real one.
        "from_user_id": user_id,
        "dry_run": {"username": username, "body": body},
    }


def submit_dry_run(
    db: Connection, user_id: int, place: chat.Place, body: str, attachments: Sequence[str] = ()
) -> str:
    """Returns the event's key."""
    key, payload = f"dry-run:{uuid4()}", dry_run_payload(db, user_id, place, body)
    payload["dry_run"] |= {"attachments": list(attachments)} if attachments else {}
    db.execute(_SUBMIT_DRY_RUN, {"key": key, "payload": json.dumps(payload), "text": body})
    return key


def _reply_place(turn: Turn) -> chat.Place:
    if turn.event["room_id"] is None:
        return chat.Place(to_user_id=turn.event["from_user_id"])
    return chat.Place(room_id=turn.event["room_id"])


def _place_of(destination: Destination) -> chat.Place:
    return chat.Place(*(int(id) if id else None for id in (destination.channel, destination.user)))
