"""A claimed turn, and the ways in which work on it can end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum, auto
from typing import Any, Protocol
from uuid import UUID

from sqlalchemy import Connection

from botworker.core.bot import DEFAULT_SETTINGS, Bot, BotSettings, ToolGrant
from botworker.core.chat import Incoming
from botworker.core.context import BotContext, Cited
from botworker.core.errors import BotworkerError
from botworker.core.event import LOCAL, Person, Place
from botworker.core.language import N_, tr

CHAT_QUEUE = "chat"
SCHEDULED_QUEUE = "scheduled"

APOLOGY = N_("Sorry, something went wrong and I couldn't answer that.")


class Outcome(StrEnum):
    REPLIED = "replied"
    SILENT = "silent"
    SKIPPED = "skipped"
    REFUSED = "refused"
    OVER_BUDGET = "over_budget"
    FAILED = "failed"
    EXPIRED = "expired"
    MISSED = "missed"
    STOPPED = "stopped"
    WOULD_POST = "would_post"


# Outcomes in which the member got no answer, so that another try cannot double one.
RETRYABLE = (Outcome.FAILED, Outcome.EXPIRED, Outcome.OVER_BUDGET, Outcome.MISSED, Outcome.SKIPPED)


class Result(StrEnum):
    """What became of a member's question. Small talk, commands and distress have no result."""

    ANSWERED = "answered"
    UNANSWERED = "unanswered"
    HANDED_OVER = "handed_over"
    FAILED = "failed"


class Mode(StrEnum):
    NORMAL = "normal"
    DRY_RUN = "dry_run"
    """Stops before the model. Nothing is posted or remembered."""
    TRIAL = "trial"
    """Calls the model, at the bot's cost. Nothing is posted or remembered."""


@dataclass(frozen=True)
class Claim:
    """The right to work on a turn. Every write checks that the token is still the turn's."""

    turn_id: int
    token: UUID
    snapshot: str
    """Which transactions had committed at the claim. A wake by any other is news to the turn."""


@dataclass(frozen=True)
class Turn:
    """One bot's handling of one event, as a worker has claimed it."""

    claim: Claim
    bot: Bot
    activity: str
    is_enabled: bool | None
    """None if the bot does not have the activity."""
    config: Any
    event: Mapping[str, Any]
    conversation: str
    sender: str | None
    is_unasked: bool
    """Nobody waits for it, so nobody is owed a notice or an apology."""
    age_seconds: float
    recent_messages: int
    """How many the sender had sent this bot in the minute before, counted up to the limit."""
    crashes: int
    outages: int
    outage_seconds: float
    paid_failures: int
    trace: dict[str, Any] = field(default_factory=dict)
    """Filled in as the turn runs, and stored when it ends."""
    is_overtaking: bool = False
    """An earlier turn waits out an outage. This one runs first, but only if it needs no model."""
    mode: Mode = Mode.NORMAL
    settings: BotSettings = field(default_factory=lambda: DEFAULT_SETTINGS)
    incoming: Incoming = field(default_factory=Incoming)
    in_crisis: bool = False
    """The bot has guardrails, and the message clearly suggests a crisis."""
    needs_care: bool = False
    """The guardrails see signs of distress, in this message or a recent one."""
    is_stopped: bool = False
    """Its member has stopped it. It runs only to remember the message, and says nothing."""
    journal: Sequence[Any] = ()
    """The entries that an earlier run of this turn has written, each with its number."""

    @property
    def id(self) -> int:
        return self.claim.turn_id

    @property
    def token(self) -> UUID:
        return self.claim.token

    @property
    def text(self) -> str:
        """The member's message, or the text of an event that an activity submitted."""
        return self.incoming.text

    @property
    def person(self) -> Person | None:
        return self.incoming.person

    @property
    def place(self) -> Place | None:
        return self.incoming.place

    @property
    def grants(self) -> Sequence[ToolGrant]:
        """Someone who may use no tools can still ask for a person."""
        allowed = self.incoming.allows_tools
        return [grant for grant in self.settings.grants if allowed or grant.covers("handover")]

    @property
    def is_private(self) -> bool:
        """Only its member sees the reply."""
        return bool(self.place and self.place.is_dm) or self.incoming.is_hidden

    @property
    def is_in_local_chat(self) -> bool:
        return bool(self.place and self.place.platform == LOCAL)

    @property
    def audience(self) -> str:
        """A key for those who see the reply, so that a notice reaches them only once."""
        if not (self.person and self.place):
            return self.conversation
        in_public = f"{self.place.platform}:ch:{self.place.channel}"
        return str(self.person) if self.is_private else in_public

    @property
    def is_dry_run(self) -> bool:
        """Nothing is posted or remembered. The model is called only in a trial."""
        return self.mode is not Mode.NORMAL

    @property
    def is_rehearsal(self) -> bool:
        """Its activity has `dry_run` on: all goes as usual, but the reply is only recorded."""
        wish = self.config.get("dry_run") if isinstance(self.config, dict) else None
        return self.is_unasked and str(wish).lower() in ("true", "1", "yes", "on", "t", "y")


