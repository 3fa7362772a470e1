"""One request to a model: reserve its worst case, send it, and settle what it cost."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from threading import Event, Thread

import structlog

from botworker import database
from botworker.budget import ledger
from botworker.budget.prices import Price, rounded_up
from botworker.core.message import Message, Prompt, Text
from botworker.core.turn import Wait
from botworker.providers import circuits
from botworker.providers.answer import is_empty, without_unfinished_reasoning
from botworker.providers.completion import Completion, ProviderError, Stop
from botworker.providers.connection import OnText
from botworker.providers.fitting import Fitting
from botworker.providers.pool import borrowed
from botworker.providers.selection import Model
from config.settings import model_settings, settings

log = structlog.get_logger()

PROBE_PROMPT = Prompt("", (Message("user", (Text("Say OK."),)),))
PROBE_OUTPUT_TOKENS = 16

Watch = Callable[[Callable[[], None]], AbstractContextManager[Event]]
"""Takes a way to cut the call, and gives an event that is set if it has used that."""


@dataclass(frozen=True)
class ModelAttempt:
    model: Model
    prompt: Prompt
    price: Price
    request: ledger.Request
    seconds: float
    seconds_to_start: float | None = None
    on_text: OnText = lambda _text: None
    watch: Watch = lambda _cut: nullcontext(Event())
    can_mend: Callable[[ProviderError], bool] = lambda _error: False
    """Whether a changed request will follow this error, which is then no sign of an outage."""
    has_fallback: bool = False
    reasons_untagged: bool = False

    def run(self, journal: Callable[[Completion], ledger.JournalEntry] | None) -> Completion:
        """A probe has no journal."""
        with borrowed(self.model) as connection:
            reservation, started = ledger.reserve(self.request), time.monotonic()
            with self.watch(connection.http.interrupt) as interrupted:
                try:
                    completion = connection.complete(
                        self.model, self.prompt, self.seconds, self.on_text, self.seconds_to_start
                    )
                except ProviderError as error:
                    if interrupted.is_set():
                        ledger.settle(reservation, ledger.INTERRUPTED)
                        raise Wait("the call was stopped", 0) from None
                    cost = None if error.may_be_billed else Decimal(0)
                    self._failed(reservation, error, ledger.Charge(cost, None, _ms_since(started)))
                    raise
        charge = self._charge(completion, started)
        if completion.stop is Stop.FAILED:
            message = f"{self.model.provider} broke off in the middle of its answer"
            broke_off = ProviderError(message, "broke_off", may_be_billed=True, http_status=200)
            self._failed(reservation, broke_off, charge)
            raise broke_off
        if journal is None:
            ledger.settle(reservation, charge)
            return completion
        if self.reasons_untagged:
            completion = without_unfinished_reasoning(completion)
        if self.has_fallback and is_empty(completion):
            ledger.settle(reservation, charge)  # It stays out of the journal: it is no answer.
            message = f"the answer of {self.model.key} was empty"
            raise ProviderError(message, "empty", permanent=True, may_be_billed=True, is_empty=True)
        charged = self.request.amount if charge.cost is None else charge.cost
        step = journal(replace(completion, cost=charged))
        if ledger.settle(reservation, charge, step, answered=self.model.key):
            circuits.wake_turns_for(self.model.key)
        return completion

    def _failed(self, reservation: int, error: ProviderError, charge: ledger.Charge) -> None:
        log.debug("attempt_failed", cause=str(error))
        if error.is_an_outage and not self.can_mend(error):
            with database.outage_logged():
                circuits.record_failure(self.model.key, error)
                if charge.cost != 0:
                    ledger.record_loss(reservation, charge.cost)
        failed = replace(
            charge, http_status=error.http_status, error_code=error.code, error_message=str(error)
        )
        ledger.settle(reservation, failed)

    def _charge(self, completion: Completion, started: float) -> ledger.Charge:
        usage = completion.usage if completion.usage and completion.usage.is_plausible() else None
        cost = self.price.cost(usage) if usage else None
        if completion.cost is not None:
            cost = rounded_up(completion.cost)
        if cost and cost > self.request.amount:
            log.warning(
                "cost_above_reservation",
                reason="the server added to the prompt or ignored the output limit",
                usd=str(cost),
                reserved=str(self.request.amount),
            )
        is_reported = completion.cost is not None
        return ledger.Charge(
            cost, usage, _ms_since(started), completion.request_id, 200, is_reported=is_reported
        )


@lru_cache(maxsize=256)
def probe_cost(model: Model, price: Price) -> Decimal:
    return price.worst_case(PROBE_PROMPT, PROBE_OUTPUT_TOKENS + model.reasoning_reserve)


def start_probe(bot_id: int, model: Model, price: Price) -> None:
    """Ask a failing model for a few words, in the background and at the bot's cost.

    A member's own call would cost far more if it failed, and the member would have to wait for it.
    """
    seconds = settings().call_seconds
    request = ledger.Request(
        bot_id,
        model.provider,
        model.name,
        probe_cost(model, price),
        seconds=seconds + 10,
        site_cap=model_settings().botworker_weekly_budget_usd,
        is_guess=price.is_fallback,
    )
    small = replace(model, max_output=PROBE_OUTPUT_TOKENS, temperature=None, streams=False)

    def probe() -> None:
        no_money = suppress(ledger.BudgetHeld, ledger.BudgetSpent)
        with circuits.probing(model.key), database.outage_logged(), no_money:
            if _is_up(Fitting(small, PROBE_PROMPT), price, request, seconds):
                circuits.probe_succeeded(model.key)

    Thread(target=probe, name="probe", daemon=True).start()


def _is_up(fitting: Fitting, price: Price, request: ledger.Request, seconds: float) -> bool:
    attempt = ModelAttempt(fitting.model, PROBE_PROMPT, price, request, seconds)
    try:
        replace(attempt, can_mend=fitting.can_mend).run(None)
    except ProviderError as error:
        if not error.is_an_outage:
            return True  # A server that finds fault with the request is up.
        changed = fitting.after(error)
        return changed is not None and _is_up(changed, price, request, seconds)
    return True


def _ms_since(started: float) -> int:
    return round((time.monotonic() - started) * 1000)
