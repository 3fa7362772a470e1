"""Making sure that a person in crisis gets a supportive reply, whatever else goes wrong."""

from collections.abc import Callable
from dataclasses import replace

import structlog
from sqlalchemy import Connection, text

from botworker import database
from botworker.conversations.threads import Thread
from botworker.conversations.wording import wording
from botworker.errors import BotworkerError, Invalid
from botworker.guardrails.crisis import Signal, crisis_signal
from botworker.turns.turn import Ending, LeaseLost, Outcome, Postponed, Turn

log = structlog.get_logger()

# For how many more messages the stronger guidance stays.
CARE_TURNS = 3

# Once the provider is back, a cheerful answer to what was asked before the crisis would be cruel.
_GIVE_UP_EARLIER = text(f"""
    UPDATE botworker.turns SET state = 'done', outcome = '{Outcome.FAILED}', finished_at = now(),
        reason = 'given up for an urgent message' || coalesce(': ' || reason, '')
    WHERE conversation = :conversation AND bot_id = :bot_id AND state = 'waiting'
        AND sender = :sender AND id < :id
""")


class Care:
    def __init__(self, turn: Turn, thread: Thread, message: str, resources: str) -> None:
        self._turn, self._thread = turn, thread
        self._resources = resources.strip() or wording().resources
        self._signal = crisis_signal(message)
        self.in_crisis = self._signal is Signal.CLEAR

    def guidance(self) -> list[str]:
        if self.in_crisis or self._thread.care_turns:
            return [wording().boundaries, f"{wording().crisis_guidance}\n{self._resources}"]
        if self._signal is Signal.WEAK:
            return [wording().boundaries, f"{wording().weak_signal}\n{wording().crisis_guidance}"]
        return [wording().boundaries]

    def around(self, answer: Callable[[], Ending], is_for_model: bool) -> Ending:
        if self.in_crisis:
            return self._supportive(answer, is_for_model).writing(self._start_care)
        ending = answer()
        counts = is_for_model and not self._turn.is_scheduled and ending.outcome is Outcome.REPLIED
        if counts and (left := self._thread.care_turns):
            return ending.writing(lambda db: self._thread.set_care_turns(db, left - 1))
        return ending

    def _start_care(self, db: Connection) -> None:
        turn = self._turn
        self._thread.set_care_turns(db, CARE_TURNS)
        if turn.is_overtaking:
            names = {"conversation": turn.conversation, "sender": turn.sender}
            db.execute(_GIVE_UP_EARLIER, names | {"id": turn.id, "bot_id": turn.bot.id})

    def _supportive(self, answer: Callable[[], Ending], is_for_model: bool) -> Ending:
        try:
            ending = answer()
        except Postponed as wait:
            if wait.awaits_budget:  # Only for as long as another call takes.
                raise
            ending = Ending(Outcome.FAILED, wait.reason)
        except Exception as error:
            if isinstance(error, LeaseLost) or database.is_unavailable(error):
                raise
            if not isinstance(error, BotworkerError):
                log.exception("turn_raised")
            ending = Ending(Outcome.FAILED, str(error))

        # A command that declines, such as a note that is too long, must still say so.
        declines = ending.outcome is Outcome.REFUSED and not (is_for_model or ending.once)
        if ending.reply is None or not (ending.outcome is Outcome.REPLIED or declines):
            return fixed_reply(self._turn, ending, self._resources)
        if self._resources in ending.reply:
            return ending
        return replace(ending, reply=f"{ending.reply}\n\n{self._resources}")


def fixed_reply(turn: Turn, ending: Ending, resources: str) -> Ending:
    """Stands in for the answer that a turn did not get. An operator's retry does not repeat it."""
    reason = f"sent the fixed supportive reply: {ending.reason}"
    return Ending(
        ending.outcome, reason, f"{wording().crisis_reply}\n\n{resources}", f"care:{turn.id}"
    )


def despite_bad_config(turn: Turn, error: Invalid, message: str) -> Ending:
    """For a bot that is meant to have guardrails. Raises the error unless this is a crisis."""
    if crisis_signal(message) is not Signal.CLEAR:
        raise error
    ending = Ending(Outcome.FAILED, f"bad config_json for {turn.activity}: {error}")
    return fixed_reply(turn, ending, wording().resources)
