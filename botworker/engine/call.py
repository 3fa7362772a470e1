"""Getting an answer to a prompt: from the bot's model, with quick retries, or from a fallback."""

import random
import time
from dataclasses import dataclass, replace
from functools import partial

import tenacity

from botworker import turns
from botworker.budget import ledger
from botworker.budget.prices import Price, price_of
from botworker.core.bot import Bot
from botworker.core.errors import BotworkerError
from botworker.core.message import Message, Prompt
from botworker.core.turn import Passing, Turn, Wait
from botworker.engine import lease, spending
from botworker.engine.attempt import ModelAttempt, probe_cost, start_probe
from botworker.engine.journal import Journal, ModelAnswer
from botworker.engine.preview import Previewer
from botworker.engine.slots import slot_for
from botworker.providers import circuits
from botworker.providers.completion import Completion, ProviderError, Stop
from botworker.providers.fitting import Fitting
from botworker.providers.selection import Model, NoModel, UnboundedCost, choices_of, select_model
from botworker.providers.traits import learn, traits_of
from config.settings import model_settings, settings

QUICK_ATTEMPTS = 3
# A longer wait is spent in the database, not on a thread.
LONGEST_QUICK_WAIT = 3
LONGEST_OUTAGE_WAIT = 30
# Attempts that fail and are charged all the same must not drain a budget.
MAX_PAID_FAILURES = 4
# As many probes as a hang of a whole week gets.
PROBES_A_WEEK = 30

_CIRCUIT_OPEN = "circuit_open"
_backoff = tenacity.wait_random_exponential(0.5, max=2, min=0.1)


@dataclass
class Call:
    turn: Turn
    journal: Journal
    preview: Previewer | None
    paid_failures: int = 0

    def answer(self, prompt: Prompt) -> ModelAnswer:
        """Raises `Wait` to try again later, and `BotworkerError` when that would not help."""
        choices = choices_of(self.turn.bot, self.turn.settings)
        failures: list[tuple[str | None, Exception]] = []
        for number, choice in enumerate(choices):
            key = None
            try:
                asking = _Asking(self, choice, prompt, number, len(choices) - 1 - number)
                key = asking.model.key
                asking.answer()
                assert self.journal.latest
                return self.journal.latest
            except ProviderError as error:
                if error.is_refusal:
                    return ModelAnswer(Message("assistant", ()), Stop.REFUSED)
                if not (error.is_an_outage or error.is_empty):
                    raise  # A request that one model finds fault with is not sent to another.
                failures.append((key, error))
            except (NoModel, UnboundedCost) as error:
                failures.append((key, error))
            except (spending.OutOfMoney, spending.TurnTooCostly) as error:
                if not failures:
                    raise
                failures.append((key, error))
            except ledger.BudgetHeld as held:
                # A finishing turn wakes this one sooner. The timer is for a wake-up that is missed.
                wait = Wait(str(held), random.uniform(3, 6), turns.budget_key(self.turn.bot.id))
                raise replace(wait, paid_failures=self.paid_failures) from None
        raise self._after_all_failed(failures)

    @property
    def may_pay_again(self) -> bool:
        return self.turn.paid_failures + self.paid_failures < MAX_PAID_FAILURES

    def _after_all_failed(self, failures: list[tuple[str | None, Exception]]) -> Exception:
        turn, said = self.turn, "; ".join(str(error) for _, error in failures)
        passing = [
            (key, e) for key, e in failures if isinstance(e, ProviderError) and not e.permanent
        ]
        # Someone is watching a trial, and wants the error more than a later answer.
        if not passing or turn.is_dry_run:
            return failures[0][1] if len(failures) == 1 else BotworkerError(said)
        if not self.may_pay_again:
            return BotworkerError(f"gave up after {MAX_PAID_FAILURES} paid tries: {said}")
        if turn.outage_seconds >= settings().outage_seconds:
            return BotworkerError(f"gave up after {turn.outage_seconds:.0f} s: {said}")
        key, soonest = min(passing, key=lambda failure: failure[1].retry_after or 0)
        backoff = min(2 ** min(turn.outages + 1, 10), LONGEST_OUTAGE_WAIT) * random.uniform(0.5, 1)
        wait = max(backoff, soonest.retry_after or 0)
        return Wait(
            said, wait, key and circuits.wake_key(key), Passing.WITHOUT_MODEL, self.paid_failures
        )


