"""Reserving a call's worst-case cost before it, and settling to its real cost after it.

Each is one statement, so the bot's row of totals is never locked while Python runs.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import structlog
from sqlalchemy import text

from botworker import database
from botworker.core.turn import LeaseLost, Turn
from botworker.providers.completion import Usage
from botworker.providers.selection import Model

log = structlog.get_logger()

_RESERVE = database.Statement("""
    WITH allowed AS (
        SELECT b.weekly_budget_usd AS budget FROM ai_bots b, botworker.turns t
        WHERE b.id = :bot_id AND t.id = :turn_id AND t.token = :token
    ), held AS (
        INSERT INTO botworker.weekly_spend AS total (bot_id, week, reserved)
        SELECT :bot_id, botworker.week_of(now()), :amount FROM allowed WHERE :amount <= budget
        ON CONFLICT (bot_id, week) DO UPDATE SET reserved = total.reserved + :amount
        WHERE :amount = 0 OR total.spent + total.reserved + :amount <= (SELECT budget FROM allowed)
        RETURNING bot_id
    )
    INSERT INTO botworker.reservations (bot_id, turn_id, token, provider, model, amount)
    SELECT bot_id, :turn_id, :token, :provider, :model, :amount FROM held
    RETURNING id
""")

_STANDING = text("""
    SELECT t.token = :token AS is_ours, b.weekly_budget_usd AS budget,
        coalesce(w.spent, 0) AS spent, botworker.week_of(now()) AS week
    FROM botworker.turns t
    LEFT JOIN ai_bots b ON b.id = t.bot_id
    LEFT JOIN botworker.weekly_spend w ON w.bot_id = b.id AND w.week = botworker.week_of(now())
    WHERE t.id = :turn_id
""")

_EXHAUSTED = text("""
    INSERT INTO botworker.weekly_spend AS total (bot_id, week, exhausted_budget)
    VALUES (:bot_id, :week, :budget)
    ON CONFLICT (bot_id, week) DO UPDATE SET exhausted_budget = :budget
    WHERE total.exhausted_budget IS DISTINCT FROM :budget
""")

# Deleting the reservation makes this happen once. The row is dated when it was reserved, so the
# cost falls in the week that allowed it. A trigger on the ledger adds it to the week's total.
# The bot is locked before the total, in the order that deleting a bot locks them. The commit
# need not wait for the disk: the turn's own will, and a crash before it charges the reservation.
_SETTLE = database.Statement("""
    WITH held AS (
        DELETE FROM botworker.reservations WHERE id = :id
        RETURNING *, set_config('synchronous_commit', 'off', true)
    ), released AS (
        UPDATE botworker.weekly_spend total SET reserved = reserved - held.amount
        FROM held
        WHERE total.bot_id = held.bot_id AND total.week = botworker.week_of(held.created_at)
    ), entry AS (
        INSERT INTO ai_requests (created_at, user_id, bot_id, provider, model, feature, operation,
            status, request_id, input_tokens, output_tokens, cached_input_tokens,
            cache_write_tokens, total_tokens, duration_ms, estimated_cost_usd, http_status,
            error_code, error_message, metadata_json)
        SELECT held.created_at, bot.user_id, bot.id, held.provider, left(held.model, 150),
            'ai_bot', 'generate_text', :status, left(:request_id, 150), :input, :output, :cached,
            :cache_write, :total, :duration_ms, coalesce(:cost, held.amount), :http_status,
            left(:error_code, 100), :error_message,
            jsonb_build_object('turn_id', held.turn_id, 'reserved_usd', held.amount,
                'cost_known', CAST(:cost AS numeric) IS NOT NULL)
        FROM held LEFT JOIN LATERAL (
            SELECT id, user_id FROM ai_bots WHERE id = held.bot_id FOR KEY SHARE
        ) bot ON true
        RETURNING id
    ), journaled AS (
        INSERT INTO botworker.steps (turn_id, number, step)
        SELECT t.id, :number, :step FROM held JOIN botworker.turns t ON t.id = held.turn_id
        WHERE t.token = held.token AND CAST(:step AS text) IS NOT NULL
        ON CONFLICT (turn_id, number) DO UPDATE SET step = excluded.step
    )
    INSERT INTO botworker.attempts (turn_id, request_id)
    SELECT t.id, entry.id FROM entry, held JOIN botworker.turns t ON t.id = held.turn_id
""")

_ABANDONED = text("""
    SELECT r.id, r.turn_id, r.amount FROM botworker.reservations r
    WHERE r.token IS DISTINCT FROM (SELECT token FROM botworker.turns WHERE id = r.turn_id)
""")


class BudgetSpent(Exception):
    def __init__(self, reason: str, week: date) -> None:
        super().__init__(reason)
        self.week = week


class BudgetHeld(Exception):
    """The call would fit, were it not for the reservations of other calls."""


@dataclass(frozen=True)
class JournalStep:
    """What was paid for, to be stored in the same commit as its cost."""

    number: int
    step: str


@dataclass(frozen=True)
class Attempt:
    """What became of one request. With no cost, it is charged its reservation."""

    cost: Decimal | None
    usage: Usage | None = None
    duration_ms: int = 0
    request_id: str | None = None
    http_status: int | None = None
    error_code: str | None = None
    error_message: str | None = None


def this_week() -> date:
    """The Sunday on which the budget's week began."""
    today = datetime.now(UTC).date()
    return today - timedelta(days=today.isoweekday() % 7)


def reserve(turn: Turn, model: Model, amount: Decimal) -> int:
    """Hold `amount` of this week's budget, and return the reservation's id."""
    values = {
        "bot_id": turn.bot.id,
        "turn_id": turn.id,
        "token": turn.token,
        "provider": model.provider,
        "model": model.name,
        "amount": amount,
    }
    with database.connect() as db:
        if reservation := _RESERVE.first(db, values):
            return int(reservation.id)
        standing = db.execute(_STANDING, values).one()
    if not standing.is_ours:
        raise LeaseLost
    if standing.budget is None:
        raise BudgetHeld("the bot was deleted")
    if standing.spent + amount > standing.budget:
        with database.connect() as db:
            db.execute(_EXHAUSTED, values | standing._asdict())
        raise BudgetSpent(
            f"${standing.spent:.4f} of the weekly ${standing.budget} is spent, "
            f"and this call could cost ${amount:.4f}",
            standing.week,
        )
    raise BudgetHeld("calls in flight hold the rest of the budget")


@database.retried
def settle(reservation: int, attempt: Attempt, step: JournalStep | None = None) -> None:
    usage = attempt.usage or Usage(0, 0)
    values = vars(attempt) | vars(usage) | (vars(step) if step else {"number": 0, "step": None})
    values |= {
        "id": reservation,
        "total": usage.input + usage.output,
        "status": "error" if attempt.error_message else "success",
    }
    with database.connect() as db:
        _SETTLE.all(db, values)


def charge_abandoned() -> None:
    """Charge the reservations of workers that died or froze: their calls may have been billed."""
    with database.connect() as db:
        abandoned = db.execute(_ABANDONED).all()
    for reservation in abandoned:
        cause = "the worker was lost during the call, so the reservation is charged"
        settle(reservation.id, Attempt(None, error_code="worker_lost", error_message=cause))
        log.warning("reservation_charged", turn=reservation.turn_id, usd=str(reservation.amount))
