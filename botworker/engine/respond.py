"""From an activity's context to what the bot says: the middleware, then the model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from botworker.activities.activity import Activity
from botworker.activities.chat import ChatActivity
from botworker.budget.prices import price_of
from botworker.core.context import BotContext
from botworker.core.errors import BotworkerError
from botworker.core.message import Prompt
from botworker.core.turn import Ending, Mode, Outcome, Passing, Turn, Wait, failure
from botworker.engine.call import Call
from botworker.engine.files import Files
from botworker.engine.journal import Journal, ModelAnswer
from botworker.engine.knowledge_tool import passages_in
from botworker.engine.preview import Preview
from botworker.engine.screening import too_long
from botworker.engine.spending import OutOfMoney
from botworker.engine.tool_loop import ToolLoop
from botworker.engine.toolbox import Toolbox
from botworker.engine.variables import filled_in, stable_start
from botworker.knowledge.citations import with_sources, without_sources
from botworker.knowledge.gaps import record_gap
from botworker.middleware.entries import steps_of
from botworker.middleware.pipeline import Pipeline, leaves_answers_alone
from botworker.providers.answer import SILENCE, without_attribution, without_reasoning
from botworker.providers.completion import Stop
from botworker.providers.selection import NoModel, select_model
from config.settings import model_settings

UNAVAILABLE_NOTICE = "Chat is unavailable right now: the server admin needs to set up an API key."
DECLINED = "Sorry, I can't help with that."


class _NoAnswer(Exception):
    """The model gave nothing for the steps to work on, so the turn ends as this says."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Responder:
    """The `respond` that an activity's `handle` is given."""

    def __init__(self, turn: Turn, activity: Activity, safety_guidance: Sequence[str]) -> None:
        self._turn, self._activity, self._safety_guidance = turn, activity, safety_guidance
        self._journal = Journal(turn)
        self._preview: Preview | None = None

    def end_preview(self) -> None:
        """Once the reply is posted, or there will be none."""
        if self._preview:
            self._preview.take_back()

    def __call__(
        self,
        context: BotContext,
        *,
        guidance: Sequence[str] = (),
        instead: Callable[[BotContext], Ending] | None = None,
    ) -> Ending:
        turn = self._turn
        # An activity may have made up a message of its own, which screening has not seen.
        is_screened = turn.is_scheduled or (turn.sender and context.incoming_message == turn.text)
        if not is_screened and (refused := too_long(turn, context.incoming_message)):
            return refused
        stable = stable_start(context.system_prompt)
        context.system_prompt = filled_in(context.system_prompt, turn, self._activity)
        # Steps can only read this. Any guidance past the standing boundaries is about distress.
        object.__setattr__(context, "needs_care", len(self._safety_guidance) > 1)
        answer: Ending | None = None
        passed: str | None = None

        def after_the_last_step(context: BotContext) -> None:
            nonlocal answer, passed
            passed = context.incoming_message
            system = [context.system_prompt, *guidance, *self._safety_guidance]
            context.system_prompt = "\n\n".join(filter(None, system))
            answer = instead(context) if instead else self._ask_model(context, pipeline, stable)
            if answer.outcome is not Outcome.REPLIED:
                raise _NoAnswer(answer)
            context.response = answer.reply

        pipeline = Pipeline(steps_of(turn, turn.config), after_the_last_step)
        try:
            pipeline.run(context)
        except _NoAnswer as stop:
            return stop.ending
        except BotworkerError as error:
            return failure(turn, str(error))
        finally:
            turn.trace["steps"] = [vars(step) for step in pipeline.traces]
            # The activity keeps this as history, so it must hold only what the steps let through.
            context.incoming_message = (
                pipeline.left_of_message(context) if passed is None else passed
            )

        ending = answer or Ending(Outcome.REPLIED, _why_steps_ended(pipeline))
        if context.response is None and not (answer or context.aborted):
            return failure(turn, ending.reason)
        if context.aborted or not (context.response or "").strip():
            return Ending(
                Outcome.SILENT, ending.reason + (", and a step withheld it" if answer else "")
            )
        # What someone in crisis wrote does not belong in a list of topics for the docs.
        for base, asked in (
            () if turn.is_scheduled or turn.in_crisis else context.unanswered.items()
        ):
            gap = partial(record_gap, base=base, person=turn.sender, question=asked)
            ending = ending.writing(gap)
        return replace(ending, reply=context.response)

    def _ask_model(self, context: BotContext, pipeline: Pipeline, stable: int | None) -> Ending:
        turn, journal = self._turn, self._journal
        if not context.incoming_message.strip():
            return Ending(Outcome.SILENT, "the steps left nothing of the message")
        if journal.is_empty and turn.is_overtaking and turn.mode is Mode.NORMAL:
            raise Wait("an earlier message is waiting for the provider", 0, passing=Passing.EARLIER)
        files = Files(turn, self._activity, context, pipeline.entries)
        prompt = files.prompt(pipeline.stable_prompt[:stable])
        if refusal := files.refusal():
            return refusal
        toolbox = None
        if (turn.settings.tools and self._activity.allows_tools(turn)) or journal.has_rounds:
            toolbox = Toolbox(turn, self._activity)
            prompt = toolbox.offered_in(prompt)
        messages = [{"role": message.role, "content": message.text} for message in prompt.messages]
        turn.trace["prompt"] = {"system": prompt.system, "messages": messages}

        # Only a chat activity posts the answer as it is, and only where the question was asked.
        is_chat = isinstance(self._activity, ChatActivity)
        shows_text = is_chat and leaves_answers_alone(pipeline.entries)
        if shows_text or (is_chat and toolbox):
            self._preview = Preview(turn, _own_names(context))
        call = Call(turn, journal, self._preview if shows_text else None)
        loop = ToolLoop(call, toolbox, self._preview) if toolbox else None
        try:
            if turn.mode is Mode.DRY_RUN:
                return _dry_run(turn, prompt)
            answer = loop.run(prompt) if loop else journal.stored_answer() or call.answer(prompt)
        except NoModel as error:
            once = f"unavailable:{turn.sender}:{datetime.now(UTC):%G-%V}"
            return Ending(Outcome.FAILED, str(error), UNAVAILABLE_NOTICE, once)
        except OutOfMoney as error:
            return error.ending(turn, self._activity.audience_of(turn))
        if isinstance(answer, Ending):
            return answer
        ending = _ending_for(turn, context, answer)
        if loop and ending.outcome is Outcome.FAILED:
            return loop.with_account(ending)
        if ending.reply and (searched := list(passages_in(turn.trace.get("tools", ())))):
            ending = replace(ending, reply=with_sources(ending.reply, searched, are_numbered=False))
        return files.with_notes(ending, lost_images=answer.lost_images)