class _Asking:
    """The attempts at one model, under one deadline."""

    def __init__(
        self, call: Call, choice: Bot, prompt: Prompt, number: int, fallbacks_left: int
    ) -> None:
        self._call, self._turn = call, call.turn
        self._has_fallback = fallbacks_left > 0
        model = select_model(choice, model_settings(), self._turn.settings)
        self._price: Price = price_of(model, model_settings().botworker_prices)
        self._traits = traits_of(model.key)
        # Without a preview, a stream still shows early whether the model is alive.
        is_wanted = self._turn.settings.stream and bool(call.preview or self._has_fallback)
        model = replace(model, streams=is_wanted)
        self._fitting = Fitting.to(model, prompt, self._traits, is_fallback=number > 0)
        self._deadline = time.monotonic() + settings().call_seconds

    @property
    def model(self) -> Model:
        return self._fitting.model

    @property
    def _prompt(self) -> Prompt:
        return self._fitting.prompt

    @_prompt.setter
    def _prompt(self, prompt: Prompt) -> None:
        self._fitting = replace(self._fitting, prompt=prompt)

    def answer(self) -> None:
        """It goes into the journal."""
        spending.refuse_at_zero(self._turn, self._price)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._is_worth_repeating),
            wait=_pause,
            stop=self._should_free_the_thread,
            reraise=True,
        )
        with slot_for(self.model.key):
            completion = retrying(self._attempt_until_accepted)
        if self._call.preview:
            self._call.preview.hold()
        self._learn_from(completion)

    def _attempt_until_accepted(self) -> Completion:
        while True:
            if self._prompt.tools or self._prompt.follows_tools:
                self._prompt = spending.within_turn_limit(
                    self._turn, self.model, self._price, self._prompt
                )
            try:
                return self._attempt_unless_open()
            except ledger.BudgetSpent as refusal:
                self._prompt = spending.affordable(
                    self._turn, self.model, self._price, self._prompt, refusal
                )
            except ProviderError as error:
                self._call.paid_failures += error.may_be_billed
                if self._call.preview:
                    self._call.preview.take_back()
                if not (changed := self._fitting.after(error)):
                    raise
                self._fitting = changed

    def _attempt_unless_open(self) -> Completion:
        try:
            return self._attempt(0 if self._has_fallback else circuits.TOLERATED_FAILURES)
        except ledger.CircuitOpen:
            circuit = circuits.look_at(self.model.key)
        if circuit is None:
            return self._attempt(None)  # It has closed this moment.
        if circuit.is_ours_to_probe:
            if not (self._has_fallback or circuit.is_paid):
                with circuits.probing(self.model.key):
                    return self._attempt(None)
            start_probe(self._turn.bot.id, self.model, self._price)
        raise ProviderError(
            f"{self.model.key} is failing, so it was not asked: {circuit.error}",
            _CIRCUIT_OPEN,
            permanent=circuit.is_permanent,
            is_about_the_account=circuit.is_permanent,
            retry_after=min(max(circuit.seconds_left, 0), LONGEST_OUTAGE_WAIT),
        )

    def _attempt(self, tolerated_failures: int | None) -> Completion:
        turn, model, preview = self._turn, self.model, self._call.preview
        request = replace(
            spending.request_for(turn, model, self._price, self._prompt),
            tolerated_failures=tolerated_failures,
            share=settings().outage_budget_share,
            headroom=PROBES_A_WEEK * probe_cost(model, self._price),
        )
        turn.trace.update(model=model.key, worst_case_usd=float(request.amount))
        is_hurried = self._has_fallback and model.streams and not model.is_slow_to_start
        attempt = ModelAttempt(
            model,
            self._prompt,
            self._price,
            request,
            seconds=max(self._deadline - time.monotonic(), 0.5),
            seconds_to_start=settings().failover_seconds if is_hurried else None,
            watch=partial(lease.watched, turn.claim),
            can_mend=self._fitting.can_mend,
            has_fallback=self._has_fallback,
            reasons_untagged=self._fitting.reasons_untagged,
        )
        if preview:
            preview.reasons_untagged = self._fitting.may_reason_untagged
            attempt = replace(attempt, on_text=preview.add)
        return attempt.run(partial(self._call.journal.entry_for, self._prompt))

    def _learn_from(self, completion: Completion) -> None:
        is_free = not probe_cost(self.model, self._price)
        for trait, value in self._fitting.confirmed_by(completion, is_free=is_free).items():
            if self._traits.get(trait) != value:
                learn(self.model.key, trait, value)

    def _is_worth_repeating(self, error: BaseException) -> bool:
        return (
            isinstance(error, ProviderError)
            and not (error.permanent or error.code == _CIRCUIT_OPEN)
            and not (self._has_fallback or self._turn.is_dry_run)
            and self._call.may_pay_again
        )

    def _should_free_the_thread(self, state: tenacity.RetryCallState) -> bool:
        time_left = self._deadline - time.monotonic()
        too_long = state.upcoming_sleep > min(LONGEST_QUICK_WAIT, time_left - 1)
        return too_long or state.attempt_number >= QUICK_ATTEMPTS


def _pause(state: tenacity.RetryCallState) -> float:
    asked_for = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
    return _backoff(state) if asked_for is None else asked_for + random.uniform(0, 0.25)
