"""Every outside platform's side of overhearing and of commands, in listeners and workers."""

from dataclasses import replace
from typing import Any, ClassVar

from sqlalchemy import Connection, text

from botworker.activities.overheard import Hearing
from botworker.bots.roster import Roster
from botworker.core.bot import Bot
from botworker.core.chat import ChatMessage
from botworker.core.event import ChatEvent, Kind, Person, Place, Role
from botworker.core.turn import Turn
from botworker.platforms import files, inbound, outbox
from botworker.platforms.config import PlatformConfig, event_of
from botworker.platforms.hearing import store
from botworker.platforms.hearing.admission import reason_not_to_hear, without_person
from botworker.platforms.places.acceptance import refusal
from botworker.platforms.platform import Platform
from botworker.staff.commands import DONE
from botworker.staff.place import staff_place_of

# Time for a gateway that has connected again to fetch what was written while it was away.
CATCH_UP_SECONDS = 10

_IS_UP_TO_DATE = text(f"""
    SELECT lease_until > now() AND leased_since < now() - interval '{CATCH_UP_SECONDS} seconds'
    FROM botworker.connections WHERE platform = :platform AND bot_id = :bot_id
""")
_ACTIVITY = text("""
    SELECT is_enabled, config_json FROM ai_bot_activities
    WHERE bot_id = :bot_id AND activity_type = :platform || '_chat'
""")


class PlatformHearing(Hearing):
    platform: ClassVar[Platform]

    def spelt(self, place: Place) -> Place:
        return replace(place, channel=self.platform.channel_id(place.channel or ""))

    def commanded(self, db: Connection, event: ChatEvent, roster: Roster) -> list[int]:
        return [event.payload["bot_id"]] if "order" in event.payload else []

    def reason_not_to_hear(self, db: Connection, bot: Bot, event: ChatEvent) -> str | None:
        stored, name = self._activity_of(db, bot), self.platform.name
        if not (stored and stored.is_enabled):
            return f"the bot's {self.platform.label} activity is off"
        config = self.platform.Config.usable_part(stored.config_json)
        return reason_not_to_hear(db, name, bot.id, config, event.payload)

    def is_up_to_date(self, db: Connection, bot: Bot) -> bool:
        return bool(db.scalar(_IS_UP_TO_DATE, {"bot_id": bot.id, "platform": self.platform.name}))

    def is_open_to_all(self, db: Connection, bot_id: int, event: ChatEvent) -> bool:
        stored = db.execute(_ACTIVITY, {"bot_id": bot_id, "platform": self.platform.name}).first()
        return self.platform.Config.usable_part(stored and stored.config_json).is_open(event)

    def person_in(self, db: Connection, bot: Bot, event: ChatEvent) -> Person:
        return self.with_role(db, bot, self._config_of(db, bot), event)

    def with_role(
        self, db: Connection, bot: Bot, config: PlatformConfig, event: ChatEvent
    ) -> Person:
        role, payload = config.role_of(event), event.payload
        is_trusted = config.trust_room_moderators and payload.get("is_room_moderator")
        if role is Role.MEMBER and is_trusted and not event.place.is_dm:
            # Anyone can make a room of their own, and add a bot that is open to anyone.
            where = without_person(payload)
            if not refusal(db, self.platform.name, bot.id, where, if_accepted=True):
                role = Role.MODERATOR
        return replace(event.person, role=role)

    def heard_around(
        self, db: Connection, bot: Bot, place: Place, message_id: str, before: int, after: int
    ) -> list[ChatEvent]:
        name, config = self.platform.name, self._config_of(db, bot)
        found = store.around(db, name, bot.id, place.channel or "", message_id, before, after)
        return [one for one in found if not config.reason_to_block(one.payload)]

    def fetch_heard_files(self, turn: Turn, message: ChatEvent) -> list[str]:
        return files.fetch_overheard(self.platform, turn, message, self._config_of)

    def typed_in(self, db: Connection, turn: Turn) -> tuple[str, ChatMessage | None] | None:
        if (message := inbound.message_of(db, self.platform.name, turn)) is None:
            return None
        if message.quote:
            return message.text, ChatMessage(0, *message.quote)
        event = event_of(self.platform.name, turn.event)
        for one in self.heard_around(db, turn.bot, event.place, event.reply_to or "", 0, 0):
            return message.text, ChatMessage(0, one.person.id, one.person.name or "", one.text)
        return message.text, None

    def answer_command(self, db: Connection, turn: Turn, answer: str | None) -> None:
        platform, payload = self.platform, dict(turn.event)
        inbound.drop_text(db, platform.name, turn)
        event, channel = event_of(platform.name, payload), payload["channel_id"]
        if not (answer := answer or (DONE if event.kind is Kind.BUTTON else None)):
            return
        if event.kind in (Kind.REACTION, Kind.REACTION_REMOVED):
            payload["id"] = event.reply_to
        if platform.abilities.whispers and event.place != staff_place_of(db, turn.bot.id):
            channel, payload["is_dm"] = f"@{event.person.id}", True
        outbox.enqueue(db, platform, turn.id, turn.bot.id, channel, answer, answers=payload)

    def _activity_of(self, db: Connection, bot: Bot) -> Any:
        return db.execute(_ACTIVITY, {"bot_id": bot.id, "platform": self.platform.name}).first()

    def _config_of(self, db: Connection, bot: Bot) -> PlatformConfig:
        stored = self._activity_of(db, bot)
        return self.platform.Config.usable_part(stored and stored.config_json)
