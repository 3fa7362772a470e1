"""The chat activity of every outside platform: from the inbound store to the outbox."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities import offers
from botworker.activities.activity import Addressee
from botworker.activities.chat import RETRYING_NOTICE, ChatActivity
from botworker.activities.door import PLAIN, Extras
from botworker.activities.interests import interests_in
from botworker.bots.roster import Roster
from botworker.conversations import threads
from botworker.conversations.commands import Command
from botworker.core.bot import Bot
from botworker.core.chat import ONLY_FILES, ChatMessage, Incoming
from botworker.core.errors import Invalid
from botworker.core.event import ChatEvent, Event, Kind, Place
from botworker.core.language import N_, tr
from botworker.core.registry import chat_activities
from botworker.core.text import as_name
from botworker.core.turn import RETRYABLE, Ending, Outcome, Turn
from botworker.platforms import files, inbound, outbox
from botworker.platforms.config import PlatformConfig, event_of
from botworker.platforms.hearing.side import PlatformHearing
from botworker.platforms.places.acceptance import refusal
from botworker.platforms.places.requests import turned_away
from botworker.platforms.platform import Platform

CONFIRM_NOTICE = N_("This needs your yes first. I am asking for it in a message of its own.")
SHARED_NOTICE = N_(
    "This needs a moderator's yes first. They see your name, the tool and its arguments."
)

_IS_ENABLED = text("""
    SELECT is_enabled FROM ai_bot_activities WHERE bot_id = :bot_id AND activity_type = :activity
""")
_ENABLED_CONFIGS = text("""
    SELECT jsonb_object_agg(activity_type, config_json) FROM ai_bot_activities
    WHERE bot_id = :bot_id AND is_enabled
