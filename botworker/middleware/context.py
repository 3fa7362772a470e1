"""What a bot is about to ask its model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from botworker.bots.bot import Bot


@dataclass(kw_only=True, slots=True)
class BotContext:
    system_prompt: str
    incoming_message: str
    conversation_history: list[dict[str, str]] = field(default_factory=list)

    bot: Bot
    from_user_id: int | None = None
    from_username: str | None = None
    room_id: int | None = None
    to_user_id: int | None = None
    activity_config: Mapping[str, Any] = field(default_factory=dict)
