"""The one way by which anything that a bot says reaches a place."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from sqlalchemy import Connection

from botworker.activities import offers
from botworker.core.bot import Bot
from botworker.core.errors import Invalid
from botworker.core.event import ChatEvent, Choice, Place
from botworker.core.registry import chat_activities
from botworker.core.turn import Turn, Undeliverable

_ROLE = re.compile(r"<@&[0-9]{1,20}>|(?<!\w)@room\b|<!(?:here|channel|subteam\^[A-Z0-9]{1,20})>")


@dataclass(frozen=True)
class Extras:
    """What a post has besides its text. A platform leaves out what it cannot do."""

    reply_to: ChatEvent | None = None
    """A message in the same place. The post goes into its thread too."""
    choices: Sequence[Choice] = ()
    pings: Sequence[str] = ()
    """From `pings_in`. No other mention in the text alerts anyone."""


PLAIN = Extras()


class Outlet(ABC):
    """A platform's side of the door. Its chat activity fills this in."""

    type: ClassVar[str]
    label: ClassVar[str]

    @abstractmethod
    def find_place(self, db: Connection, place: Place) -> Place:
        """The place as events spell it. Raises `Invalid` if there can be no such place."""

    @abstractmethod
    def reason_not_to_post(
        self, db: Connection, bot: Bot, place: Place, origin: ChatEvent | None = None
    ) -> str | None:
        """A block, a ban, or a place that is closed or not accepted.

        `origin` is the event of a member whom the post is for. It is refused wherever a new
        message of theirs would be.
        """

    def can_send_now(self, db: Connection, bot: Bot, place: Place) -> bool:
        return True

    @abstractmethod
    def write(
        self, db: Connection, turn: Turn, place: Place, text: str, extras: Extras = PLAIN
    ) -> int | None:
        """Store the post. Returns its id if it is a message of the local chat."""

    def reply_as_insert(self, turn: Turn, text: str) -> tuple[str, dict[str, Any]] | None:
        """If one INSERT does all of `write`: its SQL for `turns.finish_posting`, and its values."""
        return None


def say(
    db: Connection,
    turn: Turn,
    place: Place,
    text: str,
    origin: ChatEvent | None = None,
    extras: Extras = PLAIN,
) -> int | None:
    """Call it in the transaction that ends the turn, so that the text is posted exactly once."""
    outlet = outlet_for(place)
    # Before a chat activity answers a message, it has applied the same rules to that message.
    is_reply = turn.activity == outlet.type
    if not is_reply and (reason := outlet.reason_not_to_post(db, turn.bot, place, origin)):
        raise Undeliverable(reason)
    if extras.choices:
        offers.record(db, turn, place, extras.choices)
    return outlet.write(db, turn, place, text, extras)


def pings_in(own_text: str) -> list[str]:
    """The roles that an operator names. Give it their text before anything is filled in."""
    return list(dict.fromkeys(_ROLE.findall(own_text)))


def find_place(db: Connection, written: str | Place) -> Place:
    """A place that an operator has named. Raises `Invalid` if there can be no such place."""
    place = written if isinstance(written, Place) else Place.parse(written)
    return outlet_for(place).find_place(db, place)


def outlet_for(place: Place) -> Outlet:
    if outlet := chat_activities().get(place.platform):
        return outlet
    known = ", ".join(name for name, chat in chat_activities().items() if chat.can_post_unasked)
    raise Invalid({"": f"unknown platform {place.platform!r}; use one of {known}"})
