"""What comes back from a provider, in one shape for all of them."""

import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated

from pydantic import BeforeValidator, Field

from botworker.errors import BotworkerError
from botworker.text import storable

_THINKING = re.compile(r"<(think|thinking)>.*?(?:</\1>|\Z)", re.DOTALL | re.IGNORECASE)
# Some chat templates put the opening tag into the prompt, so the answer has only the closing one.
_END_OF_THINKING = re.compile(r"</think(?:ing)?>", re.IGNORECASE)

TokenCount = Annotated[int, Field(ge=0, le=10**8)]
OptionalCount = Annotated[TokenCount, BeforeValidator(lambda count: count or 0)]


class Stop(Enum):
    COMPLETE = auto()
    CUT_OFF = auto()
    REFUSED = auto()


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
    text: str
    stop: Stop
    usage: Usage | None
    request_id: str | None

    def visible_text(self) -> str:
        return _END_OF_THINKING.split(_THINKING.sub("", storable(self.text)))[-1].strip()


@dataclass
class ProviderError(BotworkerError):
    message: str
    code: str
    permanent: bool = False
    may_be_billed: bool = False
    http_status: int | None = None
    retry_after: float | None = None

    def __str__(self) -> str:
        return self.message
