"""Making sure that a person in crisis gets a supportive reply, whatever else goes wrong."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import structlog

from botworker import database
from botworker.conversations.threads import Thread
from botworker.conversations.wording import wording
from botworker.errors import BotworkerError, Invalid
from botworker.guardrails.crisis import suggests_crisis
from botworker.turns.turn import Ending, LeaseLost, Outcome, Postponed, Turn, failure

log = structlog.get_logger()

# For how many more messages the stronger guidance stays.
CARE_TURNS = 3


class Care:
    def __init__(self, turn: Turn, thread: Thread, message: str, resources: str) -> None:
        self._turn, self._thread = turn, thread
        self._resources = resources.strip() or wording().resources
        self.in_crisis = bool(message.strip()) and suggests_crisis(message)

    def guidance(self) -> list[str]:
        if not (self.in_crisis or self._thread.care_turns):
            return [wording().boundaries]
        return [wording().boundaries, f"{wording().crisis_guidance}\n{self._resources}"]

    def around(
        self,
        answer: Callable[[], Ending],
        is_for_model: bool,
        waiting_messages: Callable[[], Sequence[str]],
    ) -> Ending:
        if self.in_crisis:
            ending = self._supportive(answer)
            return ending.writing(lambda db: self._thread.set_care_turns(db, CARE_TURNS))
        try:
            ending = answer()
        except Postponed as wait:
            # Turns run in order, so one that sat out an outage would hold up the urgent one.
            if wait.is_outage and any(map(suggests_crisis, waiting_messages())):
                return failure(self._turn, f"given up for an urgent message: {wait.reason}")
            raise
        counts = is_for_model and not self._turn.is_scheduled and ending.outcome is Outcome.REPLIED
        if counts and (left := self._thread.care_turns):
            return ending.writing(lambda db: self._thread.set_care_turns(db, left - 1))
        return ending

    def _supportive(self, answer: Callable[[], Ending]) -> Ending:
        try:
            ending = answer()
        except Postponed as wait:
            if not wait.is_outage:
                raise
            ending = Ending(Outcome.FAILED, wait.reason)
        except Exception as error:
            if isinstance(error, LeaseLost) or database.is_unavailable(error):
                raise
            if not isinstance(error, BotworkerError):
                log.exception("turn_raised")
            ending = Ending(Outcome.FAILED, str(error))

        if ending.outcome is not Outcome.REPLIED or ending.reply is None:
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
    if not suggests_crisis(message):
        raise error
    ending = Ending(Outcome.FAILED, f"bad config_json for {turn.activity}: {error}")
    return fixed_reply(turn, ending, wording().resources)
