"""AI chat personas for communities. What this module exports is public; the rest is internal."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from botworker.activities.activity import Activity, Addressee
    from botworker.activities.posts import Post, post
    from botworker.activities.scheduled import ScheduledActivity
    from botworker.activities.timing import Schedule
    from botworker.bots.roster import Roster
    from botworker.core.bot import Bot
    from botworker.core.context import BotContext
    from botworker.core.errors import Invalid
    from botworker.core.event import ChatEvent, Event, Interest, Kind, Person, Place
    from botworker.core.turn import Ending, Outcome, Respond, Turn, Undeliverable
    from botworker.database import connect, transaction
    from botworker.middleware.entries import PipelineConfig
    from botworker.middleware.step import Middleware, Next
    from botworker.platforms.local.activity import post_message
    from botworker.tools.tool import OutcomeUnknown, Tool, ToolContext, ToolError

__all__ = [
    "Activity",
    "Addressee",
    "Bot",
    "BotContext",
    "ChatEvent",
    "Ending",
    "Event",
    "Interest",
    "Invalid",
    "Kind",
    "Middleware",
    "Next",
    "Outcome",
    "OutcomeUnknown",
    "Person",
    "PipelineConfig",
    "Place",
    "Post",
    "Respond",
    "Roster",
    "Schedule",
    "ScheduledActivity",
    "Tool",
    "ToolContext",
    "ToolError",
    "Turn",
    "Undeliverable",
    "connect",
    "post",
    "post_message",
    "transaction",
]

# Imported on first use, so that a program which needs one part does not load them all.
_MODULES = {
    "activities.activity": ("Activity", "Addressee"),
    "activities.posts": ("Post", "post"),
    "activities.scheduled": ("ScheduledActivity",),
    "activities.timing": ("Schedule",),
    "bots.roster": ("Roster",),
    "core.bot": ("Bot",),
    "core.context": ("BotContext",),
    "core.errors": ("Invalid",),
    "core.event": ("ChatEvent", "Event", "Interest", "Kind", "Person", "Place"),
    "core.turn": ("Ending", "Outcome", "Respond", "Turn", "Undeliverable"),
    "database": ("connect", "transaction"),
    "middleware.entries": ("PipelineConfig",),
    "middleware.step": ("Middleware", "Next"),
    "platforms.local.activity": ("post_message",),
    "tools.tool": ("OutcomeUnknown", "Tool", "ToolContext", "ToolError"),
}


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # Or a type checker would accept any name.

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
