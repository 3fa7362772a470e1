"""The interface of a middleware step."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar

from pydantic import BaseModel
from structlog.typing import FilteringBoundLogger

from botworker.core.context import BotContext
from botworker.core.stored_config import StoredConfig

Next = Callable[[], None]


class Middleware(ABC):
    """One step of a bot's pipeline. A new instance is made for each turn.

    What a step logs, at any level, also goes into the turn's trace.
    """

    Config: ClassVar[type[BaseModel]] = StoredConfig
    leaves_answer_alone: ClassVar[bool] = False
    """True if the step never changes or withholds the model's answer. Members then see it grow.

    A subclass that has a `handle` of its own must say so again.
    """
    varies_prompt: ClassVar[bool] = True
    """False if what the step adds to the system prompt, if anything, is the same in every turn."""

    def __init__(self, config: Any, logger: FilteringBoundLogger) -> None:
        self.config = config
        self.logger = logger

    @abstractmethod
    def handle(self, ctx: BotContext, next: Next) -> None:
        """Call `next()` to go on, or set `ctx.response` or `ctx.aborted` and return."""

    def filter_history(self, text: str) -> str | None:
        """What the model may see of a message that `handle` never saw, or None for nothing.

        A filter overrides this, so that it also covers a room's other messages and digests.
        """
        return text

    def filter_tool_result(self, text: str) -> str | None:
        """What the model may see of a tool's result. It is asked only of a filter."""
        return self.filter_history(text)

    @classmethod  # noqa: B027
    def check(cls, config: Any) -> None:
        """Raise `Invalid` to stop an operator from saving a config that is well typed."""

    @classmethod
    def problems(cls, config: Any) -> list[str]:
        """What the step lacks just now, for `doctor` and alerts. It is asked often, so be quick."""
        return []
