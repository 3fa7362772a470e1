"""Running a bot's steps in order, around the model."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from traceback import format_exc

import structlog

from botworker import database
from botworker.bots.masking import scrubbed
from botworker.core.context import BotContext
from botworker.core.errors import BotworkerError
from botworker.core.stored_config import parse_config
from botworker.core.turn import Ending, Outcome, Wait
from botworker.middleware.entries import Entry, short_name, step_class
from botworker.middleware.filters import is_filter
from botworker.middleware.trace import StepTrace, Stopwatch

log = structlog.get_logger()


class StepFailed(BotworkerError):
    """A step raised. The message names it."""


class _Unwinding(BaseException):
    """Leaves the steps above at once, past their `except Exception`.

    It carries an error from further down, or none if there is no answer for them to work on.
    """

    def __init__(self, error: Exception | None = None) -> None:
        self.error = error


@dataclass
class Pipeline:
    entries: Sequence[Entry]
    traces: list[StepTrace] = field(default_factory=list)
    stable_prompt: str = ""
    """The system prompt before the first step that may change it from turn to turn."""
    answer: Ending | None = None
    """What the model said, before any step changed it. None if no step went on to the model."""
    _has_varied: bool = False
    _asked: str | None = None

    def run(
        self, ctx: BotContext, ask_model: Callable[[BotContext], Ending], guidance: Sequence[str]
    ) -> None:
        """`guidance` joins the system prompt after the last step, so that none can drop it."""
        self._ask_model, self._guidance = ask_model, guidance
        try:
            self._run_from(0, ctx)
        except _Unwinding as unwinding:
            if unwinding.error:
                raise unwinding.error from None

    def left_of_message(self, ctx: BotContext) -> str:
        """What reached the model. Otherwise nothing, unless a command answered the message."""
        if self._asked is not None:
            return self._asked
        last = len(self.traces) - 1
        is_answered = last >= 0 and self.traces[last].result == "answered"
        return ctx.incoming_message if is_answered and not is_filter(self.entries[last]) else ""

    def _run_from(self, index: int, ctx: BotContext) -> None:
        if ctx.aborted or ctx.response is not None:
            return
        if not self._has_varied:
            self.stable_prompt = ctx.system_prompt
        try:
            if index < len(self.entries):
                self._run_step(index, ctx)
            else:
                self._after_the_last_step(ctx)
        except Exception as error:
            raise _Unwinding(error) from None

    def _after_the_last_step(self, ctx: BotContext) -> None:
        self._asked = ctx.incoming_message
        ctx.system_prompt = "\n\n".join(filter(None, [ctx.system_prompt, *self._guidance]))
        self.answer = self._ask_model(ctx)
        if self.answer.outcome is not Outcome.REPLIED:
            raise _Unwinding
        ctx.response = self.answer.reply

    def _run_step(self, index: int, ctx: BotContext) -> None:
        entry = self.entries[index]
        trace = StepTrace(short_name(entry.name))
        self.traces.append(trace)
        logger, watch, undo = trace.logger(entry.config), Stopwatch(trace, ctx), _checkpoint(ctx)
        went_on = False

        def go_on() -> None:
            nonlocal went_on, undo
            if went_on:
                raise RuntimeError("next() may be called only once")
            watch.stop()
            went_on, trace.result = True, _verdict(ctx) or "continued"
            self._run_from(index + 1, ctx)
            undo = _checkpoint(ctx)
            watch.start()

        try:
            step = step_class(entry.name)
            self._has_varied |= step.varies_prompt
            step(parse_config(step.Config, entry.config), logger).handle(ctx, go_on)
            watch.stop()
        except Wait:
            raise
        except Exception as error:
            if database.is_unavailable(error) and _is_built_in(entry):
                raise  # The turn waits. An operator's own step may use another database.
            known = isinstance(error, BotworkerError)
            said = str(error) if known else f"{type(error).__name__}: {error}"
            cause = scrubbed(said, entry.config)
            if not entry.is_skipped_after(error):
                trace.result = "failed"
                if not known:
                    traceback = scrubbed(format_exc(), entry.config)
                    log.error("step_raised", step=trace.name, exception=traceback)
                raise StepFailed(f"step {index + 1} ({trace.name}) failed: {cause}") from None
            logger.warning("step_skipped", cause=cause)
            undo()
            if not went_on:
                go_on()
            trace.result = "skipped"
        if not went_on:
            trace.result = _verdict(ctx) or "swallowed"


def leaves_answers_alone(entries: Sequence[Entry]) -> bool:
    for entry in entries:
        with suppress(Exception):  # Had the step not been skipped, the turn would have failed.
            bases = step_class(entry.name).__mro__
            nearest = next(b for b in bases if {"handle", "leaves_answer_alone"} & vars(b).keys())
            if not vars(nearest).get("leaves_answer_alone"):
                return False
    return True


def _is_built_in(entry: Entry) -> bool:
    return step_class(entry.name).__module__.startswith("botworker.")


def _verdict(ctx: BotContext) -> str | None:
    return "aborted" if ctx.aborted else "answered" if ctx.response is not None else None


def _checkpoint(ctx: BotContext) -> Callable[[], None]:
    """Returns a function that takes back what a failed step has half done."""
    texts = ctx.system_prompt, ctx.incoming_message, ctx.response, ctx.aborted
    history = [dict(entry) for entry in ctx.conversation_history]

    def undo() -> None:
        ctx.system_prompt, ctx.incoming_message, ctx.response, ctx.aborted = texts
        ctx.conversation_history = history

    return undo
