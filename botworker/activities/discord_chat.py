"""Answering DMs, mentions and the slash command on Discord."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, field_validator
from sqlalchemy import Connection

from botworker import database
from botworker.activities.activity import Activity, Addressee, Event
from botworker.bots.bot import Bot
from botworker.bots.roster import Roster
from botworker.conversations.converse import Conversation, ConversationConfig
from botworker.conversations.requests import Request, parse_request
from botworker.conversations.threads import Address
from botworker.discord import messages, replies
from botworker.discord.invitation import invite_link
from botworker.errors import Invalid
from botworker.guardrails.care import despite_bad_config
from botworker.middleware.context import BotContext
from botworker.turns.limits import refusal
from botworker.turns.turn import Ending, Outcome, Respond, Turn
from config.models import lowered

HINT = "I can only read text. Write your message in a DM, or after mentioning me."
PUBLIC_RECAP = "A recap can hold what you told me in private. Ask with `{command}`, privately."

SNOWFLAKE = r"^[0-9]{1,20}$"
Snowflake = Annotated[str, Field(pattern=SNOWFLAKE)]


class DiscordChatConfig(ConversationConfig):
    memory: Annotated[Literal["thread"], BeforeValidator(lowered)] = "thread"
    token_env: str = Field("DISCORD_TOKEN", pattern=r"^[A-Z][A-Z0-9_]*$", max_length=60)
    command: str = Field(
        "/fun utility chat", pattern=r"^/?[a-z0-9_-]{1,32}( [a-z0-9_-]{1,32}){0,2}$"
    )
    respond_in_dm: bool = True
    allowed_guild_ids: tuple[Snowflake, ...] = ()
    allowed_channel_ids: tuple[Snowflake, ...] = ()
    blocked_user_ids: tuple[Snowflake, ...] = ()

    @field_validator("token_env")
    @classmethod
    def _is_no_other_secret(cls, name: str) -> str:
        if re.search("(KEY|PASS|PASSWORD|SECRET|URL)$", name):
            raise ValueError("its value is sent to Discord, so it cannot be another secret")
        return name

    @property
    def command_path(self) -> tuple[str, ...]:
        return tuple(self.command.removeprefix("/").split())

    def objection(self, event: Mapping[str, Any]) -> str | None:
        if event["user_id"] in self.blocked_user_ids:
            return f"user {event['user_id']} is in blocked_user_ids"
        if event["guild_id"] is None:
            return None if self.respond_in_dm else "respond_in_dm is off"
        if self.allowed_guild_ids and event["guild_id"] not in self.allowed_guild_ids:
            return f"server {event['guild_id']} is not in allowed_guild_ids"
        here = {event["channel_id"], event["parent_id"]}
        if self.allowed_channel_ids and not here.intersection(self.allowed_channel_ids):
            return f"channel {event['channel_id']} is not in allowed_channel_ids"
        return None


class DiscordChat(Activity):
    type = "discord_chat"
    label = "Discord"
    Config = DiscordChatConfig

    def route(self, event: Event, roster: Roster) -> Iterator[Addressee]:
        address = address_of(event.payload)
        yield Addressee(event.payload["bot_id"], address.conversation, address.person)

    def handle(self, turn: Turn, respond: Respond) -> Ending:
        ending = self._answer(turn, respond)
        if "command" in turn.event:
            ending = replace(ending, once=None)  # A command must be answered, so repeat the notice.
        if ending.outcome in (Outcome.FAILED, Outcome.OVER_BUDGET):
            return ending  # An operator's retry needs the text.
        return ending.writing(lambda db: messages.drop_message_text(db, turn))

    def deliver(self, db: Connection, turn: Turn, text: str) -> None:
        replies.enqueue(db, turn.id, turn.bot.id, turn.event["channel_id"], text)
        if "command" in turn.event:
            messages.mark_answered(db, turn)

    def check(self, db: Connection, config: Any) -> None:
        super().check(db, config)
        DiscordChatConfig.parse(config).check_mode()

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        parsed = DiscordChatConfig.parse(config)
        if not parsed.respond_in_dm:
            yield "respond_in_dm is off, so it ignores DMs"
        for key in ("allowed_guild_ids", "allowed_channel_ids", "blocked_user_ids"):
            if ids := getattr(parsed, key):
                yield f"{key}: {', '.join(ids)}"

    def trouble(self, db: Connection, bot_id: int) -> str | None:
        application = replies.application_of(db, bot_id)
        if application and application.problem:
            return str(application.problem)
        if not (application and application.is_served):
            return "no gateway is connected; set the token and restart, or run `botworker discord`"
        return None

    def facts(self, db: Connection, bot_id: int) -> dict[str, str]:
        application = replies.application_of(db, bot_id)
        if not (application and application.application_id):
            return {}
        link = invite_link(application.application_id)
        return {"invite link": link, "unsent messages": str(application.unsent)}

    def _answer(self, turn: Turn, respond: Respond) -> Ending:
        with database.connect() as db:
            message = messages.message_text(db, turn)
        try:
            config = DiscordChatConfig.parse(turn.config)
        except Invalid as error:
            return despite_bad_config(turn, error, message or "")
        if objection := config.objection(turn.event):
            return Ending(Outcome.SKIPPED, objection)
        if message is None:
            return Ending(Outcome.SKIPPED, "the message's text is no longer kept")
        ctx = BotContext(
            system_prompt=turn.bot.system_prompt,
            incoming_message=message,
            bot=turn.bot,
            from_user_id=int(turn.event["user_id"]),
            from_username=turn.event["username"],
            activity_config=turn.config or {},
        )
        request = parse_request(message, turn.bot.name)
        if command := turn.event.get("command"):
            request = (
                request if command["action"] == "send" else Request(command["action"], message)
            )
            request = replace(request, mode=command["mode"])
        if request == Request("send", ""):
            return refusal(turn, ctx) or Ending(Outcome.REPLIED, "the message has no text", HINT)
        conversation = Conversation(turn, config, address_of(turn.event), respond)
        if turn.event["guild_id"] and not (command and command["private"]):
            reply = PUBLIC_RECAP.format(command="/" + " ".join(config.command_path))
            conversation = replace(conversation, public_recap=reply)
        return conversation.answer(ctx, request)


def address_of(event: Mapping[str, Any]) -> Address:
    return Address("discord", event["user_id"], event["channel_id"] if event["guild_id"] else None)
