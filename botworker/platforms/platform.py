"""The interface of a chat platform outside our database.

A `Platform` describes one, and every process may load it. Its `Connection` talks to it, and lives
only in the gateway, so only that process imports the platform's library.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from botworker.core.errors import BotworkerError
from botworker.core.event import Choice, Kind
from botworker.platforms.config import Account, PlatformConfig
from botworker.platforms.inbound import Inbound
from botworker.platforms.splitting import split_message


@dataclass(frozen=True)
class Abilities:
    max_length: int
    counted_in: Literal["utf-8", "utf-16-le"]
    """A message's length is its number of code units in this encoding."""
    markup: Literal["markdown", "html", "plain"]
    edits: bool
    idempotent_send: bool
    """A part that is sent again with the same `nonce` is not posted twice."""
    catch_up: bool
    """What was written while no gateway ran is delivered afterwards."""
    listens_alone: bool = False
    """Only one process at a time may be connected for a bot."""
    seconds_between_edits: float = 1.2
    """How often the previews in one channel may change."""
    choosing: Literal["buttons", "reactions", "typing"] = "typing"
    """The best way in which a member can take one of a post's choices."""
    removes_buttons: bool = False
    """Its connection has `remove_choices`."""
    whispers: bool = False
    """A DM reaches anyone who has just written, so the answer to a command can be one."""


@dataclass(frozen=True)
class Part:
    """One message of a reply, within the platform's length."""

    channel_id: str
    """Or `@ID`, for a DM to that person."""
    number: int
    content: str
    nonce: str
    event: Mapping[str, Any]
    """What the reply answers, as the connection gave it to `Inbound`. A schedule's has no `id`."""
    reply_token: str | None = None
    """What came with the event to answer it by, while that is fresh."""
    choices: Sequence[Choice] = ()
    """The buttons below it."""
    pings: Sequence[str] = ()
    """The mentions in it that may alert people, as they are written."""
    is_preview: bool = False
    """It shows a reply that is still being written, and will be edited or deleted."""


class PlatformError(BotworkerError):
    """The message is for the operator, and holds no secret."""

    def __init__(self, message: str, *, is_permanent: bool = False) -> None:
        super().__init__(message)
        self.is_permanent = is_permanent


class Connection(ABC):
    """One bot's connection. Its methods raise `PlatformError`."""

    problem: str | None = None
    """Something that the operator should mend, although the connection works."""
    missing_rights: Sequence[str] = ()
    """Why it cannot hear all that the bot's activities want."""

    def __init__(self, account: Account, inbound: Inbound) -> None:
        self.account, self.inbound = account, inbound

    @abstractmethod
    async def listen(self, logged_in: Callable[[str], None]) -> None:
        """Log in, report the bot's id there, and pass messages to `inbound` until cancelled."""

    @abstractmethod
    async def send(self, part: Part) -> str:
        """Returns the id of the new message."""

    async def edit(self, part: Part, message_id: str) -> None:
        """After a permanent error, a reply that was to replace a preview is sent anew."""
        raise NotImplementedError

    async def delete(self, part: Part, message_id: str) -> None:
        """Needed along with `edit`, for a preview that no reply has replaced."""
        raise NotImplementedError

    async def remove_choices(self, part: Part, message_id: str) -> None:
        """Take the buttons off a message and leave its text. The part says only where it is."""
        raise NotImplementedError

    async def has_member(self, place_id: str, user_id: str) -> bool | None:
        """Whether the user is in that server or channel. None if the platform does not say."""
        return None

    @property
    def is_backed_up(self) -> bool:
        """Requests are scarce just now, so previews and typing make way for replies."""
        return False

    async def typing(self, channel_id: str) -> None:  # noqa: B027
        """Show for a few seconds that the bot is at work. It may do nothing."""

    async def upkeep(self, state: Mapping[str, Any]) -> Mapping[str, Any]:
        """Called every few seconds in the gateway that sends. It returns the next `state`."""
        return state


class Platform(ABC):
    name: ClassVar[str]
    """As in `NAME:ID`. The platform's activity is `NAME_chat`."""
    label: ClassVar[str]
    abilities: ClassVar[Abilities]
    Config: ClassVar[type[PlatformConfig]]

    @abstractmethod
    def connect(self, account: Account, inbound: Inbound) -> Connection: ...

    def channel_id(self, written: str) -> str:
        """As events have it, where an operator can write it in several ways."""
        return self.Config.usual_spelling(written)

    def parts_of(self, reply: str) -> list[str]:
        """A reply in Markdown, as the contents of the messages to send."""
        return split_message(reply, self.abilities.max_length, self.abilities.counted_in)

    def download(self, config: Any, reference: Any, max_bytes: int) -> bytes:
        """A file that an event names. Workers call this, and it may stop once past `max_bytes`."""
        raise PlatformError(f"files cannot be fetched from {self.label}")

    def facts(self, account_id: str) -> dict[str, str]:
        """What an operator should see beside a bot that has logged in, such as a link."""
        return {}

    def lacks_for(self, kinds: Collection[Kind]) -> Iterator[str]:
        """The settings without which the bot is not told of such events."""
        return iter(())

    def digest_needs(self) -> str | None:
        """A setting without which the bot cannot read a channel's other messages."""
        return None
