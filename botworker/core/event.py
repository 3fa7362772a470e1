"""What happened, who did it and where, in one shape for every platform."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, Self

from botworker.core.errors import Invalid

LOCAL = "local"
"""The name of the platform whose messages are in our own database."""


class Role(StrEnum):
    MEMBER = "member"
    MODERATOR = "moderator"
    ADMIN = "admin"

    @property
    def is_staff(self) -> bool:
        return self is not Role.MEMBER


class Kind(StrEnum):
    ADDRESSED = "addressed"
    """A DM, a mention or a reply to the bot. It is for the platform's chat activity."""
    MESSAGE = "message"
    """Anything that a person writes in a channel, also if it addresses a bot."""
    EDIT = "edit"
    DELETION = "deletion"
    """It does not say whose message that was."""
    SOLVED = "solved"
    """A forum post was closed or tagged as solved. It does not say by whom."""
    JOIN = "join"
    REACTION = "reaction"
    REACTION_REMOVED = "reaction_removed"
    BUTTON = "button"
    """It becomes a command, and is offered to no activity."""


@dataclass(frozen=True)
class Person:
    """Someone on a platform. As text, a person is `PLATFORM:ID`."""

    platform: str
    id: str
    name: str | None = field(default=None, compare=False)
    role: Role = field(default=Role.MEMBER, compare=False)
    is_anonymous: bool = field(default=False, compare=False)
    """The next message with this id could be someone else's."""

    def __str__(self) -> str:
        return f"{self.platform}:{self.id}"


@dataclass(frozen=True)
class Place:
    """A channel, or one member's DMs. As text they are `PLATFORM:ID` and `PLATFORM:@ID`."""

    platform: str
    channel: str | None = None
    """Outside platforms give DMs a channel too."""
    user: str | None = None
    """Whose DMs these are."""
    description: str = field(default="this chat", compare=False)
    """For `{{place}}` in a system prompt."""

    @classmethod
    def parse(cls, written: str) -> Self:
        platform, _, id = written.strip().partition(":")
        if not (platform and id) or len(id.split()) != 1:
            raise Invalid({"": f"write {written[:50]!r} as PLATFORM:ID, such as local:1"})
        is_dm = id.startswith("@")
        return cls(platform.lower(), user=id[1:]) if is_dm else cls(platform.lower(), id)

    @property
    def is_dm(self) -> bool:
        return self.user is not None

    def __str__(self) -> str:
        return f"{self.platform}:{f'@{self.user}' if self.is_dm else self.channel}"


@dataclass(frozen=True)
class Event:
    """Something that happened. A turn for it has the payload as `event`, and the text as `text`."""

    key: str
    payload: Mapping[str, Any]
    text: str
    person: Person | None = None
    place: Place | None = None


@dataclass(frozen=True)
class ChatEvent(Event):
    """Something that a person did in a place."""

    person: Person = field()
    place: Place = field()
    is_hidden: bool = False
    """It happened in a channel, but only this person sees it and its answer."""
    kind: Kind = Kind.ADDRESSED
    bot_id: int | None = None
    """The bot that has overheard it."""
    message_id: str | None = None
    """The message that was written, edited, deleted or reacted to."""
    link: str | None = None
    within: tuple[Place, ...] = ()
    """The wider places: a thread's channel or forum, and the server."""
    reply_to: str | None = None
    """The id of the message that this one replies to."""
    reply_to_user: str | None = None
    """The id of that message's author, where the platform says."""
    mentions: tuple[str, ...] = ()
    """Whom it mentions: ids, or names in the web chat and on IRC."""
    files: tuple[str, ...] = ()
    """The names of its files."""
    thread: str | None = None
    """The same for all messages of one thread or forum post, and None outside any."""
    title: str | None = None
    """That of its thread or forum post."""
    opens_thread: bool = False
    addresses_bot: bool = False
    """It is also a mention, a reply to a bot or a command, and is answered as that."""
    emoji: str | None = None
    sent_at: datetime | None = None
    """Set on a message that is read back."""
    is_solved: bool = False
    """Set on a message that is read back, if its forum post was solved or closed."""

    @property
    def conversation(self) -> str:
        return conversation_of(self.person, self.place)


@dataclass(frozen=True)
class Interest:
    """What an activity wants to hear in a channel and its threads, or in a whole server."""

    place: Place
    kinds: Collection[Kind] = (Kind.MESSAGE,)
    keep_seconds: float = 3600
    """For how long the messages of an outside platform can be read back."""
    needs_roles: bool = False
    """Whether it matters who moderates there, which can take a request for each message."""


@dataclass(frozen=True)
class Choice:
    """What a post offers: a button, or a reaction and a command where there are no buttons."""

    label: str
    command: str
    """The name of the command that choosing it gives, such as `approve`."""
    subject: int
    """The id of what the command is about."""
    emoji: str


def conversation_of(person: Person, place: Place) -> str:
    """The name of what one member and a bot say to each other in one place."""
    return f"{person.platform}:{'dm' if place.is_dm else f'ch:{place.channel}'}:{person.id}"


def local_person(user_id: int) -> Person:
    return Person(LOCAL, str(user_id))
