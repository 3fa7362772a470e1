"""What a worker does with a turn: claim it, screen it, have it answered, and post the reply."""

from contextlib import ExitStack
from dataclasses import replace

import structlog

from botworker import database
from botworker.activities.activity import Activity
from botworker.activities.chat import ChatActivity
from botworker.activities.unasked import UnaskedActivity
from botworker.budget import pacing
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.language import speaking
from botworker.core.registry import installed_activities
from botworker.core.turn import STOPPED, Ending, LeaseLost, Outcome, Turn, Wait, failure
from botworker.engine import lease, screening
from botworker.engine.finish import begin_wait, finish
from botworker.engine.respond import Responder
from botworker.staff.handovers.calling import while_handed_over

log = structlog.get_logger()


def run_turn(turn_id: int) -> None:
    claimed = lease.claim(turn_id)
    if claimed is None:
        return  # A task may be delivered twice. Only the first gets the turn.
    claim, turn = claimed
    if turn is None:
        finish(claim, None, Ending(Outcome.SKIPPED, "the bot was deleted"))
        return
    activity = installed_activities().get(turn.activity)
    if activity is None:
        reason = f"this worker has no activity named {turn.activity}"
        finish(claim, None, Ending(Outcome.FAILED, reason))
        return
    labelled = structlog.contextvars.bound_contextvars(turn=turn.id, bot=turn.bot.username)
    with (
        labelled,
        speaking(turn.settings.language),
        lease.renewed(claim),
        ExitStack() as afterwards,
    ):
        try:
            _take(turn, activity, afterwards)
        except LeaseLost:
            # Mostly a stop or a deletion. If the lease ran out, the listener has warned of that.
            log.info("lease_lost", reason="the turn is no longer ours; nothing more is posted")


def _take(turn: Turn, activity: Activity, afterwards: ExitStack) -> None:
    try:
        # Fetch the member's message, unless the bot must ignore it.
        unasked = activity if isinstance(activity, UnaskedActivity) else None
        read = unasked.read_sample if unasked and turn.is_dry_run else activity.read
        incoming = screening.switched_off(turn) or read(turn)
        if isinstance(incoming, Ending):
            ending = incoming
        else:
            # Screen it. No activity can skip the crisis check or the limits.
            turn, guidance = screening.check_for_crisis(replace(turn, incoming=incoming))
            # The activity builds a context. The responder runs the middleware and the model on it.
            respond = Responder(turn, guidance)
            afterwards.callback(respond.end_preview)
            stop = screening.over_limit(turn) or while_handed_over(turn)
            ending = stop or activity.handle(turn, respond)
        if not isinstance(ending, Ending):
            raise BotworkerError(f"the handle of {turn.activity} returned no botworker.Ending")
        if unasked and unasked.is_paced and ending.outcome is Outcome.REPLIED and ending.reply:
            pacing.count_post(turn)
    except LeaseLost:
        raise
    except Exception as error:
        wait = _as_wait(error)
        if wait and screening.can_wait(turn, wait):
            begin_wait(turn, wait)
            return
        ending = failure(turn, wait.reason if wait else _cause(turn, error))
    if turn.is_stopped and ending.outcome is not Outcome.STOPPED:
        ending = replace(STOPPED, heard=ending.heard)
    if isinstance(activity, ChatActivity):
        ending = activity.conclude(turn, ending)
    # The reply, what the bot remembers and "done" commit together.
    finish(turn.claim, turn, screening.with_care(turn, ending))


def _as_wait(error: Exception) -> Wait | None:
    if database.is_unavailable(error):
        log.warning("postgres_unavailable", cause=database.cause_of(error))
        return Wait(f"Postgres was unavailable: {database.cause_of(error)}", 1)
    return error if isinstance(error, Wait) else None


def _cause(turn: Turn, error: Exception) -> str:
    if isinstance(error, Invalid):
        return f"bad config_json for {turn.activity}: {error}"
    if isinstance(error, BotworkerError):
        return str(error)
    log.error("turn_raised", exc_info=error)
    if isinstance(error, database.ERRORS):
        return f"Postgres refused a statement: {database.cause_of(error)}"
    return f"{type(error).__name__}: {error}"
