"""Reading what a bot has overheard, for the turns of an activity that `wants` it.

A message comes as a `ChatEvent` with its present text. One that was deleted, or whose author is
blocked or erased, is left out, and so is everything that bots wrote.
"""

import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from sqlalchemy import Connection

from botworker import database
from botworker.bots.roster import Listing, Roster
from botworker.conversations import quotations
from botworker.core.bot import Bot
from botworker.core.chat import ChatMessage, Incoming
from botworker.core.event import ChatEvent, Interest, Kind, Person, Place
from botworker.core.registry import chats_by_type
from botworker.core.turn import Ending, Outcome, Turn

MOST_MESSAGES = 200


class Hearing:
    """A platform's side of overhearing and of commands. Its chat activity fills this in."""

    def spelt(self, place: Place) -> Place:
        """The place as events have it, where an operator can write it in several ways."""
        return place

    def watch(self, db: Connection, interests: Sequence[Interest]) -> None:
        """The listener calls this with all interests on the platform, whenever they change."""

    def heard_by(self, event: ChatEvent, bot: Listing, roster: Roster) -> ChatEvent | None:
        """The event as that bot's activities get it, if at all. Runs in the listener."""
        return event

    def commanded(self, db: Connection, event: ChatEvent, roster: Roster) -> list[int]:
        """The bots for which the event is a command and no message. Runs in the listener."""
        return []

    def reason_not_to_hear(self, db: Connection, bot: Bot, event: ChatEvent) -> str | None:
        """A block, a ban, or a place that is closed or not accepted."""
        return None

    def is_up_to_date(self, db: Connection, bot: Bot) -> bool:
        """False while people may have written something that has not reached us yet."""
        return True

    def is_open_to_all(self, db: Connection, bot_id: int, event: ChatEvent) -> bool:
        """Whether every member, and so every moderator, can read it. In doubt they cannot."""
        return False

    def person_in(self, db: Connection, bot: Bot, event: ChatEvent) -> Person:
        """With their name and their role."""
        return event.person

    def heard_around(
        self, db: Connection, bot: Bot, place: Place, message_id: str, before: int, after: int
    ) -> list[ChatEvent]:
        """That message and its neighbours, the oldest first."""
        return []

    def fetch_heard_files(self, turn: Turn, message: ChatEvent) -> list[str]:
        return []

    def typed_in(self, db: Connection, turn: Turn) -> tuple[str, ChatMessage | None] | None:
        """The words of a command, and the message that it is about. None if they are gone."""
        return None

    def has_files(self, db: Connection, event: ChatEvent) -> bool:
        return bool(event.files)

    def answer_command(self, db: Connection, turn: Turn, answer: str | None) -> None:
        """Tell the person, as privately as the platform can. Called also with nothing to tell."""


def is_overheard(payload: Any) -> bool:
    return "kind" in payload and payload.get("via") in chats_by_type()


def event_of(turn: Turn) -> ChatEvent:
    """What the turn is for. Its text, its title and its files come from `message`."""
    return chats_by_type()[turn.event["via"]].event_of(turn.event)


def read(turn: Turn) -> Incoming | Ending:
    """The turn's event as it stands now. This is what `Activity.read` does by default."""
    event, chat = event_of(turn), chats_by_type()[turn.event["via"]]
    with database.connect() as db:
        if reason := chat.reason_not_to_hear(db, turn.bot, event):
            return Ending(Outcome.SKIPPED, reason)
        words = ""
        if event.kind in (Kind.MESSAGE, Kind.EDIT):
            if (found := message(turn, db=db)) is None:
                return Ending(Outcome.SKIPPED, "the message was deleted, or is no longer kept")
            words = found.text
        return Incoming(words, chat.person_in(db, turn.bot, event), event.place)


def message(turn: Turn, id: str | None = None, *, db: Connection | None = None) -> ChatEvent | None:
    """The turn's own message, or another one in its place."""
    return next(iter(around(turn, id, db=db)), None)


def around(
    turn: Turn,
    id: str | None = None,
    *,
    before: int = 0,
    after: int = 0,
    db: Connection | None = None,
) -> list[ChatEvent]:
    """A message with some before and after it, the oldest first. Empty if the message is gone.

    Their authors are noted, so that an erasure finds the turn's trace. With `db` they are not: that
    is for a last look in the transaction that ends the turn, whose result reaches no model.
    """
    event, started = event_of(turn), time.monotonic()
    anchor = id or event.message_id or ""
    limits = min(before, MOST_MESSAGES), min(after, MOST_MESSAGES)
    with nullcontext(db) if db else database.connect() as connection:
        chat = chats_by_type()[turn.event["via"]]
        found = chat.heard_around(connection, turn.bot, event.place, anchor, *limits)
    if not any(one.message_id == anchor for one in found):
        return []
    others = [ChatMessage(0, one.person.id, "", "") for one in found if one.person != event.person]
    if db is None:
        quotations.record(turn, Incoming(person=event.person, nearby=others), read_at=started)
    return found


def fetch_files(turn: Turn, messages: Sequence[ChatEvent]) -> list[str]:
    """Download those messages' files. With the ids as `Incoming.attachments`, the model sees them.

    The messages are from `message` or `around`. Hold no connection during this call.
    """
    chat = chats_by_type()[turn.event["via"]]
    return [id for one in messages if one.files for id in chat.fetch_heard_files(turn, one)]
