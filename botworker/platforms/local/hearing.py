"""Overhearing rooms in the chat tables, and finding the commands in them.

Nothing is copied: the messages are read where they are. These tables know no replies, threads or
reactions, and everyone is in every room, so a join is a new account.
"""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, text

from botworker.activities import door, offers
from botworker.activities.chat_config import ChatConfig
from botworker.activities.overheard import Hearing
from botworker.attachments.store import OF_MESSAGE
from botworker.bots.roster import Listing, Roster
from botworker.core.bot import Bot
from botworker.core.chat import ChatMessage
from botworker.core.event import LOCAL, ChatEvent, Interest, Kind, Place, local_person
from botworker.core.turn import Turn
from botworker.platforms.local import chat
from botworker.staff import commands, subjects
from botworker.staff.place import is_open_room, staff_place_of
from config.settings import public_url, settings

_MENTION = re.compile(r"(?<![\w@/])[@＠](\w+(?:[-.]\w+)*)")
_KINDS = {Kind.MESSAGE, Kind.EDIT, Kind.DELETION, Kind.JOIN}

_WATCH = text("SELECT botworker.watch_rooms(CAST(:rooms AS jsonb))")
_CONFIG = text("""
    SELECT config_json FROM ai_bot_activities WHERE bot_id = :id AND activity_type = 'local_chat'
""")
_BY_PEOPLE = """SELECT * FROM chat_messages WHERE room_id = :room_id
    AND CAST(from_user_id AS text) <> ALL(CAST(:blocked AS text[]))
    AND NOT EXISTS (SELECT FROM ai_bots WHERE user_id = from_user_id)"""
_AROUND = text(f"""
    SELECT id, from_user_id, left(body, :chars) AS body, CAST(created_at AS timestamptz) AS sent_at,
        (SELECT username FROM users WHERE id = from_user_id),
        ARRAY(SELECT name {OF_MESSAGE}) AS names, ARRAY(SELECT id {OF_MESSAGE}) AS attachments,
        EXISTS (SELECT FROM botworker.turns WHERE event_key = CAST(m.id AS text)
            AND activity IN ('local_chat', 'command')) AS addresses_bot
    FROM (
        ({_BY_PEOPLE} AND id < :id ORDER BY id DESC LIMIT :before)
        UNION ALL ({_BY_PEOPLE} AND id >= :id ORDER BY id LIMIT :after + 1)
    ) m ORDER BY id
""")
_HAS_FILES = text("SELECT true FROM botworker.attachments WHERE message_id = :id LIMIT 1")
_WITH_STAFF_PLACE = text("""
    SELECT bot_id FROM botworker.bot_settings WHERE settings ->> 'staff_place' = :place
    ORDER BY bot_id
""")


def event_of(payload: Mapping[str, Any], key: str = "", text: str = "") -> ChatEvent:
    person, room = local_person(payload["from_user_id"]), payload["room_id"]
    place = Place(LOCAL, user=person.id) if room is None else Place(LOCAL, str(room))
    id = payload.get("message_id")
    return ChatEvent(
        key,
        payload,
        text,
        replace(person, name=payload["username"]) if "username" in payload else person,
        place,
        kind=Kind(payload.get("kind", Kind.ADDRESSED)),
        message_id=str(id) if id else None,
        link=f"{public_url()}/chat?room_id={room}#message-{id}" if room and id else None,
        mentions=tuple(_MENTION.findall(text)),
    )


