"""Claiming a turn, and keeping the claim alive while a thread works on it."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import structlog
from pydantic import TypeAdapter
from sqlalchemy import text

from botworker import database, turns
from botworker.core.bot import DEFAULT_SETTINGS, Bot, BotSettings, bot_from
from botworker.core.chat import Incoming
from botworker.core.registry import chats_by_type
from botworker.core.turn import SCHEDULED_QUEUE, Claim, Mode, Outcome, Turn
from botworker.database.heartbeats import process_name
from config.settings import settings

log = structlog.get_logger()

# The bot and its config are read along with the claim, so each turn sees them fresh.
# Only a turn that has run before has a reason, so only such a turn's journal is looked up.
_CLAIM = turns.claiming("""
    SELECT t.token, t.snapshot, t.activity, t.event, t.conversation, t.sender, t.queue, t.crashes,
        t.outages, t.paid_failures, t.is_overtaking, t.mode, t.draft, t.text, t.outcome,
        CASE WHEN t.reason IS NOT NULL THEN ARRAY(
            SELECT ARRAY[CAST(number AS text), step] FROM botworker.steps WHERE turn_id = t.id
        ) END AS journal,
        (SELECT settings FROM botworker.bot_settings WHERE bot_id = t.bot_id),
        extract(epoch FROM now() - coalesce(t.retried_at, t.created_at)) AS age_seconds,
        extract(epoch FROM now() - coalesce(t.failing_since, now())) AS outage_seconds,
        (SELECT count(*) FROM (
            SELECT FROM botworker.turns
            WHERE sender = t.sender AND bot_id = t.bot_id AND activity = t.activity
                AND created_at > t.created_at - interval '1 minute' AND created_at <= t.created_at
                AND id <> t.id AND mode = 'normal'
            ORDER BY created_at DESC LIMIT :rate_limit
        ) recent) AS recent_messages,
        b.id, b.user_id, (SELECT username FROM users WHERE id = b.user_id), b.name, b.description,
        b.system_prompt, b.provider, b.model, b.weekly_budget_usd, b.context_messages, b.is_active,
        a.is_enabled, a.config_json
    FROM claimed t
    LEFT JOIN ai_bots b ON b.id = t.bot_id
    LEFT JOIN ai_bot_activities a ON a.bot_id = t.bot_id
        AND a.activity_type = coalesce(CAST(:borrowed AS jsonb) ->> t.activity, t.activity)
""")

_WANTED = text("""
    SELECT token FROM botworker.turns t
    WHERE id = ANY(:ids)
        AND (mode <> 'normal' OR (SELECT is_active FROM ai_bots WHERE id = t.bot_id))
""")

WATCH_SECONDS = 0.5

_held: dict[Claim, float] = {}
_calls: dict[Claim, tuple[float, Callable[[], None], threading.Event]] = {}
_lock = threading.Lock()


@database.retried
def claim(turn_id: int) -> tuple[Claim, Turn | None] | None:
    """None if the turn is not there for the taking. The turn is None if its bot is gone."""
    values = {
        "id": turn_id,
        "worker": process_name(),
        "lease": settings().lease_seconds,
        "rate_limit": settings().rate_limit,
        "borrowed": _borrowed_configs(),
    }
    with database.connect() as db:
        row = _CLAIM.first(db, values)
    if row is None:
        return None
    is_gone = row.id is None and row.draft is None
    held = Claim(turn_id, row.token, row.snapshot)
    return held, None if is_gone else _turn(held, row)


@contextmanager
def renewed(held: Claim) -> Iterator[None]:
    with _lock:
        _start_renewing()
        _held[held] = time.monotonic() + settings().turn_seconds
    try:
        yield
    finally:
        with _lock:
            del _held[held]


@contextmanager
def watched(held: Claim, cut: Callable[[], None]) -> Iterator[threading.Event]:
    """Cut a call whose answer nobody wants: its turn is stopped or lost, or its bot is off."""
    was_cut = threading.Event()
    with _lock:
        _calls[held] = time.monotonic(), cut, was_cut
    try:
        yield was_cut
    finally:
        with _lock:
            del _calls[held]


@cache
def _borrowed_configs() -> str:
    return json.dumps({kind: one.config_from for kind, one in chats_by_type().items()})


def _turn(claim: Claim, row: Any) -> Turn:
    bot, is_enabled, config = bot_from(row), row.is_enabled, row.config_json
    own = row.settings
    if row.draft:
        own, is_enabled, config = row.draft["bot"], True, row.draft["config"]
        bot = TypeAdapter(Bot).validate_python(row.draft["bot"])
    return Turn(
        claim=claim,
        bot=bot,
        activity=row.activity,
        is_enabled=is_enabled,
        config=config,
        event=row.event,
        conversation=row.conversation,
        sender=row.sender,
        is_unasked=row.queue == SCHEDULED_QUEUE,
        age_seconds=float(row.age_seconds),
        recent_messages=row.recent_messages,
        crashes=row.crashes,
        outages=row.outages,
        outage_seconds=float(row.outage_seconds),
        paid_failures=row.paid_failures,
        is_overtaking=row.is_overtaking,
        is_stopped=row.outcome == Outcome.STOPPED,
        mode=Mode(row.mode),
        settings=BotSettings.model_validate(own) if own else DEFAULT_SETTINGS,
        incoming=Incoming(row.text or ""),
        journal=row.journal or (),
    )


@cache
def _start_renewing() -> None:
    threading.Thread(target=_renew_forever, name="leases", daemon=True).start()
    threading.Thread(target=_watch_forever, name="calls", daemon=True).start()


def _watch_forever() -> None:
    while True:
        time.sleep(WATCH_SECONDS)
        with _lock:
            # A call that is cut is charged its worst case, so a short one is left to finish.
            long = {held: call for held, call in _calls.items() if call[0] < time.monotonic() - 2}
        if not long:
            continue
        with suppress(Exception), database.connect_for_upkeep() as db:  # Renewals report errors.
            wanted = set(db.scalars(_WANTED, {"ids": [held.turn_id for held in long]}))
            with _lock:
                for held, call in long.items():
                    if held.token not in wanted and _calls.get(held) is call:
                        _, cut, was_cut = call
                        was_cut.set()
                        cut()


def _renew_forever() -> None:
    lease = settings().lease_seconds
    while True:
        time.sleep(lease / 5)
        with _lock:
            # A turn that hangs, in a custom step say, is let go like that of a dead worker.
            alive = [held for held, give_up in _held.items() if time.monotonic() < give_up]
        if not alive:
            continue
        try:
            with database.connect_for_upkeep() as db:
                turns.renew(db, alive, lease)
        except Exception as error:  # This thread must outlive any error.
            log.warning("renewal_failed", cause=database.cause_of(error))
