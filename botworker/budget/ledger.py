"""Reserving a call's worst-case cost before it, and settling to its real cost after it.

Each is one statement, so the bot's row of totals is never locked while Python runs.
"""

from dataclasses import dataclass
from decimal import Decimal
from uuid import UUID

import structlog
from sqlalchemy import text

from botworker import database
from botworker.budget.caps import Cap, Scope
from botworker.core.money import usd
from botworker.core.turn import LeaseLost, Outcome
from botworker.providers.completion import Usage

log = structlog.get_logger()

_RESERVE = database.Statement("""
    SELECT * FROM botworker.reserve(
        CAST(:bot_id AS integer), CAST(:turn_id AS bigint), CAST(:token AS uuid), :provider, :model,
        CAST(:amount AS numeric), CAST(:tolerated_failures AS integer), CAST(:share AS numeric),
        CAST(:headroom AS numeric), CAST(:seconds AS float8), :person,
        CAST(:member_cap AS numeric), CAST(:site_cap AS numeric), :is_guess,
        CAST(:guest_cap AS numeric), CAST(:unasked_share AS numeric))
""")

# A call that failed is put down to `failures`, so that it uses up no member's or guest's day.
# One that nobody asked for stays in that share, or its failures could use up the members' part.
# Deleting the reservation makes this happen once. The row is dated when it was reserved, so the
# cost falls in the week that allowed it. A trigger on the ledger adds it to the week's total.
# The bot is locked before the total, in the order that deleting a bot locks them. The commit
# need not wait for the disk: the turn's own will, and a crash before it charges the reservation.
# The turn is locked before all else, so that no answer enters the journal behind an erasure.
_SETTLE = database.Statement("""
    WITH its_turn AS MATERIALIZED (
        SELECT id, token FROM botworker.turns
        WHERE id = (SELECT turn_id FROM botworker.reservations WHERE id = :id) FOR SHARE
    ), held AS (
        DELETE FROM botworker.reservations WHERE id = :id AND (SELECT count(*) FROM its_turn) >= 0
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
            'ai_bot', :operation, :status, left(:request_id, 150), :input, :output, :cached,
            :cache_write, :total, :duration_ms, coalesce(:cost, held.amount), :http_status,
            left(:error_code, 100), :error_message,
            jsonb_build_object('turn_id', held.turn_id, 'reserved_usd', held.amount,
                'cost_known', CAST(:cost AS numeric) IS NOT NULL,
                'price_known', :is_reported OR NOT held.is_guess)
        FROM held LEFT JOIN LATERAL (
            SELECT id, user_id FROM ai_bots WHERE id = held.bot_id FOR KEY SHARE
        ) bot ON true
        RETURNING id, estimated_cost_usd AS usd
    ), by_member AS (
        INSERT INTO botworker.member_usage AS total
        SELECT CAST(held.created_at AT TIME ZONE 'UTC' AS date), held.bot_id,
            CASE WHEN :is_failure AND held.person NOT IN ('schedules', 'unasked') THEN 'failures'
                ELSE held.person END, 1, usd,
            CASE WHEN CAST(:cost AS numeric) IS NULL OR (held.is_guess AND NOT :is_reported)
                THEN usd ELSE 0 END
        FROM held, entry
        ON CONFLICT (day, bot_id, person) DO UPDATE SET calls = total.calls + 1,
            spent = total.spent + excluded.spent, estimated = total.estimated + excluded.estimated
    ), journaled AS (
        INSERT INTO botworker.steps (turn_id, number, step)
        SELECT t.id, :number, :step FROM held JOIN its_turn t ON t.id = held.turn_id
        WHERE t.token = held.token AND CAST(:step AS text) IS NOT NULL
        ON CONFLICT (turn_id, number) DO UPDATE SET step = excluded.step
    ), attempt AS (
        INSERT INTO botworker.attempts (turn_id, request_id)
        SELECT t.id, entry.id FROM entry, held JOIN botworker.turns t ON t.id = held.turn_id
    ), losses_ended AS (
        DELETE FROM botworker.losses USING held
        WHERE losses.bot_id = held.bot_id AND losses.model = :answered
    )
    DELETE FROM botworker.circuits WHERE model = :answered RETURNING model
""")

# Before the reservation is settled, so that its amount never counts as neither held nor lost.
_LOST = text("""
    INSERT INTO botworker.losses AS old (bot_id, model, week, usd, calls)
    SELECT bot_id, provider || '/' || model, botworker.week_of(created_at),
        coalesce(CAST(:cost AS numeric), amount), 1
    FROM botworker.reservations WHERE id = :id
    ON CONFLICT (bot_id, model, week) DO UPDATE
    SET usd = old.usd + excluded.usd, calls = old.calls + 1
""")

ABANDONED = """
    SELECT r.id, r.turn_id, r.amount, t.outcome,
        t.crashes = 0 AND r.expires_at >= now() AS was_called_off
    FROM botworker.reservations r
    LEFT JOIN LATERAL (
        SELECT token, outcome, crashes FROM botworker.turns WHERE id = r.turn_id
    ) t ON true
    WHERE r.token IS DISTINCT FROM t.token OR r.expires_at < now()
"""


