"""A member's request through `/v1`. The caller brings the history, and the bot keeps none."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from botworker.activities.activity import crisis_resources_in
from botworker.core.chat import LOCAL, Address, ChatMessage, Incoming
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

    def address_of(self, event: Mapping[str, Any]) -> Address:
        """The same person as in the web chat, so that their caps and their erasure cover both."""
        return Address(LOCAL, event["user_id"])

    def conversation_of(self, address: Address, key: str) -> str:
        return f"api:{address.user}:{key}"  # Requests do not wait for one another.

    def has_threads(self, config: Any) -> bool:
        return False

    def keeps_thread(self, turn: Turn) -> bool:
        return False

    def read(self, turn: Turn) -> Incoming | Ending:
        if isinstance(incoming := super().read(turn), Ending):
            return incoming
        resources = crisis_resources_in(turn.config, default=LocalChat().has_threads(turn.config))
        return replace(incoming, thread=None, crisis_resources=resources)

    def fetch(self, db: Connection, turn: Turn, config: Any) -> Incoming:
        *earlier, last = self.request_of(db, turn)["messages"]
        name, senders = turn.event["username"], {"assistant": turn.bot.user_id, "user": 0}
        history = [
            ChatMessage(0, senders[one["role"]], name, one["text"], attachments=one["files"])
            for one in earlier
        ]
        return Incoming(last["text"], name, history, attachments=last["files"])

    def is_from_admin(self, turn: Turn) -> bool:
        return bool(turn.event["is_admin"])

    def ids_for_steps(self, turn: Turn) -> dict[str, Any]:
        return {"from_user_id": turn.event["user_id"], "to_user_id": turn.bot.user_id}
