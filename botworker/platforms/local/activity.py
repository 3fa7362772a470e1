"""Answering DMs and room mentions in the chat tables."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, text

from botworker import database
from botworker.accounts import names
from botworker.activities import door, offers
from botworker.activities.activity import Addressee
from botworker.activities.chat import RETRYING_NOTICE, ChatActivity
from botworker.activities.chat_config import ChatConfig
from botworker.activities.door import PLAIN, Extras
from botworker.bots.roster import Roster
from botworker.core.bot import Bot
from botworker.core.chat import ChatMessage, Incoming, Thread
from botworker.core.errors import Invalid
from botworker.core.event import LOCAL, ChatEvent, Event, Person, Place, Role
from botworker.core.language import tr
from botworker.core.text import as_name
from botworker.core.turn import Ending, Mode, Outcome, Turn, Undeliverable
from botworker.platforms.local import chat, hearing
from config.settings import service_url

_SUBMIT_DRY_RUN = text(f"""
    INSERT INTO botworker.inbox (activity, key, payload, text, mode)
    VALUES ('local_chat', :key, CAST(:payload AS jsonb), :text, '{Mode.DRY_RUN}')
    RETURNING pg_notify('{database.CHANNEL}', '')
""")


_CONFIG = text("""
    SELECT config_json FROM ai_bot_activities WHERE bot_id = :id AND activity_type = 'local_chat'