class BudgetSpent(Exception):
    def __init__(self, caps: list[Cap], amount: Decimal) -> None:
        self.caps, self.tightest = caps, min(caps, key=lambda cap: cap.left)
        super().__init__(f"{self.tightest}, and this call could cost {usd(amount)}")


class BudgetHeld(Exception):
    """The call would fit, were it not for the reservations of other calls."""


class CircuitOpen(Exception):
    """The model is failing, and this call is not to find out whether it still does."""


@dataclass(frozen=True)
class Request:
    """A call to reserve for. A probe has no turn, and gives the `seconds` that it may take."""

    bot_id: int
    provider: str
    model: str
    amount: Decimal
    turn_id: int | None = None
    token: UUID | None = None
    seconds: float | None = None
    tolerated_failures: int | None = None
    """None ignores the model's circuit."""
    share: Decimal | None = None
    """How much of what is left of the week the model's failures may take. None sets no limit."""
    headroom: Decimal = Decimal(0)
    """The part of that share which is kept for probes."""
    person: str = "probes"
    """Whom the cost is put down to."""
    member_cap: Decimal | None = None
    site_cap: Decimal | None = None
    guest_cap: Decimal | None = None
    unasked_share: Decimal | None = None
    """For a call that nobody asked for, the part of the weekly caps that such calls may take."""
    is_guess: bool = False
    """The model's price is not known."""


@dataclass(frozen=True)
class JournalEntry:
    """What was paid for, to be stored in the same commit as its cost."""

    number: int
    step: str


@dataclass(frozen=True)
class Charge:
    """What became of one request. With no cost, it is charged its reservation."""

    cost: Decimal | None
    usage: Usage | None = None
    duration_ms: int = 0
    request_id: str | None = None
    http_status: int | None = None
    error_code: str | None = None
    error_message: str | None = None
    is_reported: bool = False
    """The cost is the provider's own figure."""
    operation: str = "generate_text"

    @property
    def is_failure(self) -> bool:
        """A call that was stopped is not one, or Stop would be a way round a member's cap."""
        return self.error_message is not None and self.error_code != INTERRUPTED.error_code


INTERRUPTED = Charge(
    None,
    error_code="interrupted",
    error_message="the call was stopped, so the reservation is charged",
)


def reserve(request: Request) -> int:
    """Hold the request's amount of this week's budget, and return the reservation's id."""
    with database.connect() as db:
        answer = _RESERVE.first(db, vars(request))
    match answer.refusal:
        case "lease":
            raise LeaseLost
        case "circuit":
            raise CircuitOpen
        case "spent":
            share, site = request.unasked_share or Decimal(0), request.site_cap or Decimal(0)
            caps = [
                Cap(Scope.BOT, answer.budget, answer.spent),
                Cap(Scope.SITE, site, answer.site_spent),
                Cap(Scope.UNASKED, share * answer.budget, answer.unasked_spent),
                Cap(Scope.SITE_UNASKED, share * site, answer.site_unasked_spent),
                Cap(Scope.MEMBER, request.member_cap or Decimal(0), answer.member_spent),
                Cap(Scope.GUESTS, request.guest_cap or Decimal(0), answer.guest_spent),
            ]
            raise BudgetSpent([cap for cap in caps if cap.spent is not None], request.amount)
        case "deleted":
            raise BudgetHeld("the bot was deleted")
        case "held":
            raise BudgetHeld("calls in flight hold the rest of the budget")
        case "at_risk":
            raise BudgetHeld("calls in flight hold as much of the budget as an outage may take")
    return int(answer.reservation)


@database.retried
def settle(
    reservation: int, charge: Charge, step: JournalEntry | None = None, answered: str | None = None
) -> bool:
    """`answered` names a model that has given a real answer. Says if it had been failing."""
    usage = charge.usage or Usage(0, 0)
    values = vars(charge) | vars(usage) | (vars(step) if step else {"number": 0, "step": None})
    values |= {
        "id": reservation,
        "total": usage.input + usage.output,
        "status": "error" if charge.error_message else "success",
        "is_failure": charge.is_failure,
        "answered": answered,
    }
    with database.connect() as db:
        return bool(_SETTLE.all(db, values))


def record_loss(reservation: int, cost: Decimal | None) -> None:
    """For a call that failed and is charged. With no cost, that is its reservation."""
    with database.connect() as db:
        db.execute(_LOST, {"id": reservation, "cost": cost})


def charge_abandoned() -> None:
    """Charge the reservations of calls that nobody waits for. They may have been billed."""
    with database.connect() as db:
        abandoned = db.execute(text(ABANDONED)).all()
    for reservation in abandoned:
        if reservation.outcome == Outcome.STOPPED or reservation.was_called_off:
            settle(reservation.id, INTERRUPTED)
            continue
        cause = "the worker was lost during the call, so the reservation is charged"
        settle(reservation.id, Charge(None, error_code="worker_lost", error_message=cause))
        log.warning("reservation_charged", turn=reservation.turn_id, usd=str(reservation.amount))
