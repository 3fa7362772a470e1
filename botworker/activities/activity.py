"""The interface of an activity."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from sqlalchemy import Connection, text

from botworker import database
from botworker.bots.roster import Roster
from botworker.core import registry
from botworker.core.bot import Bot
from botworker.core.chat import Incoming
from botworker.core.text import storable
from botworker.core.turn import Ending, Respond, Turn
from botworker.middleware.entries import PipelineConfig, check_pipeline

_OFF = ("false", "0", "no", "off", "f", "n")

_SUBMIT = text(f"""
    INSERT INTO botworker.inbox (activity, key, payload, text)
    VALUES (:activity, :key, CAST(:payload AS jsonb), :text)
    RETURNING pg_notify('{database.CHANNEL}', '')
""")


@dataclass(frozen=True)
class Event:
    """Something that happened. A turn for it has the payload as `event`, and the text as `text`."""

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
    """A reason for a bot to speak. For each turn the engine calls `read`, applies the limits and
    the crisis check, calls `handle`, then `conclude`, and has `deliver` post the reply.
    """

    type: ClassVar[str]
    label: ClassVar[str]
    reactive: ClassVar[bool] = True
    listens_to: ClassVar[str | None] = None
    """Another activity whose events this one is offered too, such as `local_chat`."""
    config_from: ClassVar[str | None] = None
    """Another activity whose switch and config this one uses, having none of its own."""
    can_be_retried: ClassVar[bool] = True
    """False if nobody could receive the answer of a later try."""
    Config: ClassVar[Any] = PipelineConfig

    def route(self, event: Event, roster: Roster) -> Iterable[Addressee]:
        """Which bots get a turn for this event. Runs in the listener, so it must be quick."""
        return ()

    def read(self, turn: Turn) -> Incoming | Ending:
        """Fetch the message that the turn answers, or end a turn that the bot must ignore."""
        source = registry.activities().get(self.listens_to or "")
        text = turn.text or (source.text_of(turn) if source else "")
        return Incoming(text, crisis_resources=crisis_resources_in(turn.config, default=False))

    def text_of(self, turn: Turn) -> str:
        """The text of an event of ours, for the turn of an activity that listens to us."""
        return ""

    @abstractmethod
    def handle(self, turn: Turn, respond: Respond) -> Ending:
        """Decline the turn, or build a context and pass it to `respond`."""

    def place_of(self, turn: Turn) -> str:
        """Where the turn takes place, in words, for `{{place}}` in a system prompt."""
        return "this chat"

    def audience_of(self, turn: Turn) -> str:
        """A key for those who see the turn's reply, so that a notice reaches them only once."""
        return turn.conversation

    def is_from_admin(self, turn: Turn) -> bool:
        """Whether the turn may use the tools that are for admins only."""
        return False

    def is_private(self, turn: Turn) -> bool:
        """Whether the turn may use the tools that are for DMs only."""
        return False

    def allows_tools(self, turn: Turn) -> bool:
        return True

    def attachments_of(self, turn: Turn) -> Sequence[str]:
        """The ids of the message's files. It is asked only once the turn has passed the limits."""
        return turn.incoming.attachments

    def conclude(self, turn: Turn, ending: Ending) -> Ending:
        """A last look at the ending, also at one for which `handle` was never called."""
        return ending

    @abstractmethod
    def deliver(self, db: Connection, turn: Turn, text: str) -> int | None:
        """Post a reply in the transaction that ends the turn, or raise `Undeliverable`."""

    def announce_outage(self, db: Connection, turn: Turn) -> None:  # noqa: B027
        """Called once when a turn starts to wait for a provider, for places that cannot show it."""

    @classmethod
    def submit(cls, db: Connection, event: Event) -> None:
        """Put an event into the inbox. One whose key has been seen before makes no second turn."""
        payload = json.dumps(event.payload)
        db.execute(_SUBMIT, vars(event) | {"activity": cls.type, "payload": payload})

    def check(self, db: Connection, config: Any) -> None:
        """Raise `Invalid` if an operator should not be allowed to save this config."""
        self.Config.parse(config)
        check_pipeline(config)

    def has_threads(self, config: Any) -> bool:
        """Whether the bot keeps a thread for each member. The config may be invalid."""
        return False

    def obstacles(self, db: Connection, bot: Bot, config: Any) -> Iterator[str]:
        """What limits where this bot speaks, for `botworker doctor`."""
        return iter(())

    def trouble(self, db: Connection, bot_id: int) -> str | None:
        """Why the activity cannot work at all just now."""
        return None

    def facts(self, db: Connection, bot_id: int) -> dict[str, str]:
        """What an operator should see beside the bot, such as a link."""
        return {}


def crisis_resources_in(config: Any, *, default: bool) -> str | None:
    """None if the config has no guardrails. A mistake elsewhere in it does not switch them off."""
    stored = config if isinstance(config, dict) else {}
    wish, resources = stored.get("guardrails"), stored.get("crisis_resources")
    is_on = default if wish is None else str(wish).lower() not in _OFF
    return (resources.strip() if isinstance(resources, str) else "") if is_on else None
