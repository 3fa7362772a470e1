"""From an activity's context to what the bot says: the middleware, then the model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from botworker.activities.posts import origin_of
from botworker.conversations.quotations import without_quote
from botworker.core.context import BotContext
from botworker.core.errors import BotworkerError
from botworker.core.mentions import without_mentions_of
from botworker.core.turn import Ending, Outcome, Result, Turn, failure
from botworker.engine.answering import Answering
from botworker.engine.screening import too_long
from botworker.engine.variables import filled_in, stable_start
from botworker.knowledge.admissions import opens_with_not_knowing
from botworker.knowledge.citations import record_citations
from botworker.knowledge.conversation import is_small_talk
from botworker.knowledge.embedding import paid_by
from botworker.knowledge.gaps import record_gap
from botworker.middleware.entries import steps_of
from botworker.middleware.pipeline import Pipeline


class Responder:
    """The `respond` that an activity's `handle` is given."""

    def __init__(self, turn: Turn, safety_guidance: Sequence[str]) -> None:
        self._turn, self._safety_guidance = turn, safety_guidance
        self._answering = Answering(turn)

    def __call__(
        self,
        context: BotContext,
        *,
        guidance: Sequence[str] = (),
        instead: Callable[[BotContext], Ending] | None = None,
    ) -> Ending:
        turn = self._turn
        # An activity may have made up a message of its own, which screening has not seen.
        is_screened = turn.is_unasked or (turn.sender and context.incoming_message == turn.text)
        if not is_screened and (refused := too_long(turn, context.incoming_message)):
            return refused
        stable_chars = stable_start(context.system_prompt)
        system_prompt = filled_in(context.system_prompt, turn)
        context = replace(
            context,
            system_prompt=system_prompt,
            needs_care=turn.needs_care,
            is_in_local_chat=turn.is_in_local_chat,
        )

        # The steps run in order. If the last one goes on, the model answers.
        pipeline = Pipeline(steps_of(turn, turn.config) if turn.incoming.runs_steps else ())
        answer = instead or partial(self._answering.answer, pipeline, stable_chars)
        try:
            with paid_by(turn):
                pipeline.run(context, answer, [*guidance, *self._safety_guidance])
            ending = _ending_of(turn, pipeline, context)
        except BotworkerError as error:
            ending = failure(turn, str(error))
        finally:
            turn.trace["steps"] = [vars(step) for step in pipeline.traces]

        # What is remembered, along with the reply.
        ending = replace(ending, heard=pipeline.left_of_message(context))
        ending = _noting_knowledge(turn, context, self._answering.noting_tool_calls(ending))
        return ending if instead else replace(ending, result=_result_of(turn, context, ending))

    def end_preview(self) -> None:
        """Once the reply is posted, or there will be none."""
        self._answering.end_preview()


def _ending_of(turn: Turn, pipeline: Pipeline, context: BotContext) -> Ending:
    """The model's answer as the steps have left it, or what a step said in its place."""
    answer = pipeline.answer
    if answer and answer.outcome is not Outcome.REPLIED:
        return answer
    ending = answer or Ending(Outcome.REPLIED, _why_steps_ended(pipeline))
    if context.response is None and not (answer or context.aborted):
        return failure(turn, ending.reason)
    if context.aborted or not (context.response or "").strip():
        withheld = ", and a step withheld it" if answer else ""
        return Ending(Outcome.SILENT, ending.reason + withheld)
    return replace(ending, reply=context.response)


def _why_steps_ended(pipeline: Pipeline) -> str:
    last = pipeline.traces[-1]
    did = "returned without calling next()" if last.result == "swallowed" else last.result
    return f"step {len(pipeline.traces)} ({last.name}) {did}"


def _noting_knowledge(turn: Turn, context: BotContext, ending: Ending) -> Ending:
    """Either the documents that the reply drew on, or the question as a gap in them."""
    if ending.outcome is not Outcome.REPLIED:
        return ending
    if passages := tuple(dict.fromkeys(context.cited)):
        record = partial(record_citations, turn=turn, passages=passages)
        return replace(ending, passages=passages).writing(record)
    if turn.is_unasked or _had_another_source(turn):
        return ending
    for base, asked in context.searched.items():
        question, origin = without_quote(asked) or asked, origin_of(turn)
        ending = ending.writing(
            partial(record_gap, turn=turn, origin=origin, base=base, question=question)
        )
    return ending


def _result_of(turn: Turn, context: BotContext, ending: Ending) -> Result | None:
    is_a_question = turn.sender and not (turn.is_unasked or turn.in_crisis or turn.needs_care)
    if ending.outcome is not Outcome.REPLIED or not (is_a_question and ending.heard):
        return None  # Nothing was heard of a message that a filter turned away.
    if "handover" in _tools_used(turn):
        return Result.HANDED_OVER
    if ending.passages:
        return Result.ANSWERED
    if is_small_talk(without_mentions_of(ending.heard[:500], turn.bot.username)):
        return None
    is_gap = context.searched and not _had_another_source(turn)
    is_unknown = is_gap or opens_with_not_knowing(ending.reply or "")
    return Result.UNANSWERED if is_unknown else Result.ANSWERED


def _tools_used(turn: Turn) -> set[str]:
    return {call["name"] for call in turn.trace.get("tools", ()) if call["status"] == "ok"}


def _had_another_source(turn: Turn) -> bool:
    """A question about a member's file, or one that a tool answered, was not for the documents."""
    return bool(turn.incoming.attachments or _tools_used(turn) - {"knowledge", "handover"})
