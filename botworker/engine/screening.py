"""What every turn is checked for, whatever its activity: switches, limits, and signs of crisis."""

import time
from dataclasses import replace

from botworker import turns
from botworker.activities.posts import PostActivity
from botworker.activities.unasked import UnaskedActivity
from botworker.conversations import threads
from botworker.conversations.crisis import Signal, crisis_signal
from botworker.conversations.wording import wording
from botworker.core.chat import Guardrails
from botworker.core.language import N_, tr
from botworker.core.registry import installed_activities
from botworker.core.text import expanded_length
from botworker.core.turn import Ending, Outcome, Turn, Wait, failure
from botworker.staff.command_turns import CommandActivity
from botworker.staff.handovers.calling import report_crisis
from botworker.staff.handovers.room_talk import RoomTalk
from config.settings import settings

MAX_CRASHES = 4
# For how many more messages the guidance for a crisis stays.
CARE_TURNS = 3
CRISIS_WAIT_SECONDS = 5

RATE_NOTICE = N_("You're sending messages faster than I can take them. Please wait a minute.")


def switched_off(turn: Turn) -> Ending | None:
    """The end of a turn that must not run at all."""
    # A turn that keeps killing its worker is given up only after its message has been read, so
    # that someone in crisis still gets help. If it dies even then, reading is what kills it.
    given_up = _given_up(turn) if turn.crashes > MAX_CRASHES else None
    if turn.activity == PostActivity.type:
        return given_up  # A post waits until its bot is on again.
    if turn.activity == CommandActivity.type:
        return given_up  # A bot that is off still takes a moderator's commands.
    if not turn.bot.is_active:
        return Ending(Outcome.SKIPPED, "the bot is inactive")
    if turn.activity == RoomTalk.type:
        return given_up
    if turn.is_enabled is None:
        return Ending(Outcome.SKIPPED, f"the bot has no {turn.activity} activity")
    if not turn.is_enabled:
        return Ending(Outcome.SKIPPED, f"{turn.activity} is disabled")
    return given_up


def _given_up(turn: Turn) -> Ending | None:
    limit, activity = settings().turn_expiry_seconds, installed_activities().get(turn.activity)
    if isinstance(activity, UnaskedActivity):
        limit = max(limit, activity.keeps_seconds)
    if turn.age_seconds > limit:
        return Ending(
            Outcome.EXPIRED, f"it waited {turn.age_seconds:.0f} s; the limit is {limit:g}"
        )
    if turn.crashes >= MAX_CRASHES:
        return failure(turn, f"parked after its worker died or froze {turn.crashes} times")
    return None


def over_limit(turn: Turn) -> Ending | None:
    """The limits of rate and size are for members, and spare events that have no sender."""
    if (ending := _given_up(turn)) or turn.is_unasked or turn.sender is None:
        return ending
    if (rate := settings().rate_limit) and turn.recent_messages >= rate and not turn.is_dry_run:
        reason = f"the sender is over the limit of {rate} messages a minute"
        minute = int(time.time() - turn.age_seconds) // 60
        return _refused(turn, reason, tr(RATE_NOTICE), once=f"rate:{turn.sender}:{minute}")
    return too_long(turn, turn.text)


def too_long(turn: Turn, message: str) -> Ending | None:
    if expanded_length(message) <= (size := settings().max_message_chars):
        return None
    # Several of a bot's activities may get the same chat message.
    once = f"long:{turn.event['message_id']}" if "message_id" in turn.event else None
    reply = tr(
        "That message is too long for me. Please keep it within {size:,} characters.", size=size
    )
    return _refused(turn, f"the message is longer than {size:,} characters", reply, once)


def _refused(turn: Turn, reason: str, reply: str, once: str | None = None) -> Ending:
    # With no reply of its own, a message from someone in crisis gets the supportive one.
    return Ending(Outcome.REFUSED, reason, None if turn.in_crisis else reply, once)


def check_for_crisis(turn: Turn) -> tuple[Turn, list[str]]:
    """The turn with what its guardrails have found, and the guidance for the system prompt."""
    guardrails, thread = turn.incoming.guardrails, turn.incoming.thread
    if guardrails is None or turn.is_stopped:
        return turn, []
    signal, words, care = crisis_signal(turn.text), wording(), ""
    if signal is Signal.CLEAR or (thread and thread.care_turns):
        care = f"{words.crisis_guidance}\n{guardrails.resources or tr(words.resources)}"
    elif signal is Signal.WEAK:
        care = f"{words.weak_signal}\n{words.crisis_guidance}"
    screened = replace(turn, in_crisis=signal is Signal.CLEAR, needs_care=bool(care))
    return screened, [words.boundaries if guardrails.disclaims_therapy else "", care]


def can_wait(turn: Turn, wait: Wait) -> bool:
    """Someone in crisis waits a few seconds for other calls to settle, and for nothing else."""
    is_for_budget = wait.key == turns.budget_key(turn.bot.id)
    return not turn.in_crisis or (is_for_budget and turn.age_seconds < CRISIS_WAIT_SECONDS)


def with_care(turn: Turn, ending: Ending) -> Ending:
    """Someone in crisis gets a supportive reply and the resources, however the turn has gone."""
    if not turn.in_crisis:
        return _counting_down(turn, ending)
    resources = (turn.incoming.guardrails or Guardrails()).resources or tr(wording().resources)
    if ending.reply is None or ending.outcome not in (Outcome.REPLIED, Outcome.REFUSED):
        ending = replace(
            ending,
            reason=f"sent the fixed supportive reply: {ending.reason}",
            reply=f"{tr(wording().crisis_reply)}\n\n{resources}",
            once=f"care:{turn.id}",  # An operator's retry does not repeat it.
        )
    elif resources not in ending.reply:
        ending = replace(ending, reply=f"{ending.reply}\n\n{resources}")
    if thread := turn.incoming.thread:
        ending = ending.writing(lambda db: threads.begin_care(db, thread, CARE_TURNS))
    if turn.settings.notify_staff_of_crisis and not turn.is_unasked:
        ending = ending.writing(lambda db: report_crisis(db, turn))
    # Once the provider is back, a cheerful answer to what was asked before would be cruel.
    return replace(ending, gives_up_earlier="an urgent message")


def _counting_down(turn: Turn, ending: Ending) -> Ending:
    """Each answer that the model gives a member uses up one of their turns of guidance."""
    thread = turn.incoming.thread
    is_models_answer = ending.outcome is Outcome.REPLIED and ending.is_from_model
    if thread and thread.care_turns and is_models_answer and not turn.is_unasked:
        return ending.writing(lambda db: threads.count_down_care(db, thread))
    return ending
