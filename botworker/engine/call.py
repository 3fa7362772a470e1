"""One call to a model: reserve, send and settle, with short retries under one deadline."""

import random
import time
from dataclasses import dataclass, field, replace
from decimal import Decimal

import structlog
import tenacity

from botworker.budget import ledger
from botworker.budget.prices import Price, rounded_up
from botworker.core.errors import BotworkerError
from botworker.core.message import Message, Prompt
from botworker.core.turn import Postponed, Turn
from botworker.engine.journal import Journal
from botworker.providers.completion import Completion, ProviderError, Stop
from botworker.providers.pool import borrowed
from botworker.providers.selection import Model
from config.settings import settings

log = structlog.get_logger()

QUICK_ATTEMPTS = 3
# A longer wait is spent in the database, not on a thread.
LONGEST_QUICK_WAIT = 3
LONGEST_OUTAGE_WAIT = 30
# Attempts that fail and are charged all the same must not drain a budget.
MAX_PAID_FAILURES = 4

_backoff = tenacity.wait_random_exponential(0.5, max=2, min=0.1)


def call_model(
    turn: Turn, model: Model, prompt: Prompt, price: Price, worst_case: Decimal, journal: Journal
) -> Completion:
    """Raises `Postponed` to try again later, and `BotworkerError` when that would not help."""
    if price.is_hosted and not turn.bot.weekly_budget_usd:
        # Checked apart from the ledger, since a price that is wrongly 0 would fit into $0.
        raise ledger.BudgetSpent("the weekly budget is $0", ledger.this_week())
    call = _Call(turn, model, prompt, price, worst_case, journal)
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(call.is_worth_repeating),
        wait=_pause,
        stop=call.should_free_the_thread,
        reraise=True,
    )
    try:
        return retrying(call.attempt)
    except ProviderError as error:
        if error.is_refusal:
            return Completion(Message("assistant", ()), Stop.REFUSED)
        if error.permanent:
            raise
        if not call.is_worth_repeating(error):
            raise BotworkerError(f"gave up after {MAX_PAID_FAILURES} paid tries: {error}") from None
        if turn.outage_seconds >= settings().outage_seconds:
            raise BotworkerError(f"gave up after {turn.outage_seconds:.0f} s: {error}") from None
        backoff = min(2 ** min(turn.outages + 1, 10), LONGEST_OUTAGE_WAIT) * random.uniform(0.5, 1)
        wait = max(backoff, error.retry_after or 0)
        raise Postponed(str(error), wait, is_outage=True, paid_failures=call.paid) from None
    except ledger.BudgetHeld as held:
        # A finishing turn wakes this one sooner. The timer is for a wake-up that is missed.
        wait = random.uniform(3, 6)
        raise Postponed(str(held), wait, awaits_budget=True, paid_failures=call.paid) from None


@dataclass
class _Call:
    turn: Turn
    model: Model
    prompt: Prompt
    price: Price
    worst_case: Decimal
    journal: Journal
    deadline: float = field(default_factory=lambda: time.monotonic() + settings().call_seconds)
    paid: int = 0

    def attempt(self) -> Completion:
        with borrowed(self.model) as connection:
            reservation = ledger.reserve(self.turn, self.model, self.worst_case)
            started = time.monotonic()
            try:
                seconds = max(self.deadline - started, 0.5)
                completion = connection.complete(self.model, self.prompt, seconds)
            except ProviderError as error:
                self.paid += error.may_be_billed
                ledger.settle(reservation, _failed(error, started))
                log.debug("attempt_failed", cause=str(error))
                raise
        attempt = self._answered(completion, started)
        if completion.stop is Stop.FAILED:
            broke_off = f"{self.model.provider} broke off in the middle of its answer"
            self.paid += 1
            ledger.settle(
                reservation, replace(attempt, error_code="broke_off", error_message=broke_off)
            )
            raise ProviderError(broke_off, "broke_off")
        ledger.settle(reservation, attempt, self.journal.step_for(completion))
        return completion

    def is_worth_repeating(self, error: BaseException) -> bool:
        return (
            isinstance(error, ProviderError)
            and not error.permanent
            and self.turn.paid_failures + self.paid < MAX_PAID_FAILURES
        )

    def should_free_the_thread(self, state: tenacity.RetryCallState) -> bool:
        time_left = self.deadline - time.monotonic()
        too_long = state.upcoming_sleep > min(LONGEST_QUICK_WAIT, time_left - 1)
        return too_long or state.attempt_number >= QUICK_ATTEMPTS

    def _answered(self, completion: Completion, started: float) -> ledger.Attempt:
        usage = completion.usage if completion.usage and completion.usage.is_plausible() else None
        cost = self.price.cost(usage) if usage else None
        if completion.cost is not None:
            cost = rounded_up(completion.cost)
        if cost and cost > self.worst_case:
            log.warning(
                "cost_above_reservation",
                reason="the server added to the prompt or ignored the output limit",
                usd=str(cost),
                reserved=str(self.worst_case),
            )
        return ledger.Attempt(cost, usage, _ms_since(started), completion.request_id, 200)


def _failed(error: ProviderError, started: float) -> ledger.Attempt:
    return ledger.Attempt(
        cost=None if error.may_be_billed else Decimal(0),
        duration_ms=_ms_since(started),
        http_status=error.http_status,
        error_code=error.code,
        error_message=str(error),
    )


def _pause(state: tenacity.RetryCallState) -> float:
    asked_for = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
    return _backoff(state) if asked_for is None else asked_for + random.uniform(0, 0.25)


def _ms_since(started: float) -> int:
    return round((time.monotonic() - started) * 1000)
