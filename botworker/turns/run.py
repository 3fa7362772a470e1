"""What a worker does with a turn: claim, activity, response, then reply and done."""

from functools import partial

import structlog

from botworker import database
from botworker.activities import installed_activities
from botworker.errors import BotworkerError, Invalid
from botworker.turns import lease
from botworker.turns.finish import finish, postpone
from botworker.turns.respond import respond
from botworker.turns.turn import Ending, LeaseLost, Outcome, Postponed, Turn, failure
from config.settings import settings

log = structlog.get_logger()

MAX_CRASHES = 4


def run_turn(turn_id: int) -> None:
    claimed = lease.claim(turn_id)
    if claimed is None:
        return  # A task may be delivered twice. Only the first gets the turn.
    claim, turn = claimed
    if turn is None:
        finish(claim, None, Ending(Outcome.SKIPPED, "the bot was deleted"))
        return

    labelled = structlog.contextvars.bound_contextvars(turn=turn.id, bot=turn.bot.username)
    with labelled, lease.renewed(claim):
        try:
            try:
                finish(claim, turn, _reason_to_stop(turn) or _handle(turn))
            except Postponed as wait:
                postpone(claim, wait)
        except LeaseLost:
            log.warning("lease_lost", reason="the turn is no longer ours; nothing more is posted")


def _reason_to_stop(turn: Turn) -> Ending | None:
    if not turn.bot.is_active:
        return Ending(Outcome.SKIPPED, "the bot is inactive (is_active is off)")
    if turn.is_enabled is None:
        return Ending(Outcome.SKIPPED, f"the bot has no {turn.activity} activity")
    if not turn.is_enabled:
        return Ending(Outcome.SKIPPED, f"{turn.activity} is disabled (is_enabled is off)")
    if turn.age_seconds > (limit := settings().turn_expiry_seconds):
        return Ending(
            Outcome.EXPIRED, f"it waited {turn.age_seconds:.0f} s; the limit is {limit:g}"
        )
    if turn.crashes >= MAX_CRASHES:
        return failure(turn, f"parked after its worker died or froze {turn.crashes} times")
    return None


def _handle(turn: Turn) -> Ending:
    activity = installed_activities().get(turn.activity)
    if activity is None:
        return Ending(Outcome.FAILED, f"this worker has no activity named {turn.activity}")
    try:
        return activity.handle(turn, partial(respond, turn))
    except (Postponed, LeaseLost):
        raise
    except Invalid as error:
        return failure(turn, f"bad config_json for {turn.activity}: {error}")
    except BotworkerError as error:
        return failure(turn, str(error))
    except Exception as error:
        if database.is_unavailable(error):
            log.warning("postgres_unavailable", cause=database.cause_of(error))
            raise Postponed(f"Postgres was unavailable: {database.cause_of(error)}", 1) from None
        log.exception("turn_raised")
        return failure(turn, f"{type(error).__name__}: {error}")
