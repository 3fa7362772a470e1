"""From an activity's context to what the bot says: limits, then middleware, then the model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from botworker.budget.ledger import BudgetSpent
from botworker.budget.prices import price_of
from botworker.errors import BotworkerError
from botworker.middleware.context import BotContext
from botworker.middleware.entries import PipelineConfig
from botworker.middleware.pipeline import Pipeline
from botworker.providers.answer import without_attribution, without_reasoning
from botworker.providers.call import call_model
from botworker.providers.completion import Completion, Stop
from botworker.providers.prompt import build_prompt
from botworker.providers.selection import NoModel, select_model
from botworker.turns.limits import refusal
from botworker.turns.turn import Ending, Outcome, Postponed, Turn, failure
from config.settings import model_settings

BUDGET_NOTICE = "I've reached my weekly limit and will be back on Sunday."
UNAVAILABLE_NOTICE = "Chat is unavailable right now: the server admin needs to set up an API key."
DECLINED = "Sorry, I can't help with that."


class _NoAnswer(Exception):
    """The model gave nothing for the steps to work on, so the turn ends as this says."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


def respond(
    turn: Turn,
    context: BotContext,
    *,
    guidance: Sequence[str] = (),
    instead: Callable[[BotContext], Ending] | None = None,
) -> Ending:
    if refused := refusal(turn, context):
        return refused
    asked: list[Ending] = []
    passed: list[str] = []

    def ask_model(context: BotContext) -> None:
        passed.append(context.incoming_message)
        context.system_prompt = "\n\n".join(filter(None, [context.system_prompt, *guidance]))
        asked.append(ending := instead(context) if instead else _ask_model(turn, context))
        if ending.outcome is not Outcome.REPLIED:
            raise _NoAnswer(ending)
        context.response = ending.reply

    pipeline = Pipeline(PipelineConfig.parse(turn.config).middleware, ask_model)
    try:
        pipeline.run(context)
    except _NoAnswer as stop:
        return stop.ending
    except BotworkerError as error:
        return failure(turn, str(error))
    finally:
        # The activity keeps this as history, so it must hold only what the steps let through.
        context.incoming_message = passed[0] if passed else pipeline.left_of_message(context)
        turn.trace["steps"] = [vars(step) for step in pipeline.traces]

    ending = asked[0] if asked else Ending(Outcome.REPLIED, _why_steps_ended(pipeline))
    if context.response is None and not (asked or context.aborted):
        return failure(turn, ending.reason)
    if context.aborted or not (context.response or "").strip():
        return Ending(Outcome.SILENT, ending.reason + (", and a step withheld it" if asked else ""))
    return replace(ending, reply=context.response)


def _why_steps_ended(pipeline: Pipeline) -> str:
    last = pipeline.traces[-1]
    did = "returned without calling next()" if last.result == "swallowed" else last.result
    return f"step {len(pipeline.traces)} ({last.name}) {did}"


def _ask_model(turn: Turn, context: BotContext) -> Ending:
    if not context.incoming_message.strip():
        return Ending(Outcome.SILENT, "the steps left nothing of the message")
    prompt = build_prompt(context)
    turn.trace["prompt"] = vars(prompt)
    try:
        model = select_model(turn.bot, model_settings())
        price = price_of(model, model_settings().botworker_prices)
        turn.trace["model"] = f"{model.provider}/{model.name}"
        worst_case = price.worst_case(prompt, model.most_output)
        turn.trace["worst_case_usd"] = float(worst_case)
        if turn.is_dry_run and not turn.event.get("live"):
            return Ending(Outcome.SILENT, "a dry run calls no model")
        if turn.is_overtaking:
            raise Postponed("an earlier message is waiting for the provider", 0)
        return _ending_for(turn, context, call_model(turn, model, prompt, price, worst_case))
    except NoModel as error:
        once = f"unavailable:{turn.sender}:{datetime.now(UTC):%G-%V}"
        return Ending(Outcome.FAILED, str(error), UNAVAILABLE_NOTICE, once)
    except BudgetSpent as error:
        return Ending(Outcome.OVER_BUDGET, str(error), BUDGET_NOTICE, f"budget:{error.week}")


def _ending_for(turn: Turn, context: BotContext, completion: Completion) -> Ending:
    text = without_reasoning(completion.text)
    if context.room_id is not None:
        text = without_attribution(text, (turn.bot.username, turn.bot.name))
    if completion.stop is Stop.REFUSED:
        return Ending(Outcome.REPLIED, "the model declined to answer", text or DECLINED)
    if text == "NO_RESPONSE":
        return Ending(Outcome.SILENT, "the model answered NO_RESPONSE")
    if completion.stop is Stop.CUT_OFF:
        if text:
            return Ending(Outcome.REPLIED, "the answer was cut off at the output limit", text + "…")
        return failure(
            turn,
            "the model used up its output limit before it wrote any text. Raise "
            "BOTWORKER_MAX_OUTPUT_TOKENS, or set BOTWORKER_REASONING_EFFORT=low",
        )
    if not text:
        return failure(turn, "the model's answer was empty")
    return Ending(Outcome.REPLIED, "the model answered", text)