class LocalHearing(Hearing):
    def watch(self, db: Connection, interests: Sequence[Interest]) -> None:
        wanted = {
            (int(room), str(kind))
            for one in interests
            if re.fullmatch("[0-9]{1,9}", room := one.place.channel or "")
            for kind in _KINDS.intersection(one.kinds)
        }
        rooms = [{"room_id": room, "kind": kind} for room, kind in wanted]
        db.execute(_WATCH, {"rooms": json.dumps(rooms)})

    def heard_by(self, event: ChatEvent, bot: Listing, roster: Roster) -> ChatEvent | None:
        if ChatConfig.usable_part(bot.activities.get("local_chat")).blocks(event.person.id):
            return None
        is_for_a_bot = bool(roster.names.mentioned_in(event.text) or commands.parse(event.text))
        return replace(event, bot_id=bot.id, addresses_bot=is_for_a_bot)

    def commanded(self, db: Connection, event: ChatEvent, roster: Roster) -> list[int]:
        if not commands.HANDLERS:
            return []
        if event.place.is_dm:
            bot = roster.by_user_id.get(event.payload["to_user_id"])
            typed = bot and commands.parse(event.text, bot.name)
            return [bot.id] if bot and typed else []
        if "!" not in event.text:
            return []
        # Only a mention in front counts, since a command's text may name a bot too.
        named = roster.names.mentioned_in(event.text.partition("!")[0])
        if named:
            return [bot.id for bot in named if commands.parse(event.text, bot.name)][:1]
        if not (event.text.startswith("!") and (typed := commands.parse(event.text))):
            return []
        bots = offers.offered_by(db, event.place, typed.name, typed.subject or 0)
        bots += db.scalars(_WITH_STAFF_PLACE, {"place": str(event.place)})
        if bots and (owner := subjects.owner_of(db, typed.name, typed.subject)) in roster.by_id:
            return [owner]
        return sorted(bots, key=lambda id: not _is_on(roster.by_id.get(id)))[:1]

    def reason_not_to_hear(self, db: Connection, bot: Bot, event: ChatEvent) -> str | None:
        if _config_of(db, bot).blocks(event.person.id):
            return f"user {event.person.id} is blocked"
        reason: str | None = chat.about(db, event.payload).why_not
        return reason

    def is_open_to_all(self, db: Connection, bot_id: int, event: ChatEvent) -> bool:
        return is_open_room(event.place)

    def heard_around(
        self, db: Connection, bot: Bot, place: Place, message_id: str, before: int, after: int
    ) -> list[ChatEvent]:
        room = int(place.channel or 0)
        values = {"room_id": room, "id": int(message_id or 0), "before": before, "after": after}
        blocked = list(map(str, _config_of(db, bot).blocked_user_ids))
        more = {"blocked": blocked, "chars": settings().max_message_chars}
        return [_heard(row, room, bot) for row in db.execute(_AROUND, values | more)]

    def fetch_heard_files(self, turn: Turn, message: ChatEvent) -> list[str]:
        return list(message.payload["attachments"])

    def typed_in(self, db: Connection, turn: Turn) -> tuple[str, ChatMessage | None] | None:
        body = chat.about(db, turn.event).body
        return None if body is None else (body, None)

    def has_files(self, db: Connection, event: ChatEvent) -> bool:
        return bool(db.scalar(_HAS_FILES, {"id": event.payload["message_id"]}))

    def answer_command(self, db: Connection, turn: Turn, answer: str | None) -> None:
        """In the staff place, the other moderators are meant to see it."""
        event = event_of(turn.event)
        if answer:
            is_among_staff = event.place == staff_place_of(db, turn.bot.id)
            place = event.place if is_among_staff else Place(LOCAL, user=event.person.id)
            door.outlet_for(place).write(db, turn, place, answer)


def _heard(row: Any, room: int, bot: Bot) -> ChatEvent:
    payload = {"kind": Kind.MESSAGE, "message_id": row.id, "room_id": room, "to_user_id": None}
    payload |= {"from_user_id": row.from_user_id, "username": row.username}
    return replace(
        event_of(payload | {"attachments": row.attachments}, str(row.id), row.body),
        bot_id=bot.id,
        files=tuple(row.names),
        addresses_bot=row.addresses_bot,
        sent_at=row.sent_at,
    )


def _config_of(db: Connection, bot: Bot) -> ChatConfig:
    return ChatConfig.usable_part(db.scalar(_CONFIG, {"id": bot.id}))


def _is_on(bot: Listing | None) -> bool:
    return bool(bot and bot.switched_on)
