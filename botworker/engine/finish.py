"""Ending a turn, or letting it wait. Both happen only under the turn's fencing token."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import structlog
from sqlalchemy import Connection, text

from botworker import database, turns
from botworker.core.registry import chats_by_type, installed_activities
from botworker.core.text import explanation, redacted, storable
from botworker.core.turn import (
    Claim,
    Ending,
    LeaseLost,
    Outcome,
    Turn,
    Undeliverable,
    Wait,
    failure,
)
from botworker.engine.journal import FINAL
from botworker.engine.screening import with_care
from config.settings import settings

log = structlog.get_logger()

_FIRST_TIME = text("""
    INSERT INTO botworker.notices (bot_id, key) VALUES (:bot_id, :key)
    ON CONFLICT DO NOTHING RETURNING true
""")


def finish(claim: Claim, turn: Turn | None, ending: Ending) -> None:
    """Commit the reply and "done" together, or neither."""
    if turn and turn.is_rehearsal and not turn.is_dry_run and ending.outcome is Outcome.REPLIED:
        turn.trace["reply"] = ending.reply
        ending = replace(ending, outcome=Outcome.WOULD_POST, reply=None)
    try:
        _commit(claim, turn, ending)
    except Undeliverable as error:
        ending = Ending(Outcome.SKIPPED, f"the reply could not be posted: {error}")
        _commit(claim, turn, ending)
    except Exception as error:
        if isinstance(error, LeaseLost) or database.is_unavailable(error):
            raise
        # Left running, the turn would pay for another call and then fail the same way.
        ending = _fail(claim, turn, f"posting the reply failed: {database.cause_of(error)}")
    report = log.error if ending.outcome is Outcome.FAILED else log.info
    report("turn_finished", outcome=ending.outcome.value, reason=explanation(ending.reason))


def _fail(claim: Claim, turn: Turn | None, reason: str) -> Ending:
    """With an apology, unless that cannot be posted either."""
    if turn:
        with suppress(Exception):
            _commit(claim, turn, ending := with_care(turn, failure(turn, reason)))
            return ending
    _commit(claim, turn, ending := Ending(Outcome.FAILED, reason))
    return ending


@database.retried
def begin_wait(turn: Turn, wait: Wait) -> None:
    wait = replace(wait, reason=explanation(wait.reason))
    with database.transaction() as db:
        chat = chats_by_type().get(turn.activity)
        if chat and wait.is_outage and not (turn.outage_seconds or turn.is_dry_run):
            chat.announce_outage(db, turn)
        if not turns.wait(db, turn.claim, wait):
            raise LeaseLost
    report = log.warning if wait.is_outage else log.debug
    report("turn_postponed", seconds=round(wait.seconds, 1), reason=wait.reason)


@database.retried
def _commit(claim: Claim, turn: Turn | None, ending: Ending) -> None:
    trace = _trace(turn, ending) if turn else None
    values: dict[str, Any] = {"reason": explanation(ending.reason), "result": ending.result}
    values |= {"trace": trace, "final_answer": FINAL}
    if turn and _commit_in_one_statement(turn, ending, values):
        return
    with database.transaction() as db:
        if turn and not turn.is_dry_run:
            _write(db, turn, ending)
        reply_id = _post(db, turn, ending) if turn else None
        done = turns.finish(db, claim, ending.outcome, reply_id=reply_id, **values)
        # Either error rolls the reply back.
        if done is None:
            raise LeaseLost
        if turn and ending.reply is not None and not (done.is_active or turn.is_dry_run):
            raise Undeliverable(
                f"the bot was {'deleted' if done.is_active is None else 'disabled'}"
            )


def _commit_in_one_statement(turn: Turn, ending: Ending, values: dict[str, Any]) -> bool:
    """For a reply with nothing else to store. If it is refused, the long way finds out why."""
    chat = chats_by_type().get(turn.activity)
    has_more_to_do = ending.writes or ending.once or ending.gives_up_earlier
    if not chat or ending.reply is None or has_more_to_do or turn.is_dry_run or turn.is_unasked:
        return False
    if (insert := chat.reply_as_insert(turn, storable(ending.reply))) is None:
        return False
    sql, row = insert
    with database.connect() as db:
        return turns.finish_posting(db, turn.claim, ending.outcome, sql, **values, **row)


def _write(db: Connection, turn: Turn, ending: Ending) -> None:
    for write in ending.writes:
        write(db)
    if ending.gives_up_earlier:
        turns.give_up_earlier(db, turn.id, ending.gives_up_earlier)


def _trace(turn: Turn, ending: Ending) -> str | None:
    is_for_reading = turn.is_dry_run or ending.outcome is Outcome.WOULD_POST
    if not (is_for_reading or (turn.trace and settings().trace_retention_days)):
        return None
    trace = turn.trace | ({"reply": ending.reply} if turn.is_dry_run else {})
    return json.dumps(_cleaned(trace), ensure_ascii=False)


def _cleaned(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _cleaned(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_cleaned(item) for item in value]
    return redacted(storable(value)) if isinstance(value, str) else value


def _post(db: Connection, turn: Turn, ending: Ending) -> int | None:
    if ending.reply is None or turn.is_dry_run:
        return None
    if turn.is_unasked and ending.outcome is not Outcome.REPLIED:
        return None
    if ending.once and not db.scalar(_FIRST_TIME, {"bot_id": turn.bot.id, "key": ending.once}):
        return None
    return installed_activities()[turn.activity].deliver(db, turn, storable(ending.reply))