""")
_WRITTEN = (None, Kind.MESSAGE, Kind.EDIT)


class PlatformChat(PlatformHearing, ChatActivity):
    platform: ClassVar[Platform]
    Config: ClassVar[type[PlatformConfig]]

    def route(self, event: Event, roster: Roster) -> Iterator[Addressee]:
        assert isinstance(event, ChatEvent)
        yield Addressee(event.payload["bot_id"], event.conversation, str(event.person))

    def event_of(self, payload: Mapping[str, Any], key: str = "", text: str = "") -> ChatEvent:
        return event_of(self.platform_name, payload, key, text)

    def fetch(self, db: Connection, turn: Turn, event: ChatEvent, config: Any) -> Incoming | Ending:
        if ending := turned_away(db, self.platform_name, turn):
            return ending
        message = inbound.message_of(db, self.platform_name, turn)
        if message is None:
            return Ending(Outcome.SKIPPED, "the message's text is no longer kept")
        ids, person = files.ids_of(turn), self.with_role(db, turn.bot, config, event)
        return Incoming(
            message.text or (ONLY_FILES if ids else ""),
            person,
            self._described(event),
            event.is_hidden,
            attachments=ids,
            quote=ChatMessage(0, *message.quote) if message.quote else None,
        )

    def overheard(self, turn: Turn) -> Incoming | None:
        if not {"id", "bot_id", "user_id"} <= turn.event.keys():
            return None
        with database.connect() as db:
            message = inbound.message_of(db, self.platform_name, turn)
        event = self.event_of(turn.event)
        words = turn.text or (message.text if message else "")
        return Incoming(words, event.person, self._described(event), event.is_hidden)

    def _described(self, event: ChatEvent) -> Place:
        name = event.payload.get("channel_name")
        channel = f"the channel {as_name(name)}" if name else "a channel"
        kind = "a direct message" if event.place.is_dm else channel
        return replace(event.place, description=f"{kind} on {self.label}")

    def fetch_files(self, turn: Turn) -> None:
        files.fetch_missing(self.platform, turn)

    def return_address(self, turn: Turn) -> Mapping[str, Any] | None:
        """With its id, a later post would take the place of the answer to a command."""
        event = self.event_of(turn.event)
        if not threads.is_kept_for(event.person, event.place):
            return None
        dropped = ("files", "id") if "command" in turn.event else ("files",)
        return {key: value for key, value in turn.event.items() if key not in dropped}

    def ids_for_steps(self, turn: Turn) -> dict[str, Any]:
        user_id = turn.event["user_id"]
        return {"from_user_id": int(user_id) if user_id.isdecimal() else None}

    def command_of(self, turn: Turn) -> Command:
        used = turn.event.get("command")
        if used and used["action"] != "send":
            return Command(used["action"], turn.text, used["mode"])
        return replace(super().command_of(turn), mode=used["mode"] if used else "")

    def conclude(self, turn: Turn, ending: Ending) -> Ending:
        if "command" in turn.event:
            ending = replace(ending, once=None)  # A command must be answered, so repeat the notice.
        if ending.outcome in RETRYABLE:
            return ending  # An operator's retry needs the text.
        return ending.writing(lambda db: inbound.drop_text(db, self.platform_name, turn))

    def deliver(self, db: Connection, turn: Turn, text: str) -> None:
        super().deliver(db, turn, text)
        if "command" in turn.event:
            inbound.mark_answered(db, self.platform_name, turn)

    def announce_outage(self, db: Connection, turn: Turn) -> None:
        super().deliver(db, turn, tr(RETRYING_NOTICE))

    def announce_pause(self, db: Connection, turn: Turn, *, is_shared: bool) -> None:
        """A command would show as pending until the answer comes, and then as failed."""
        if "command" in turn.event and inbound.mark_answered(db, self.platform_name, turn):
            super().deliver(db, turn, tr(SHARED_NOTICE) if is_shared else tr(CONFIRM_NOTICE))

    def find_place(self, db: Connection, place: Place) -> Place:
        if place.is_dm:
            user = self.Config.usual_spelling(self.Config.id_in(f"@{place.user}"))
            if not (len(user) < 190 and re.fullmatch(self.Config.person_pattern, user)):
                raise Invalid({"": f"{user[:50]!r} is not a person's id on {self.label}"})
            return replace(place, user=user)
        if not re.search(self.Config.id_pattern, place.channel or ""):
            written = str(place).partition(":")[2]
            raise Invalid({"": f"{written!r} is not a channel's id on {self.label}"})
        return replace(place, channel=self.platform.channel_id(place.channel or ""))

    def reason_not_to_post(
        self, db: Connection, bot: Bot, place: Place, origin: ChatEvent | None = None
    ) -> str | None:
        if not db.scalar(_IS_ENABLED, {"bot_id": bot.id, "activity": self.type}):
            return f"the bot needs the {self.label} activity to post there"
        where: Mapping[str, Any] = origin.payload if origin else {"channel_id": place.channel}
        if place.is_dm and not origin:
            where = {"is_dm": True, "user_id": place.user}
        refused = refusal(db, self.platform_name, bot.id, where)
        return refused.reason if refused else None

    def can_send_now(self, db: Connection, bot: Bot, place: Place) -> bool:
        return outbox.is_flowing(db, self.platform_name, bot.id, _channel_of(place))

    def write(
        self, db: Connection, turn: Turn, place: Place, text: str, extras: Extras = PLAIN
    ) -> None:
        choosing, channel = self.platform.abilities.choosing, _channel_of(place)
        if extras.choices and choosing != "buttons":
            text = offers.with_directions(text, extras.choices, can_react=choosing == "reactions")
        if extras.choices and self.platform.abilities.removes_buttons:
            offers.remove_when_settled(db, turn.id)
        event = extras.reply_to.payload if extras.reply_to else turn.event
        is_a_message_here = event.get("channel_id") == channel and event.get("kind") in _WRITTEN
        answers = event if extras.reply_to else None
        outbox.enqueue(
            db,
            self.platform,
            turn.id,
            turn.bot.id,
            channel,
            text,
            answers=answers if is_a_message_here else {},
            choices=extras.choices if choosing == "buttons" else (),
            pings=extras.pings,
        )

    def said_since(
        self, db: Connection, bot: Bot, channel: str, since: int, limit: int
    ) -> list[ChatMessage]:
        channel = self.platform.channel_id(channel)
        return inbound.said_since(db, self.platform_name, bot.id, channel, since, limit)

    def digest_needs(self) -> str | None:
        return self.platform.digest_needs()

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        parsed = self.Config.parse(config)
        if not parsed.respond_in_dm:
            yield "it ignores direct messages"
        for key, ids in parsed:
            if key.startswith(("allowed_", "blocked_")) and ids:
                yield f"{(type(parsed).model_fields[key].title or key).lower()}: {', '.join(ids)}"
        wanted = interests_in(db.scalar(_ENABLED_CONFIGS, {"bot_id": bot.id}) or {})
        here = [one for _, one in wanted if one.place.platform == self.platform_name]
        yield from self.platform.lacks_for({kind for one in here for kind in one.kinds})

    def trouble(self, db: Connection, bot_id: int) -> str | None:
        report = outbox.gateway_report(db, self.platform_name, bot_id)
        if report and report.problem:
            return str(report.problem)
        if not (report and report.is_served):
            return "no gateway is connected; run `botworker up` or `botworker gateway`"
        return None

    def facts(self, db: Connection, bot_id: int) -> dict[str, str]:
        report = outbox.gateway_report(db, self.platform_name, bot_id)
        if not (report and report.account_id):
            return {}
        return self.platform.facts(report.account_id) | {"unsent messages": str(report.unsent)}


def _channel_of(place: Place) -> str:
    """Only a DM that a member has written in has a channel that we know."""
    return place.channel or f"@{place.user}"


def activity_for(platform: Platform) -> type[PlatformChat]:
    """The class to name in the registry, or in a `botworker.activities` entry point."""
    members = {"type": f"{platform.name}_chat", "label": platform.label, "Config": platform.Config}
    members |= {"platform": platform, "platform_name": platform.name}
    return type(f"{type(platform).__name__}Chat", (PlatformChat,), members)


def installed_platforms() -> dict[str, Platform]:
    chats = chat_activities().items()
    return {name: chat.platform for name, chat in chats if isinstance(chat, PlatformChat)}
