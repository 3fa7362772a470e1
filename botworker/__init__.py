"""AI chat personas for communities. What this module exports is public; the rest is internal."""

from botworker.bots.bot import Bot
from botworker.middleware.context import BotContext

__all__ = ["Bot", "BotContext"]