def _why_steps_ended(pipeline: Pipeline) -> str:
    last = pipeline.traces[-1]
    did = "returned without calling next()" if last.result == "swallowed" else last.result
    return f"step {len(pipeline.traces)} ({last.name}) {did}"


def _dry_run(turn: Turn, prompt: Prompt) -> Ending:
    model = select_model(turn.bot, model_settings(), turn.settings)
    worst_case = price_of(model, model_settings().botworker_prices).worst_case(
        prompt.with_images_as(partial(replace, tokens=model.image_tokens)), model.most_output
    )
    turn.trace.update(model=model.key, worst_case_usd=float(worst_case))
    return Ending(Outcome.SILENT, "a dry run calls no model")


def _own_names(context: BotContext) -> tuple[str, ...]:
    """Only a room's history names its speakers, so only there can a model imitate that."""
    return () if context.room_id is None else (context.bot.username, context.bot.name)


def _ending_for(turn: Turn, context: BotContext, answer: ModelAnswer) -> Ending:
    text = without_reasoning(answer.answer.text)
    if turn.settings.knowledge:
        text = without_sources(text)  # The list is ours to write.
    if context.room_id is not None:
        text = without_attribution(text, _own_names(context))
    if answer.stop is Stop.REFUSED:
        return Ending(Outcome.REPLIED, "the model declined to answer", text or DECLINED)
    if text == SILENCE:
        return Ending(Outcome.SILENT, "the model answered NO_RESPONSE")
    if answer.stop is Stop.CUT_OFF:
        if text:
            reason = "the answer was cut off at the output limit"
            return Ending(Outcome.REPLIED, reason, text + "…", is_cut_off=True)
        return failure(
            turn,
            "the model used up its output limit before it wrote any text. Raise the bot's "
            "max_output_tokens or BOTWORKER_MAX_OUTPUT_TOKENS, or lower its reasoning_effort",
        )
    if not text:
        return failure(turn, "the model's answer was empty")
    return Ending(Outcome.REPLIED, "the model answered", text)
