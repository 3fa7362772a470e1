"""The interface of an activity."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from sqlalchemy import Connection, text

from botworker import database
from botworker.bots.bot import Bot
from botworker.bots.roster import Roster
from botworker.middleware.entries import PipelineConfig, check_entries
from botworker.text import storable
from botworker.turns.turn import Ending, Respond, Turn

_SUBMIT = text(f"""
    INSERT INTO botworker.inbox (activity, key, payload, text)
    VALUES (:activity, :key, CAST(:payload AS jsonb), :text)
    RETURNING pg_notify('{database.CHANNEL}', '')
""")


@dataclass(frozen=True)
class Event:
    """A row of the inbox. Turns keep its payload; its text is only there to route by."""

    key: str
    payload: Mapping[str, Any]
    text: str


@dataclass(frozen=True)
class Addressee:
    """A bot that an event concerns. Turns with the same conversation run one at a time."""

    bot_id: int
    conversation: str
    sender: str | None = None

    def __post_init__(self) -> None:
        # One that Postgres rejected would fail the listener's whole batch, again and again.
        if not (isinstance(self.bot_id, int) and 0 <= self.bot_id < 2**31):
            raise ValueError("bot_id must be a bot's id")
        for name in (self.conversation, "" if self.sender is None else self.sender):
            if not isinstance(name, str) or len(name) > 200 or storable(name) != name:
                raise ValueError("conversation and sender must be text of at most 200 characters")


class Activity(ABC):
    type: ClassVar[str]
    label: ClassVar[str]
    reactive: ClassVar[bool] = True
    listens_to: ClassVar[str | None] = None
    """Another activity whose events this one is offered too, such as `local_chat`."""
    Config: ClassVar[Any] = PipelineConfig

    def route(self, event: Event, roster: Roster) -> Iterable[Addressee]:
        """Which bots get a turn for this event. Runs in the listener, so it must be quick."""
        return ()

    @abstractmethod
    def handle(self, turn: Turn, respond: Respond) -> Ending:
        """Decline the turn, or build a context and pass it to `respond`."""

    @abstractmethod
    def deliver(self, db: Connection, turn: Turn, text: str) -> int | None:
        """Post a reply in the transaction that ends the turn, or raise `Undeliverable`."""

    @classmethod
    def submit(cls, db: Connection, event: Event) -> None:
        """Put an event into the inbox. One whose key has been seen before makes no second turn."""
        payload = json.dumps(event.payload)
        db.execute(_SUBMIT, vars(event) | {"activity": cls.type, "payload": payload})

    def check(self, db: Connection, config: Any) -> None:
        """Raise `Invalid` if an operator should not be allowed to save this config."""
        check_entries(self.Config.parse(config).middleware)

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        """What limits where this bot speaks, for `botworker doctor`."""
        return iter(())

    def trouble(self, db: Connection, bot_id: int) -> str | None:
        """Why the activity cannot work at all just now."""
        return None

    def facts(self, db: Connection, bot_id: int) -> dict[str, str]:
        """What an operator should see beside the bot, such as a link."""
        return {}
