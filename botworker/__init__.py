"""AI chat personas for communities. What this module exports is public; the rest is internal."""

from botworker.activities.activity import Activity, Addressee, Event
from botworker.activities.scheduled import ScheduledActivity
from botworker.bots.bot import Bot
from botworker.middleware.context import BotContext
from botworker.middleware.step import Middleware, Next
from botworker.schedules.timing import Schedule
from botworker.turns.turn import Ending, Outcome, Turn

__all__ = [
    "Activity",
    "Addressee",
    "Bot",
    "BotContext",
    "Ending",
    "Event",
    "Middleware",
    "Next",
    "Outcome",
    "Schedule",
    "ScheduledActivity",
    "Turn",
]
