"""What was said in a chat, as a turn reads it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from botworker.core.bot import Bot
from botworker.core.event import Person, Place

ONLY_FILES = "(See the attachment.)"
"""Stands for the text of a message that has files and no words."""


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
    """What a bot remembers of one member in one place. One that is not stored has the defaults."""

    bot: Bot
    person: str
    conversation: str
    is_hidden: bool = False
    """Only the member sees this turn. Others in the channel learn nothing of what it adds."""
    mode: str | None = None
    notes: list[str] = field(default_factory=list)
    memory_enabled: bool = True
    care_turns: int = 0
    """For how many more messages the guidance for a crisis stays in the prompt."""
    history: list[dict[str, str]] = field(default_factory=list)


@dataclass(frozen=True)
class Guardrails:
    resources: str = ""
    """Where to find help. Empty for the site's own text."""
    disclaims_therapy: bool = True


@dataclass(frozen=True)
class Incoming:
    """The message that a turn answers, and what was read along with it."""

    text: str = ""
    person: Person | None = None
    place: Place | None = None
    is_hidden: bool = False
    """It was written in a channel, but only its sender sees it and its answer."""
    history: Sequence[ChatMessage] = ()
    was_filtered: bool = False
    """An earlier run of this turn has stored what the steps left of the message."""
    thread: Thread | None = None
    guardrails: Guardrails | None = None
    attachments: Sequence[str] = ()
    """The ids of the message's files."""
    quote: ChatMessage | None = None
    """The message that this one replies to or forwards."""
    nearby: Sequence[ChatMessage] = ()
    """What others have lately written in the channel, the oldest first."""
    guest_cap: Decimal | None = None
    """What all senders of this one's kind may spend in a day together."""
    allows_tools: bool = True
    runs_steps: bool = True
    """False takes the context straight to the model, past the bot's steps and its knowledge."""

    @property
    def username(self) -> str | None:
        return self.person.name if self.person else None
