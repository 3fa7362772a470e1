"""What a bot is about to ask its model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

from botworker.core.bot import Bot

_MUTABLE: dict[str, tuple[type, ...]] = {
    "system_prompt": (str,),
    "incoming_message": (str,),
    "conversation_history": (list,),
    "response": (str, type(None)),
    "aborted": (bool,),
}


@dataclass(frozen=True)
class Cited:
    """A passage that an answer drew on."""

    base: str
    """A knowledge base's name, or an index file's path."""
    document: str
    heading: str
    link: str


@dataclass(kw_only=True, slots=True)
class BotContext:
    """Passed from step to step. The first five fields can be changed; the rest are read-only."""

    system_prompt: str
    incoming_message: str
    conversation_history: list[dict[str, str]] = field(default_factory=list)
    response: str | None = None
    aborted: bool = False

    bot: Bot
    from_user_id: int | None = None
    from_username: str | None = None
    room_id: int | None = None
    to_user_id: int | None = None
    activity_config: Mapping[str, Any] = field(default_factory=dict)
    needs_care: bool = False
    """The guardrails see signs of distress, so a stock reply would be out of place."""
    is_in_local_chat: bool = False
    """The response goes to the web chat or the board, and not to an outside platform or program."""
    needs_passages: bool = False
    """Only an answer from the documents will do, so with nothing `found` no model is asked."""
    found: list[Cited] = field(default_factory=list)
    """The passages that were put into the prompt."""
    searched: dict[str, str] = field(default_factory=dict)
    """By knowledge base, the question that was looked up in it."""
    cited: list[Cited] = field(default_factory=list)
    """The passages that the response drew on. With none, what was searched for is a gap."""

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _MUTABLE:
            if not isinstance(value, _MUTABLE[name]):
                wanted = _MUTABLE[name][0].__name__
                raise TypeError(f"{name} must be a {wanted}, not {type(value).__name__}")
        elif hasattr(self, name):
            raise AttributeError(f"{name} is read-only")
        object.__setattr__(self, name, _frozen(value) if name == "activity_config" else value)

    def __delattr__(self, name: str) -> None:
        raise AttributeError(f"{name} cannot be deleted")


def _frozen(value: Any) -> Any:
    if isinstance(value, Mapping):
        return MappingProxyType({key: _frozen(item) for key, item in value.items()})
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
