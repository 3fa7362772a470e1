"""Asking the model, running the tools that it calls, and asking again until it answers."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import replace

from botworker.core.errors import BotworkerError
from botworker.core.language import N_, tr
from botworker.core.message import Message, Prompt, Reasoning, ToolCall, ToolResult
from botworker.core.turn import Ending, Outcome, failure
from botworker.engine.call import Call
from botworker.engine.journal import CallRecord, ModelAnswer
from botworker.engine.preview import Previewer
from botworker.engine.spending import OutOfMoney, TurnTooCostly
from botworker.engine.toolbox import Toolbox
from botworker.providers.completion import Stop
from config.settings import settings

AT_A_LIMIT = N_("I reached the limit of what I may do for one message before I could finish.")
OUT_OF_BUDGET = N_("My budget ran out before I could finish.")

_STATUS_WORDS = {"ok": N_("done"), "error": N_("failed"), "unknown": N_("outcome unknown")}


class ToolLoop:
    def __init__(self, call: Call, toolbox: Toolbox, status: Previewer | None) -> None:
        self._call, self._toolbox, self._status = call, toolbox, status
        self._turn, self._journal = call.turn, call.journal
        self._used: list[str] = []

    def run(self, prompt: Prompt) -> ModelAnswer | Ending:
        """An `Ending` if tools were called and no answer follows. The member is told which ran."""
        try:
            answer = self._until_answered(prompt)
        except TurnTooCostly as error:
            return self.with_account(Ending(Outcome.REPLIED, str(error), tr(AT_A_LIMIT)))
        except (OutOfMoney, BotworkerError) as error:
            if self._journal.round == 1:
                raise
            if isinstance(error, BotworkerError):
                return self.with_account(failure(self._turn, str(error)))
            once = f"unfinished:{self._turn.id}"
            return self.with_account(
                Ending(Outcome.OVER_BUDGET, str(error), tr(OUT_OF_BUDGET), once)
            )
        wants_more = any(isinstance(part, ToolCall) for part in answer.answer.parts)
        if wants_more and answer.stop is Stop.COMPLETE:
            reason = "the model called a tool when it could use none"
            return self.with_account(Ending(Outcome.REPLIED, reason, tr(AT_A_LIMIT)))
        return answer

    def with_account(self, ending: Ending) -> Ending:
        """Without it, a member would take it that nothing had happened, and ask again."""
        used = tr(
            "Tools that I had used by then: {tools}.", tools=", ".join(dict.fromkeys(self._used))
        )
        return replace(ending, reply=f"{ending.reply} {used}") if self._used else ending

    def _until_answered(self, prompt: Prompt) -> ModelAnswer:
        journal, seconds = self._journal, 0.0
        while True:
            started = time.monotonic()
            answer = journal.stored_answer() or self._call.answer(prompt)
            if not answer.calls:
                return answer
            if answer.prompt:
                prompt = replace(answer.prompt, files=prompt.files)
                if any(image.id not in prompt.files for image in prompt.images):
                    prompt = prompt.without_images()  # They have been deleted meanwhile.
            seconds += time.monotonic() - started
            records = self._toolbox.run(answer, journal, self._announce)
            seconds += max(record.ms for record in records) / 1000
            self._trace(answer, records)
            prompt = _extended(prompt, answer, records, journal.round)
            if journal.round >= settings().tool_steps or seconds >= settings().tool_turn_seconds:
                prompt = prompt.as_last()
            journal.round += 1

    def _announce(self, labels: list[str]) -> None:
        if self._status:
            names = ", ".join(f"`{label}`" for label in dict.fromkeys(labels))
            self._status.show_status(tr("Using {tools}", tools=names))

    def _trace(self, answer: ModelAnswer, records: Sequence[CallRecord]) -> None:
        for index, (call, record) in enumerate(zip(answer.calls, records, strict=True)):
            label = self._toolbox.label_of(call)
            if record.status in _STATUS_WORDS:
                self._used.append(f"`{label}` ({tr(_STATUS_WORDS[record.status])})")
            self._turn.trace.setdefault("tools", []).append(
                {
                    "step": self._journal.round,  # Stored traces have the round under this name.
                    "name": label,
                    "arguments": call.arguments,
                    "status": record.status,
                    "result": record.text,
                    "ms": record.ms,
                    # That of the model's call which asked for it, and for those beside it.
                    "cost_usd": None if index else answer.usd,
                }
            )


def _extended(
    prompt: Prompt, answer: ModelAnswer, records: Sequence[CallRecord], round: int
) -> Prompt:
    ids = {p.id for message in prompt.messages for p in message.parts if isinstance(p, ToolCall)}
    parts, results = list(answer.answer.parts), []
    calls = [(place, part) for place, part in enumerate(parts) if isinstance(part, ToolCall)]
    for (place, call), record in zip(calls, records, strict=True):
        # Some servers give no ids, or the same ones in each answer.
        id = call.id if call.id and call.id not in ids else f"call_{round}_{place}"
        ids.add(id)
        parts[place] = _acceptable(replace(call, id=id))
        results.append(ToolResult(id, record.text, record.status != "ok"))
    exchange = Message("assistant", tuple(parts)), Message("user", tuple(results))
    # Signed reasoning holds only with the very history that came before it.
    is_bound = any(isinstance(part, Reasoning) for part in parts)
    return replace(
        prompt,
        messages=(*prompt.messages, *exchange),
        history_parts=0 if is_bound else prompt.history_parts,
    )


def _acceptable(call: ToolCall) -> ToolCall:
    """Servers reject a conversation with a malformed call, even one that their model wrote."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
    try:
        is_object = isinstance(json.loads(call.arguments), dict)
    except (ValueError, RecursionError):
        is_object = False
    return ToolCall(call.id, name, call.arguments if is_object else "{}")
