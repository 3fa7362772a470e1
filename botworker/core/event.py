"""What happened, who did it and where, in one shape for every platform."""

from collections.abc import Mapping
from dataclasses import dataclass, field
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

    @property
    def conversation(self) -> str:
        return conversation_of(self.person, self.place)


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
