"""The interface of an activity."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from sqlalchemy import Connection

from botworker.bots.bot import Bot
from botworker.bots.roster import Roster
from botworker.middleware.entries import PipelineConfig, check_entries
from botworker.turns.turn import Ending, Respond, Turn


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


class Activity(ABC):
    type: ClassVar[str]
    label: ClassVar[str]
    reactive: ClassVar[bool] = True
    Config: ClassVar[Any] = PipelineConfig

    @abstractmethod
    def route(self, event: Event, roster: Roster) -> Iterable[Addressee]:
        """Which bots get a turn for this event. Runs in the listener, so it must be quick."""

    @abstractmethod
    def handle(self, turn: Turn, respond: Respond) -> Ending:
        """Decline the turn, or build a context and pass it to `respond`."""

    @abstractmethod
    def deliver(self, db: Connection, turn: Turn, text: str) -> int | None:
        """Post a reply in the transaction that ends the turn, or raise `Undeliverable`."""

    def check(self, config: Any) -> None:
        """Raise `Invalid` if an operator should not be allowed to save this config."""
        check_entries(self.Config.parse(config).middleware)

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        """What limits where this bot speaks, for `botworker doctor`."""
        return iter(())
