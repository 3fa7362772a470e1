"""Members, places and what was said there, in one shape for every platform."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from botworker.core.bot import Bot

LOCAL = "local"
"""The name of the platform whose messages are in our own database."""
ONLY_FILES = "(See the attachment.)"
"""Stands for the text of a message that has files and no words."""


@dataclass(frozen=True)
class Address:
    """One member in one place: a channel, or with none their DMs."""

    platform: str
    user: int | str
    channel: int | str | None = None

    @property
    def person(self) -> str:
        return f"{self.platform}:{self.user}"

    @property
    def conversation(self) -> str:
        place = "dm" if self.channel is None else f"ch:{self.channel}"
        return f"{self.platform}:{place}:{self.user}"


@dataclass(frozen=True)
class Destination:
    """Where a bot posts unasked: a channel, or one member's DMs."""

    platform: str
    channel: str | None = None
    user: str | None = None


@dataclass(frozen=True)
class ChatMessage:
    """An earlier message, for history or a digest."""

    id: int
    user_id: int | str
    username: str
    body: str
    is_filtered: bool = False
    """`body` is what the bot's steps left of the message, when it had its turn."""
    attachments: Sequence[str] = ()


@dataclass(frozen=True)
class Thread:
    """What a bot remembers at one address. One that is not stored yet has the defaults."""

    bot: Bot
    address: Address
    mode: str | None = None
    notes: list[str] = field(default_factory=list)
    memory_enabled: bool = True
    care_turns: int = 0
    """For how many more messages the guidance for a crisis stays in the prompt."""
    history: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Incoming:
    """The message that a turn answers, and what was read along with it."""

    text: str = ""
    username: str | None = None
    history: Sequence[ChatMessage] = ()
    was_filtered: bool = False
    """An earlier run of this turn has stored what the steps left of the message."""
    thread: Thread | None = None
    crisis_resources: str | None = None
    """None if the bot has no guardrails here, and empty for the site's own resources."""
    attachments: Sequence[str] = ()
    """The ids of the message's files."""
    quote: ChatMessage | None = None
    """The message that this one replies to or forwards."""
    nearby: Sequence[ChatMessage] = ()
    """What others have lately written in the channel, the oldest first."""
    guest_cap: Decimal | None = None
    """What all senders of this one's kind may spend in a day together."""
