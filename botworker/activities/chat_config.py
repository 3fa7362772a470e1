"""What a bot's config says on every platform where it chats."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field

from botworker.conversations.wording import COMPANION_MODE, NO_MODE
from botworker.core.bot import BlankAsNone, Bot
from botworker.core.errors import Invalid
from botworker.core.event import ChatEvent, Place
from botworker.middleware.entries import PipelineConfig
from config.models import lowered


class ChatConfig(PipelineConfig):
    connection_keys: ClassVar[frozenset[str]] = frozenset()
    """With a mistake in one of these, the gateway cannot connect. It passes over any other."""

    memory: Annotated[Literal["shared", "thread"], BeforeValidator(lowered)] = "shared"
    default_mode: Annotated[
        Annotated[str, Field(max_length=100)] | None, BeforeValidator(lowered), BlankAsNone
    ] = None
    guardrails: bool | None = None
    crisis_resources: str = Field("", max_length=2000)
    respond_in_dm: bool = True
    blocked_user_ids: tuple[int | str, ...] = ()
    channel_context: int = Field(0, ge=0, le=100)
    """With threads, how many of a channel's latest messages the bot sees."""

    @classmethod
    def usable_part(cls, stored: Any) -> Self:
        """Without the keys that have mistakes, unless a connection needs them."""
        try:
            return cls.parse(stored)
        except Invalid as error:
            bad = {path.partition(".")[0] for path in error.problems}
            if bad & {"", *cls.connection_keys}:
                raise
        return cls.parse({key: stored[key] for key in stored.keys() - bad})

    def mode_of(self, bot: Bot) -> str:
        """A bot with no system prompt has no character of its own, so it is a companion."""
        return self.default_mode or (NO_MODE if bot.system_prompt.strip() else COMPANION_MODE)

    def blocks(self, user_id: str | None) -> bool:
        return user_id in [str(blocked) for blocked in self.blocked_user_ids]

    def reason_to_ignore(self, event: ChatEvent) -> str | None:
        if self.blocks(event.person.id):
            return f"user {event.person.id} is blocked"
        if event.place.is_dm and not self.respond_in_dm:
            return "the bot does not answer direct messages"
        return None

    def reason_to_avoid(self, place: Place) -> str | None:
        """Why the place is outside those to which the bot is limited."""
        return None
