"""AI chat personas for communities. What this module exports is public; the rest is internal."""

from botworker.bots.bot import Bot
from botworker.middleware.context import BotContext
from botworker.middleware.step import Middleware, Next

__all__ = ["Bot", "BotContext", "Middleware", "Next"]
