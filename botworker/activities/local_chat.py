"""Answering DMs and room mentions in the chat tables."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, text

from botworker import database
from botworker.accounts import names
from botworker.activities.activity import Activity, Addressee, Event
from botworker.bots.bot import Bot
from botworker.bots.roster import Roster
from botworker.conversations.converse import (
    Conversation,
    ConversationConfig,
    has_threads,
    is_meant_to_be_guarded,
)
from botworker.conversations.threads import Address
from botworker.errors import Invalid
from botworker.guardrails.care import despite_bad_config
from botworker.middleware.context import BotContext
from botworker.middleware.pipeline import filtered
from botworker.providers.prompt import attributed
from botworker.transports import chat
from botworker.turns.turn import Ending, Outcome, Respond, Turn


class LocalChatConfig(ConversationConfig):
    respond_in_dm: bool = True
    respond_in_rooms: bool = True
    allowed_room_ids: tuple[int, ...] = ()
    blocked_user_ids: tuple[int, ...] = ()

    def objection(self, user_id: int, room_id: int | None) -> str | None:
        if user_id in self.blocked_user_ids:
            return f"user {user_id} is in blocked_user_ids"
        if room_id is None:
            return None if self.respond_in_dm else "respond_in_dm is off"
        if not self.respond_in_rooms:
            return "respond_in_rooms is off"
        if self.allowed_room_ids and room_id not in self.allowed_room_ids:
            return f"room {room_id} is not in allowed_room_ids"
        return None


class LocalChat(Activity):
    type = "local_chat"
    label = "Local chat"
    Config = LocalChatConfig

    def route(self, event: Event, roster: Roster) -> Iterator[Addressee]:
        address = _address(event.payload)
        if address.channel is None:
            if bot := roster.by_user_id.get(event.payload["to_user_id"]):
                yield Addressee(bot.id, address.conversation, address.person)
            return
        for bot in {bot.id: bot for bot in roster.names.mentioned_in(event.text)}.values():
            # With threads, each user's turns in a room are a conversation of their own.
            own = has_threads(bot.activities.get(self.type))
            conversation = address.conversation if own else f"local:room:{address.channel}"
            yield Addressee(bot.id, conversation, address.person)

    def handle(self, turn: Turn, respond: Respond) -> Ending:
        place = _place(turn)
        try:
            config = LocalChatConfig.parse(turn.config)
        except Invalid as error:
            if not is_meant_to_be_guarded(turn.config):
                raise
            with database.connect() as db:
                message, _ = chat.read_conversation(db, turn, place, 0)
            return despite_bad_config(turn, error, message.body if message else "")
        if objection := config.objection(turn.event["from_user_id"], place.room_id):
            return Ending(Outcome.SKIPPED, objection)

        history_limit = 0 if config.has_threads else max(turn.bot.context_messages, 0)
        with database.connect() as db:
            message, history = chat.read_conversation(
                db, turn, place, history_limit, config.blocked_user_ids
            )
        if turn.is_dry_run:
            message = chat.Line(0, turn.event["from_user_id"], **turn.event["dry_run"])
        if message is None:
            return Ending(Outcome.SKIPPED, "the message was deleted")
        if message.obstacle:
            return Ending(Outcome.SKIPPED, message.obstacle)
        if not message.body.strip():
            return Ending(Outcome.SKIPPED, "the message is blank")

        ctx = BotContext(
            system_prompt=turn.bot.system_prompt,
            incoming_message=message.body,
            conversation_history=[
                _as_history(line, turn.bot, place)
                for line in let_through(history, config, turn.bot)
            ],
            bot=turn.bot,
            from_user_id=message.from_user_id,
            from_username=message.username,
            room_id=place.room_id,
            to_user_id=turn.event["to_user_id"],
            activity_config=turn.config or {},
        )
        ending = Conversation(turn, config, _address(turn.event), respond).answer(ctx)
        left = None if ctx.incoming_message == message.body else ctx.incoming_message
        # A thread keeps its own copy, and nothing else reads a thread bot's DMs.
        is_read_again = place.room_id is not None or not config.has_threads
        if is_read_again and (left is not None or message.is_filtered):
            return ending.writing(lambda db: chat.record_filtered(db, turn, left))
        return ending

    def deliver(self, db: Connection, turn: Turn, text: str) -> int:
        return chat.post(db, turn.bot.user_id, _place(turn), text)

    def check(self, db: Connection, config: Any) -> None:
        super().check(db, config)
        LocalChatConfig.parse(config).check_mode()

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


def let_through(
    lines: Iterable[chat.Line], config: ConversationConfig, bot: Bot
) -> Iterator[chat.Line]:
    """Earlier messages, as the bot's filters leave them."""
    for line in lines:
        if not (line.is_filtered or line.from_user_id == bot.user_id):
            line = replace(line, body=filtered(config.middleware, line.body))
        if line.body.strip():
            yield line


def dry_run_payload(db: Connection, user_id: int, place: chat.Place, body: str) -> dict[str, Any]:
    """An event that a worker treats as the user's next message, without posting anything."""
    username = db.scalar(text("SELECT username FROM users WHERE id = :id"), {"id": user_id})
    return asdict(place) | {
        "message_id": 2**62,  # After every real one.
        "from_user_id": user_id,
        "dry_run": {"username": username, "body": body},
    }


def submit_dry_run(db: Connection, user_id: int, place: chat.Place, body: str) -> str:
    """Returns the event's key."""
    event = Event(f"dry-run:{uuid4()}", dry_run_payload(db, user_id, place, body), body)
    LocalChat.submit(db, event)
    return event.key


def _address(event: Mapping[str, Any]) -> Address:
    return Address("local", event["from_user_id"], event["room_id"])


def _place(turn: Turn) -> chat.Place:
    if turn.event["room_id"] is None:
        return chat.Place(to_user_id=turn.event["from_user_id"])
    return chat.Place(room_id=turn.event["room_id"])


def _as_history(line: chat.Line, bot: Bot, place: chat.Place) -> dict[str, str]:
    if line.from_user_id == bot.user_id:
        return {"role": "assistant", "content": line.body}
    in_room = place.room_id is not None
    return {
        "role": "user",
        "content": attributed(line.username, line.body) if in_room else line.body,
    }
