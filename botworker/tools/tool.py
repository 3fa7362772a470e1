"""The interface of a tool that is written in Python."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import BaseModel

from botworker.core.bot import Approval, Bot
from botworker.core.errors import BotworkerError
from botworker.core.turn import Turn


class ToolError(BotworkerError):
    """The tool did not do what was asked. The model is given the message."""


class OutcomeUnknown(Exception):
    """The tool was started and gave no answer, so it may or may not have had its effect."""


@dataclass(frozen=True, kw_only=True)
class ToolContext:
    """Who is calling. None of it comes from the model, so a tool can trust it."""

    bot: Bot
    person: str | None
    """The member, as `PLATFORM:ID`. None in a turn that no member asked for."""
    username: str | None
    is_admin: bool = False
    is_dm: bool = False
    is_trial: bool = False
    """The call comes from the playground, where nothing is posted."""
    idempotency_key: str = ""
    """The same each time that this one call is run, and different for every other."""
    turn: Turn | None = field(default=None, repr=False)


class NoArguments(BaseModel):
    pass


class Tool(ABC):
    """Something that a model can ask for. A new instance is made for each turn."""

    description: ClassVar[str]
    """Tells the model what the tool does, and when to use it."""
    Arguments: ClassVar[type[BaseModel]] = NoArguments
    repeatable: ClassVar[bool] = False
    """True if running a call twice does no harm. It is then run again after a crash."""
    admins_only: ClassVar[bool] = False
    dms_only: ClassVar[bool] = False
    approval: ClassVar[Approval] = "none"
    """`member` if the asker must confirm each call, or `moderator` if a moderator must."""

    @abstractmethod
    def run(self, arguments: Any, context: ToolContext) -> Any:
        """`arguments` is an instance of `Arguments`. Return text, or what JSON can hold."""

    def is_offered(self, context: ToolContext) -> bool:
        """False hides the tool from the model in this turn."""
        return True

    def guidance(self, context: ToolContext) -> str:
        """Text for the system prompt of a turn in which the tool is offered."""
        return ""