@dataclass(frozen=True)
class Ending:
    """How a turn ends: its outcome, the reason for the operator, and what to post."""

    outcome: Outcome
    reason: str
    reply: str | None = None
    once: str | None = None
    """With a key here, the reply is posted only the first time that this bot uses the key."""
    writes: tuple[Callable[[Connection], None], ...] = ()
    """Changes that commit together with the reply."""
    gives_up_earlier: str | None = None
    """If the turn has overtaken others of its sender, the reason why they are given up."""
    is_cut_off: bool = False
    """The model reached its output limit before it had finished the reply."""
    is_from_model: bool = False
    heard: str | None = None
    """What the steps left of the message, which is all that may be remembered of it."""
    passages: tuple[Cited, ...] = ()
    """What the reply drew on in the bot's documents. An "I do not know" draws on none."""
    result: Result | None = None

    def writing(self, write: Callable[[Connection], None]) -> "Ending":
        return replace(self, writes=(*self.writes, write))


STOPPED = Ending(Outcome.STOPPED, "the member stopped the answer")


class Respond(Protocol):
    def __call__(
        self,
        context: BotContext,
        *,
        guidance: Sequence[str] = (),
        instead: Callable[[BotContext], Ending] | None = None,
    ) -> Ending:
        """Run the middleware and ask the model.

        `guidance` is added to the system prompt after the steps, so that none can drop it.
        `instead` takes the model's place.
        """


def failure(turn: Turn, reason: str) -> Ending:
    """The end of a turn that has failed for good, with one apology however often it is retried."""
    return Ending(Outcome.FAILED, reason, tr(APOLOGY), once=f"apology:{turn.id}")


class Passing(Enum):
    """Which other turns of its conversation may run while a turn waits."""

    NOBODY = auto()
    WITHOUT_MODEL = auto()
    """The turn waits out an outage. Each later message gets one try that cannot ask the model."""
    EARLIER = auto()
    """The turn had such a try, and needs the model. It goes back to its place in the line."""
    EVERYBODY = auto()
    """The turn waits for a person, so the conversation goes on without it."""


@dataclass
class Wait(Exception):
    """The turn cannot go on yet. It holds no thread and no money, and then runs from its start."""

    reason: str
    seconds: float
    """The deadline, at which the turn runs again even if nothing has woken it."""
    key: str | None = None
    """`turns.wake` with this key ends the wait early."""
    passing: Passing = Passing.NOBODY
    paid_failures: int = 0

    @property
    def is_outage(self) -> bool:
        return self.passing is Passing.WITHOUT_MODEL


class LeaseLost(Exception):
    """The turn has been given to another worker."""


class Undeliverable(BotworkerError):
    """The reply has nowhere to go, and trying again will not help."""
