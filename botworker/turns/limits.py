"""Messages that are refused before any work is spent on them."""

import time

from botworker.middleware.context import BotContext
from botworker.text import expanded_length
from botworker.turns.turn import Ending, Outcome, Turn
from config.settings import settings

RATE_NOTICE = "You're sending messages faster than I can take them. Please wait a minute."


def refusal(turn: Turn, context: BotContext) -> Ending | None:
    if turn.is_scheduled:
        return None  # The limits are for users, and this is the operator's.
    rate, size = settings().rate_limit, settings().max_message_chars
    if rate and turn.recent_messages >= rate:
        reason = f"the sender is over the limit of {rate} messages a minute"
        minute = int(time.time() - turn.age_seconds) // 60
        return Ending(Outcome.REFUSED, reason, RATE_NOTICE, once=f"rate:{turn.sender}:{minute}")
    if expanded_length(context.incoming_message) > size:
        reply = f"That message is too long for me. Please keep it within {size:,} characters."
        return Ending(Outcome.REFUSED, f"the message is longer than {size:,} characters", reply)
    return None
