"""Ending a turn, or putting it off. Both happen only under the turn's fencing token."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import structlog
from sqlalchemy import Connection, text

from botworker import database
from botworker.activities import installed_activities
from botworker.core.text import explanation, redacted, storable
from botworker.core.turn import (
    RETRYABLE,
    Claim,
    Ending,
    LeaseLost,
    Outcome,
    Postponed,
    Turn,
    Undeliverable,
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

# A draft may hold secrets, and the text and the journal hold a member's words, so they go here.
# Only a turn that an operator can retry keeps its tool calls, so that none of them runs again.
# When many turns wait for the budget, each finished turn wakes two of them, since its reservation
# is free now. Waking all would make them race for the same row.
_DONE = database.Statement(f"""
    WITH done AS (
        UPDATE botworker.turns
        SET state = 'done', token = NULL, outcome = :outcome, reason = :reason,
            reply_id = :reply_id, finished_at = clock_timestamp(),
            draft = NULL, text = CASE WHEN :is_retryable THEN text END
        WHERE id = :turn_id AND token = :token
        RETURNING bot_id, conversation
    ), forgotten AS (
        DELETE FROM botworker.steps WHERE turn_id = :turn_id AND EXISTS (SELECT FROM done)
            AND (number = {FINAL} OR NOT :is_retryable)
    ), traced AS (
        INSERT INTO botworker.traces (turn_id, bot_id, conversation, trace)
        SELECT :turn_id, bot_id, conversation, CAST(:trace AS json) FROM done
        WHERE CAST(:trace AS json) IS NOT NULL
        ON CONFLICT (turn_id) DO UPDATE SET trace = excluded.trace, created_at = now()
    ), woken AS (
        UPDATE botworker.turns SET due_at = now(), awaits_budget = false
        WHERE id = ANY(ARRAY(
            SELECT id FROM botworker.turns
            WHERE state = 'ready' AND awaits_budget AND bot_id = (SELECT bot_id FROM done)
            ORDER BY id LIMIT 2 FOR NO KEY UPDATE SKIP LOCKED
        ))
    )
    SELECT (SELECT is_active FROM ai_bots WHERE id = bot_id) FROM done
""")

_GIVE_UP_EARLIER = text(f"""
    UPDATE botworker.turns SET state = 'done', outcome = '{Outcome.FAILED}', finished_at = now(),
        reason = 'given up for ' || :why || coalesce(': ' || reason, '')
    WHERE conversation = :conversation AND bot_id = :bot_id AND state = 'waiting'
        AND sender = :sender AND id < :id
""")

_POSTPONE = text("""
    UPDATE botworker.turns
    SET state = CASE WHEN :gives_way THEN 'waiting' ELSE 'ready' END,
        is_overtaking = is_overtaking AND NOT :gives_way,
        token = NULL, reason = :reason, awaits_budget = :awaits_budget,
        awaits_model = :awaits_model,
        due_at = now() + make_interval(secs => :seconds),
        paid_failures = paid_failures + :paid_failures,
        outages = outages + CAST(:is_outage AS integer),
        failing_since = coalesce(failing_since, CASE WHEN :is_outage THEN now() END)
    WHERE id = :turn_id AND token = :token
""")


def finish(claim: Claim, turn: Turn | None, ending: Ending) -> None:
    """Commit the reply and "done" together, or neither."""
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
def postpone(claim: Claim, turn: Turn, wait: Postponed) -> None:
    wait = replace(wait, reason=explanation(wait.reason))
    with database.transaction() as db:
        if wait.is_outage and not (turn.outage_seconds or turn.is_dry_run):
            installed_activities()[turn.activity].announce_outage(db, turn)
        if not db.execute(_POSTPONE, asdict(claim) | asdict(wait)).rowcount:
            raise LeaseLost
    report = log.warning if wait.is_outage else log.debug
    report("turn_postponed", seconds=round(wait.seconds, 1), reason=wait.reason)


@database.retried
def _commit(claim: Claim, turn: Turn | None, ending: Ending) -> None:
    trace = _trace(turn, ending) if turn else None
    with database.transaction() as db:
        if turn and not turn.is_dry_run:
            _write(db, turn, ending)
        values = {
            "turn_id": claim.turn_id,
            "token": claim.token,
            "outcome": ending.outcome.value,
            "reason": explanation(ending.reason),
            "is_retryable": ending.outcome in RETRYABLE,
            "trace": trace,
            "reply_id": _post(db, turn, ending) if turn else None,
        }
        # Either error rolls the reply back.
        if (done := _DONE.first(db, values)) is None:
            raise LeaseLost
        if turn and ending.reply is not None and not (done.is_active or turn.is_dry_run):
            raise Undeliverable(
                f"the bot was {'deleted' if done.is_active is None else 'disabled'}"
            )


def _write(db: Connection, turn: Turn, ending: Ending) -> None:
    for write in ending.writes:
        write(db)
    if ending.gives_up_earlier and turn.is_overtaking:
        earlier = {"conversation": turn.conversation, "sender": turn.sender, "id": turn.id}
        db.execute(
            _GIVE_UP_EARLIER, earlier | {"bot_id": turn.bot.id, "why": ending.gives_up_earlier}
        )


def _trace(turn: Turn, ending: Ending) -> str | None:
    if not (turn.is_dry_run or (turn.trace and settings().trace_retention_days)):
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
    if turn.is_scheduled and ending.outcome is not Outcome.REPLIED:
        return None  # Nobody asked, so nobody is owed a notice or an apology.
    if ending.once and not db.scalar(_FIRST_TIME, {"bot_id": turn.bot.id, "key": ending.once}):
        return None
    return installed_activities()[turn.activity].deliver(db, turn, storable(ending.reply))