""")


class LocalChatConfig(ChatConfig):
    respond_in_rooms: bool = True
    allowed_room_ids: tuple[int, ...] = ()
    blocked_user_ids: tuple[int, ...] = ()

    def reason_to_ignore(self, event: ChatEvent) -> str | None:
        if (reason := super().reason_to_ignore(event)) or event.place.is_dm:
            return reason
        if not self.respond_in_rooms:
            return "the bot does not answer in rooms"
        return self.reason_to_avoid(event.place)

    def reason_to_avoid(self, place: Place) -> str | None:
        if (
            place.channel
            and self.allowed_room_ids
            and int(place.channel) not in self.allowed_room_ids
        ):
            return f"room {place.channel} is not one of the bot's rooms"
        return None


class LocalChat(hearing.LocalHearing, ChatActivity):
    type = "local_chat"
    label = "Local chat"
    platform_name = LOCAL
    Config = LocalChatConfig

    def route(self, event: Event, roster: Roster) -> Iterator[Addressee]:
        assert isinstance(event, ChatEvent)
        if event.place.is_dm:
            if bot := roster.by_user_id.get(event.payload["to_user_id"]):
                yield Addressee(bot.id, event.conversation, str(event.person))
            return
        for bot in {bot.id: bot for bot in roster.names.mentioned_in(event.text)}.values():
            # With threads, each member's turns in a room are a conversation of their own.
            own = self.has_threads(bot.activities.get(self.type))
            conversation = event.conversation if own else f"local:room:{event.place.channel}"
            yield Addressee(bot.id, conversation, str(event.person))

    def event_of(self, payload: Mapping[str, Any], key: str = "", text: str = "") -> ChatEvent:
        return hearing.event_of(payload, key, text)

    def person_in(self, db: Connection, bot: Bot, event: ChatEvent) -> Person:
        return _incoming(event, chat.about(db, event.payload), "").person or event.person

    def fetch(
        self, db: Connection, turn: Turn, event: ChatEvent, config: LocalChatConfig
    ) -> Incoming | Ending:
        limit = 0 if config.memory == "thread" else max(turn.bot.context_messages, 0)
        message, history = chat.read_conversation(
            db, turn, _target_of(event.place), limit, config.blocked_user_ids
        )
        if turn.is_dry_run:  # Its message was never posted.
            unsent = turn.event["dry_run"]
            if "history" in unsent:
                ids = {"assistant": turn.bot.user_id, "user": -1}
                history = [
                    ChatMessage(0, ids[said["role"]], unsent["username"] or "user", said["content"])
                    for said in unsent["history"]
                ]
            incoming = _incoming(event, chat.about(db, turn.event), unsent["body"])
            return replace(incoming, history=history, attachments=unsent.get("attachments", ()))
        if message is None:
            return Ending(Outcome.SKIPPED, "the message was deleted")
        if message.why_not:
            return Ending(Outcome.SKIPPED, message.why_not)
        if not (words := chat.words_of(message)):
            return Ending(Outcome.SKIPPED, "the message is blank")
        incoming = _incoming(event, message, words)
        return replace(
            incoming,
            history=history,
            was_filtered=message.is_filtered,
            attachments=message.attachments,
        )

    def overheard(self, turn: Turn) -> Incoming | None:
        if not {"message_id", "from_user_id", "room_id"} <= turn.event.keys():
            return None
        with database.connect() as db:
            found = chat.about(db, turn.event)
        return _incoming(self.event_of(turn.event), found, turn.text or found.body or "")

    def thread_of(self, db: Connection, turn: Turn, event: ChatEvent) -> Thread:
        if (given := turn.event.get("dry_run", {}).get("history")) is None:
            return super().thread_of(db, turn, event)
        return Thread(turn.bot, str(event.person), event.conversation, history=given)

    def ids_for_steps(self, turn: Turn) -> dict[str, Any]:
        return {key: turn.event[key] for key in ("from_user_id", "room_id", "to_user_id")}

    def announce_outage(self, db: Connection, turn: Turn) -> None:
        """Our own chat page shows that a bot is retrying. A board's shows only messages."""
        if not names.is_standalone(db):
            with suppress(Undeliverable):
                self.deliver(db, turn, tr(RETRYING_NOTICE))

    def conclude(self, turn: Turn, ending: Ending) -> Ending:
        """The message is read again as history, so store what the steps left of it."""
        if ending.heard is None or (ending.heard == turn.text and not turn.incoming.was_filtered):
            return ending
        # A note names no message, so deleting its message looks for it by what is stored here.
        is_note = self.command_of(turn).action == "remember"
        if turn.is_private and self.has_threads(turn.config) and not is_note:
            return ending  # The thread keeps its own copy, and nothing else reads these DMs.
        changed = None if ending.heard == turn.text else ending.heard
        return ending.writing(lambda db: chat.record_filtered(db, turn, changed))

    def find_place(self, db: Connection, place: Place) -> Place:
        if place.user and not place.user.isdecimal() and (user := names.user_named(db, place.user)):
            return Place(LOCAL, user=str(user.id))
        kind, id = ("user", place.user) if place.is_dm else ("room", place.channel)
        exists = names.user_exists if place.is_dm else names.room_exists
        if not (id and id.isdecimal() and int(id) < 2**31 and exists(db, int(id))):
            raise Invalid({"": f"there is no {kind} with id {id}"})
        return Place(LOCAL, user=str(int(id))) if place.is_dm else Place(LOCAL, str(int(id)))

    def reason_not_to_post(
        self, db: Connection, bot: Bot, place: Place, origin: ChatEvent | None = None
    ) -> str | None:
        if reason := chat.reason_not_to_post(db, bot.user_id, _target_of(place)):
            return reason
        config = LocalChatConfig.usable_part(db.scalar(_CONFIG, {"id": bot.id}))
        if origin:
            return config.reason_to_ignore(origin) or chat.about(db, origin.payload).why_not
        return f"user {place.user} is blocked" if config.blocks(place.user) else None

    def write(
        self, db: Connection, turn: Turn, place: Place, text: str, extras: Extras = PLAIN
    ) -> int:
        if extras.choices and not names.is_standalone(db):  # A board's page shows no buttons.
            text = offers.with_directions(text, extras.choices, can_react=False)
        return chat.post(db, turn.bot.user_id, _target_of(place), text)

    def reply_as_insert(self, turn: Turn, text: str) -> tuple[str, dict[str, Any]] | None:
        if _is_a_board(service_url("DATABASE_URL")):  # It needs the markup too.
            return None
        target = _target_of(self.event_of(turn.event).place)
        return chat.REPLY, vars(target) | {"user_id": turn.bot.user_id, "body": text}

    def said_since(
        self, db: Connection, bot: Bot, channel: str, since: int, limit: int
    ) -> list[ChatMessage]:
        return chat.said_since(db, bot.id, int(channel), since, limit)

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        parsed = LocalChatConfig.parse(config)
        if not parsed.respond_in_dm:
            yield "it ignores direct messages"
        if not parsed.respond_in_rooms:
            yield "it ignores mentions in rooms"
        if parsed.blocked_user_ids:
            yield f"it has blocked {names.name_users(db, parsed.blocked_user_ids)}"
        if parsed.allowed_room_ids:
            rooms = names.name_rooms(db, parsed.allowed_room_ids)
            yield f"it answers mentions only in {rooms}"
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
    if the room is closed, the bot is banned from it, or the bot has blocked the user.
    """
    place = Place(LOCAL, str(room_id)) if room_id else Place(LOCAL, user=str(to_user_id))
    if not (room_id or to_user_id):
        place = LocalChat().event_of(turn.event).place
    return door.say(db, turn, place, text) or 0


def dry_run_payload(db: Connection, user_id: int, target: chat.Target, body: str) -> dict[str, Any]:
    """An event for a message that is not posted, as if it were the member's next one."""
    username = db.scalar(text("SELECT username FROM users WHERE id = :id"), {"id": user_id})
    return vars(target) | {
        "message_id": 2**62,  # After every real one.
        "from_user_id": user_id,
        "dry_run": {"username": username, "body": body},
    }


def submit_dry_run(
    db: Connection, user_id: int, target: chat.Target, body: str, attachments: Sequence[str] = ()
) -> str:
    """Returns the event's key."""
    key, payload = f"dry-run:{uuid4()}", dry_run_payload(db, user_id, target, body)
    payload["dry_run"] |= {"attachments": list(attachments)} if attachments else {}
    db.execute(_SUBMIT_DRY_RUN, {"key": key, "payload": json.dumps(payload), "text": body})
    return key


def _incoming(event: ChatEvent, row: Any, words: str) -> Incoming:
    """`row` has the columns that say who the sender is, and in which room."""
    where = "a direct message" if event.place.is_dm else f"the room {as_name(row.room_name or '')}"
    person = replace(event.person, name=row.username, role=Role(row.role))
    return Incoming(words, person, replace(event.place, description=where))


@cache
def _is_a_board(_database_url: str) -> bool:
    with database.connect() as db:
        return not names.is_standalone(db)


def _target_of(place: Place) -> chat.Target:
    return chat.Target(*(int(id) if id else None for id in (place.channel, place.user)))
