"""What happens after the last step: the prompt is put together, and the model is asked."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from botworker.budget.prices import price_of
from botworker.built_in_tools.knowledge import passages_in
from botworker.conversations import tool_notes
from botworker.core.context import BotContext
from botworker.core.language import N_, tr
from botworker.core.message import Prompt
from botworker.core.registry import chats_by_type
from botworker.core.turn import STOPPED, Ending, Mode, Outcome, Passing, Turn, Wait, failure
from botworker.engine.call import Call
from botworker.engine.files import Files
from botworker.engine.journal import Journal, ModelAnswer
from botworker.engine.preview import Previewer
from botworker.engine.spending import OutOfMoney
from botworker.engine.tool_loop import ToolLoop
from botworker.engine.toolbox import Toolbox
from botworker.knowledge.citations import as_cited, drawn_on, with_sources, without_sources
from botworker.middleware.pipeline import Pipeline, leaves_answers_alone
from botworker.providers.answer import SILENCE, without_attribution, without_reasoning
from botworker.providers.completion import Stop
from botworker.providers.selection import NoModel, select_model
from config.settings import model_settings

UNAVAILABLE_NOTICE = N_(
    "Chat is unavailable right now: the server admin needs to set up an API key."
)
DECLINED = N_("Sorry, I can't help with that.")


class Answering:
    def __init__(self, turn: Turn) -> None:
        self._turn, self._journal = turn, Journal(turn)
        self._chat = chats_by_type().get(turn.activity)
        self._preview: Previewer | None = None

    def answer(self, pipeline: Pipeline, stable_chars: int | None, context: BotContext) -> Ending:
        """The first `stable_chars` of the system prompt are the same in every turn."""
        turn, journal = self._turn, self._journal
        if turn.is_stopped:
            return STOPPED
        if not context.incoming_message.strip():
            return Ending(Outcome.SILENT, "the steps left nothing of the message")
        if context.needs_passages and not context.found:
            why = (
                "nothing in the documents fits"
                if context.searched
                else "it could read no documents"
            )
            return Ending(Outcome.SILENT, f"{why}, so the model was not asked")
        if journal.is_empty and turn.is_overtaking and turn.mode is Mode.NORMAL:
            raise Wait("an earlier message is waiting for the provider", 0, passing=Passing.EARLIER)

        if self._chat and turn.incoming.attachments:
            self._chat.fetch_files(turn)
        files = Files(turn, context, pipeline.entries)
        prompt = files.prompt(pipeline.stable_prompt[:stable_chars])
        if refusal := files.refusal():
            return refusal
        has_tools = turn.grants or journal.has_rounds
        toolbox = Toolbox(turn) if has_tools else None
        if toolbox:
            prompt = self._with_earlier_calls(toolbox.offered_in(prompt))
        messages = [{"role": message.role, "content": message.text} for message in prompt.messages]
        turn.trace["prompt"] = {"system": prompt.system, "messages": messages}

        # Only a chat activity posts the answer as it is, and only where the question was asked.
        shows_text = self._chat and leaves_answers_alone(pipeline.entries)
        if shows_text or (self._chat and toolbox):
            self._preview = Previewer(turn, _own_names(context))
        call = Call(turn, journal, self._preview if shows_text else None)
        loop = ToolLoop(call, toolbox, self._preview) if toolbox else None
        try:
            if turn.mode is Mode.DRY_RUN:
                return _dry_run(turn, prompt)
            answer = loop.run(prompt) if loop else journal.stored_answer() or call.answer(prompt)
        except NoModel as error:
            once = f"unavailable:{turn.sender}:{datetime.now(UTC):%G-%V}"
            return Ending(Outcome.FAILED, str(error), tr(UNAVAILABLE_NOTICE), once)
        except OutOfMoney as error:
            return error.ending(turn, turn.audience)
        if isinstance(answer, Ending):
            return answer

        ending = replace(_ending_for(turn, context, answer), is_from_model=True)
        if loop and ending.outcome is Outcome.FAILED:
            return loop.with_account(ending)
        if ending.reply and (searched := list(passages_in(turn.trace.get("tools", ())))):
            reply, question = ending.reply, context.incoming_message
            used = drawn_on(reply, searched, question, are_numbered=False)
            context.cited.extend(as_cited(turn.settings.knowledge or "", used))
            ending = replace(
                ending, reply=with_sources(reply, searched, question, are_numbered=False)
            )
        return files.with_notes(ending, lost_images=answer.lost_images)

    def noting_tool_calls(self, ending: Ending) -> Ending:
        """However the turn ends, what its tools did has happened."""
        if not (self._chat and self._turn.settings.tools and tool_notes.are_kept_for(self._turn)):
            return ending
        notes = [
            tool_notes.note_of(call.name, call.arguments, record.status, record.text)
            for call, record in self._journal.started_calls()
            if call.name != "knowledge"  # A search changes nothing, and can be made again.
        ]
        write = partial(tool_notes.add, turn=self._turn, notes=notes)
        return ending.writing(write) if notes else ending

    def end_preview(self) -> None:
        if self._preview:
            self._preview.take_back()

    def _with_earlier_calls(self, prompt: Prompt) -> Prompt:
        notes = self._chat and tool_notes.are_kept_for(self._turn)
        if notes and (earlier := tool_notes.for_prompt(self._turn)):
            return replace(prompt, system=f"{prompt.system}\n\n{earlier}".lstrip())
        return prompt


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
        return Ending(Outcome.REPLIED, "the model declined to answer", text or tr(DECLINED))
    if text == SILENCE:
        return Ending(Outcome.SILENT, "the model answered NO_RESPONSE")
    if answer.stop is Stop.CUT_OFF:
        if text:
            reason = "the answer was cut off at the output limit"
            return Ending(Outcome.REPLIED, reason, text + "…", is_cut_off=True)
        return failure(
            turn,
            "the model used up its output limit before it wrote any text. Raise the bot's "
            "longest answer or BOTWORKER_MAX_OUTPUT_TOKENS, or lower its reasoning effort",
        )
    if not text:
        return failure(turn, "the model's answer was empty")
    return Ending(Outcome.REPLIED, "the model answered", text)
