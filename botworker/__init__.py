"""AI chat personas for communities. What this module exports is public; the rest is internal."""

from botworker.activities.activity import Activity, Addressee, Event
from botworker.activities.scheduled import ScheduledActivity
from botworker.activities.timing import Schedule
from botworker.bots.roster import Roster
from botworker.core.bot import Bot
from botworker.core.context import BotContext
from botworker.core.errors import Invalid
from botworker.core.turn import Ending, Outcome, Respond, Turn, Undeliverable
from botworker.database import connect, transaction
from botworker.middleware.entries import PipelineConfig
from botworker.middleware.step import Middleware, Next
from botworker.platforms.local.activity import post_message
from botworker.tools.tool import Tool, ToolContext, ToolError

__all__ = [
    "Activity",
    "Addressee",
    "Bot",
    "BotContext",
    "Ending",
    "Event",
    "Invalid",
    "Middleware",
    "Next",
    "Outcome",
    "PipelineConfig",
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
    "post_message",
    "transaction",
]
