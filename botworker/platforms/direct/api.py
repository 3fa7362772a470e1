"""A member's request through `/v1`. The caller brings the history, and the bot keeps none."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from botworker.activities.activity import guardrails_in
from botworker.conversations.wording import NO_MODE
from botworker.core.chat import ChatMessage, Incoming, Thread
from botworker.core.event import LOCAL, ChatEvent, Person, Place, Role
from botworker.core.turn import Ending, Turn
from botworker.platforms.direct.exchanges import DirectChat
from botworker.platforms.local.activity import LocalChat, LocalChatConfig


class ApiChat(DirectChat):
    type = "api_chat"
    label = "the OpenAI API"
    platform_name = "api"
    config_from = LocalChat.type
    Config = LocalChatConfig
    can_be_retried = False  # The caller has had its error, and waits no longer.

    def event_of(self, payload: Mapping[str, Any], key: str = "", text: str = "") -> ChatEvent:
        """The same person as in the web chat, so that their caps and their erasure cover both."""
        # Turns that an earlier release stored say only whether an admin asked.
        role = Role(payload.get("role") or (Role.ADMIN if payload["is_admin"] else Role.MEMBER))
        person = Person(LOCAL, str(payload["user_id"]), payload["username"], role)
        return ChatEvent(key, payload, text, person, Place(self.platform_name, user=person.id))

    def conversation_of(self, event: ChatEvent, key: str) -> str:
        return f"api:{event.person.id}:{key}"  # Requests do not wait for one another.

    def has_threads(self, config: Any) -> bool:
        return False

    def thread_of(self, db: Connection, turn: Turn, event: ChatEvent) -> Thread:
        return Thread(turn.bot, str(event.person), event.conversation)

    def read(self, turn: Turn) -> Incoming | Ending:
        if isinstance(incoming := super().read(turn), Ending):
            return incoming
        guardrails = guardrails_in(turn.config, default=LocalChat().has_threads(turn.config))
        if guardrails and self.Config.usable_part(turn.config).mode_of(turn.bot) != NO_MODE:
            guardrails = replace(guardrails, disclaims_therapy=True)
        return replace(incoming, thread=None, guardrails=guardrails)

    def fetch(self, db: Connection, turn: Turn, event: ChatEvent, config: Any) -> Incoming:
        *earlier, last = self.request_of(db, turn)["messages"]
        name, senders = turn.event["username"], {"assistant": turn.bot.user_id, "user": 0}
        history = [
            ChatMessage(0, senders[one["role"]], name, one["text"], attachments=one["files"])
            for one in earlier
        ]
        return Incoming(
            last["text"], event.person, event.place, history=history, attachments=last["files"]
        )

    def ids_for_steps(self, turn: Turn) -> dict[str, Any]:
        return {"from_user_id": turn.event["user_id"], "to_user_id": turn.bot.user_id}
