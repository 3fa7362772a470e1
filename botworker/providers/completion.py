"""What comes back from a provider, in one shape for all of them."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum, auto
from typing import Annotated

from pydantic import BeforeValidator, Field

from botworker.core.errors import BotworkerError
from botworker.core.message import Message

TokenCount = Annotated[int, Field(ge=0, le=10**8)]
OptionalCount = Annotated[TokenCount, BeforeValidator(lambda count: count or 0)]


class Stop(StrEnum):
    COMPLETE = auto()
    CUT_OFF = auto()
    REFUSED = auto()
    FAILED = auto()
    """The provider broke off in the middle of the answer."""


@dataclass(frozen=True)
class Usage:
    """Token counts. `input` includes those read from the cache and those written to it."""

    input: int
    output: int
    cached: int = 0
    cache_write: int = 0

    def is_plausible(self) -> bool:
        """A prompt has tokens, so a server that reports none has not counted."""
        return self.input > 0 and self.cached + self.cache_write <= self.input


@dataclass(frozen=True)
class Completion:
    message: Message
    stop: Stop
    usage: Usage | None = None
    request_id: str | None = None
    cost: Decimal | None = None
    """In USD, if the provider says what it bills."""


@dataclass
class ProviderError(BotworkerError):
    message: str
    code: str
    permanent: bool = False
    may_be_billed: bool = False
    is_refusal: bool = False
    """The provider's filter stopped the request, which is an answer and no fault."""
    is_about_the_account: bool = False
    """The key, the quota or the model is at fault, so another provider may do better."""
    is_overflow: bool = False
    """The prompt does not fit into the model's context."""
    is_blind: bool = False
    """The model takes no images."""
    is_empty: bool = False
    """The model said nothing, and another may do better."""
    parameter: str | None = None
    """The one that the server rejected, by our name for it."""
    http_status: int | None = None
    retry_after: float | None = None

    def __str__(self) -> str:
        return self.message

    @property
    def is_an_outage(self) -> bool:
        """The model cannot be used just now, whatever the request."""
        return self.is_about_the_account or not self.permanent
