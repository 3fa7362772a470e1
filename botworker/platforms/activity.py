"""The chat activity of every outside platform: from the inbound store to the outbox."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities.activity import Addressee, Event
from botworker.activities.chat import RETRYING_NOTICE, ChatActivity, chat_activities
from botworker.bots.roster import Roster
from botworker.conversations.commands import Command
from botworker.core.bot import Bot
from botworker.core.chat import ONLY_FILES, Address, ChatMessage, Destination, Incoming
from botworker.core.errors import Invalid
from botworker.core.text import as_name
from botworker.core.turn import RETRYABLE, Ending, Outcome, Turn
from botworker.platforms import files, inbound, outbox
from botworker.platforms.config import PlatformConfig, address_of
from botworker.platforms.places.requests import turned_away
from botworker.platforms.platform import Platform

PUBLIC_RECAP = "A recap can hold what you told me in private. Ask with `{command}`, privately."

_IS_ENABLED = text("""
    SELECT is_enabled FROM ai_bot_activities WHERE bot_id = :bot_id AND activity_type = :activity
""")


class PlatformChat(ChatActivity):
    platform: ClassVar[Platform]
    Config: ClassVar[type[PlatformConfig]]

    def route(self, event: Event, roster: Roster) -> Iterator[Addressee]:
        address = self.address_of(event.payload)
        yield Addressee(event.payload["bot_id"], address.conversation, address.person)

    def address_of(self, event: Mapping[str, Any]) -> Address:
        return address_of(self.platform_name, event)

    def fetch(self, db: Connection, turn: Turn, config: Any) -> Incoming | Ending:
        if ending := turned_away(db, self.platform_name, turn):
            return ending
        message = inbound.message_of(db, self.platform_name, turn)
        if message is None:
            return Ending(Outcome.SKIPPED, "the message's text is no longer kept")
        ids = files.ids_of(turn)
        words = message.text or (ONLY_FILES if ids else "")
        quote = ChatMessage(0, *message.quote) if message.quote else None
        return Incoming(words, turn.event["username"], attachments=ids, quote=quote)

    def attachments_of(self, turn: Turn) -> Sequence[str]:
        if turn.incoming.attachments:
            files.fetch_missing(self.platform, turn)
        return turn.incoming.attachments

    def is_from_admin(self, turn: Turn) -> bool:
        is_listed = (
            turn.event["user_id"]
            in self.Config.parse(turn.config).as_for(turn.event).admin_user_ids
        )
        return is_listed and not turn.event.get("is_anonymous")

    def return_address(self, turn: Turn) -> Mapping[str, Any] | None:
        """With its id, a later post would take the place of the answer to a command."""
        if not self.keeps_thread(turn):
            return None
        dropped = ("files", "id") if "command" in turn.event else ("files",)
        return {key: value for key, value in turn.event.items() if key not in dropped}

    def text_of(self, turn: Turn) -> str:
        with database.connect() as db:
            message = inbound.message_of(db, self.platform_name, turn)
        return message.text if message else ""

    def keeps_thread(self, turn: Turn) -> bool:
        """What was said in a channel is public anyway."""
        return not (turn.event.get("is_anonymous") and turn.event["is_dm"])

    def ids_for_steps(self, turn: Turn) -> dict[str, Any]:
        user_id = turn.event["user_id"]
        return {"from_user_id": int(user_id) if user_id.isdecimal() else None}

    def place_of(self, turn: Turn) -> str:
        if turn.event["is_dm"]:
            return f"a direct message on {self.label}"
        name = turn.event.get("channel_name")
        return f"{f'the channel {as_name(name)}' if name else 'a channel'} on {self.label}"

    def command_of(self, turn: Turn) -> Command:
        used = turn.event.get("command")
        if used and used["action"] != "send":
            return Command(used["action"], turn.text, used["mode"])
        return replace(super().command_of(turn), mode=used["mode"] if used else "")

    def instead_of_public_recap(self, turn: Turn) -> str | None:
        """A private command in a channel uses the same thread as a mention there."""
        is_private = turn.event["is_dm"] or turn.event.get("command", {}).get("private")
        command = self.Config.parse(turn.config).slash_command
        return PUBLIC_RECAP.format(command=command) if command and not is_private else None

    def conclude(self, turn: Turn, ending: Ending) -> Ending:
        if "relayed" in turn.event:
            return ending
        if "command" in turn.event:
            ending = replace(ending, once=None)  # A command must be answered, so repeat the notice.
        if ending.outcome in RETRYABLE:
            return ending  # An operator's retry needs the text.
        return ending.writing(lambda db: inbound.drop_text(db, self.platform_name, turn))

    def deliver(self, db: Connection, turn: Turn, text: str) -> None:
        self.post(db, turn, Destination(self.platform_name, turn.event["channel_id"]), text)
        if "command" in turn.event and "relayed" not in turn.event:
            inbound.mark_answered(db, self.platform_name, turn)

    def announce_outage(self, db: Connection, turn: Turn) -> None:
        self.post(
            db, turn, Destination(self.platform_name, turn.event["channel_id"]), RETRYING_NOTICE
        )

    def post(self, db: Connection, turn: Turn, destination: Destination, text: str) -> None:
        outbox.enqueue(db, self.platform, turn.id, turn.bot.id, destination.channel or "", text)

    def check_destination(self, db: Connection, destination: Destination) -> None:
        if not re.search(self.Config.id_pattern, destination.channel or ""):
            raise Invalid({"": f"{destination.channel!r} is not a channel's id on {self.label}"})

    def reason_not_to_post(self, db: Connection, bot: Bot, destination: Destination) -> str | None:
        is_on = db.scalar(_IS_ENABLED, {"bot_id": bot.id, "activity": self.type})
        return None if is_on else f"the bot needs the {self.type} activity to post on {self.label}"

    def can_send_now(self, db: Connection, bot: Bot, destination: Destination) -> bool:
        return outbox.is_flowing(db, self.platform_name, bot.id, destination.channel or "")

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
            yield "respond_in_dm is off, so it ignores DMs"
        for key, ids in parsed:
            if key.startswith(("allowed_", "blocked_")) and ids:
                yield f"{key}: {', '.join(ids)}"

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


def activity_for(platform: Platform) -> type[PlatformChat]:
    """The class to name in the registry, or in a `botworker.activities` entry point."""
    members = {"type": f"{platform.name}_chat", "label": platform.label, "Config": platform.Config}
    members |= {"platform": platform, "platform_name": platform.name}
    return type(f"{type(platform).__name__}Chat", (PlatformChat,), members)


def installed_platforms() -> dict[str, Platform]:
    chats = chat_activities().items()
    return {name: chat.platform for name, chat in chats if isinstance(chat, PlatformChat)}
