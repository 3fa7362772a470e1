"""The interface of an activity."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities import door, overheard
from botworker.bots.roster import Roster
from botworker.core.chat import Guardrails, Incoming
from botworker.core.event import Event, Interest
from botworker.core.registry import chats_by_type
from botworker.core.text import storable
from botworker.core.turn import Ending, Respond, Turn, Undeliverable
from botworker.middleware.entries import PipelineConfig, check_pipeline

_OFF = ("false", "0", "no", "off", "f", "n")

_SUBMIT = text(f"""
    INSERT INTO botworker.inbox (activity, key, payload, text)
    VALUES (:activity, :key, CAST(:payload AS jsonb), :text)
    RETURNING pg_notify('{database.CHANNEL}', '')
""")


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
    """A reason for a bot to speak. The engine calls `route`, `read`, `handle` and `deliver`."""

    type: ClassVar[str]
    label: ClassVar[str]
    listens_to: ClassVar[str | None] = None
    """Another activity whose events this one is offered too, such as `local_chat`."""
    Config: ClassVar[Any] = PipelineConfig

    def wants(self, config: Any) -> Iterable[Interest]:
        """What a bot with this config is to overhear. Each such event is offered to `route`."""
        return ()

    def wanted_now(self, db: Connection) -> Iterable[tuple[int, Interest]]:
        """Like `wants`, by bot, for what no config says. Asked again when the roster changes."""
        return ()

    def route(self, event: Event, roster: Roster) -> Iterable[Addressee]:
        """Which bots get a turn for this event. Runs in the listener, so it must be quick."""
        return ()

    def read(self, turn: Turn) -> Incoming | Ending:
        """Fetch the message that the turn answers, or end a turn that the bot must ignore."""
        chat = chats_by_type().get(self.listens_to or "")
        if overheard.is_overheard(turn.event):
            incoming = overheard.read(turn)
        else:
            incoming = (chat and chat.overheard(turn)) or turn.incoming
        if isinstance(incoming, Ending):
            return incoming
        return replace(incoming, guardrails=guardrails_in(turn.config, default=False))

    @abstractmethod
    def handle(self, turn: Turn, respond: Respond) -> Ending:
        """Decline the turn, or build a context and pass it to `respond`."""

    def deliver(self, db: Connection, turn: Turn, text: str) -> int | None:
        """Post a reply in the transaction that ends the turn. By default, where its event was."""
        if turn.place is None:
            raise Undeliverable(f"the event has no place, and {self.type} has no `deliver`")
        return door.say(db, turn, turn.place, text)

    def check(self, db: Connection, config: Any) -> None:
        """Raise `Invalid` if an operator should not be allowed to save this config."""
        self.Config.parse(config)
        check_pipeline(config)

    @classmethod
    def submit(cls, db: Connection, event: Event) -> None:
        """Put an event into the inbox. One whose key has been seen before makes no second turn."""
        values = {"activity": cls.type, "key": event.key, "text": event.text}
        db.execute(_SUBMIT, values | {"payload": json.dumps(event.payload)})


def guardrails_in(config: Any, *, default: bool) -> Guardrails | None:
    """A mistake elsewhere in the config does not switch them off."""
    stored = config if isinstance(config, dict) else {}
    wish, resources = stored.get("guardrails"), stored.get("crisis_resources")
    if not (default if wish is None else str(wish).lower() not in _OFF):
        return None
    return Guardrails(resources.strip() if isinstance(resources, str) else "", wish is not None)
