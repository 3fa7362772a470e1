"""Ollama's own chat API.

Through OpenAI's protocol, Ollama cuts a prompt that is too long and says nothing. Only here can it
be told to refuse such a prompt, and be given a larger context.
"""

import json
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import httpx2
from pydantic import BaseModel

from botworker.core.message import Message, Prompt, Text, ToolCall, ToolResult
from botworker.core.text import storable
from botworker.providers.completion import Completion, OptionalCount, ProviderError, Stop, Usage
from botworker.providers.connection import Body, OnText, object_in
from botworker.providers.failures import MORE_CONTEXT
from botworker.providers.openai_chat import OpenAIClient
from botworker.providers.selection import Model

_THINKING = {"none": False, "minimal": "low", "xhigh": "high", "max": "high"}


class _Function(BaseModel):
    name: str
    arguments: dict[str, Any] | None = None


class _ToolCall(BaseModel):
    id: str = ""
    function: _Function


class _Message(BaseModel):
    content: str = ""
    tool_calls: list[_ToolCall] | None = None


class _Body(BaseModel):
    message: _Message
    done_reason: str = "stop"
    prompt_eval_count: OptionalCount = 0
    eval_count: OptionalCount = 0


class OllamaChat(OpenAIClient):
    def send(self, model: Model, prompt: Prompt, timeout: httpx2.Timeout) -> httpx2.Response:
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        options = {
            "num_predict": model.max_output,
            "num_ctx": model.context_tokens,
            "temperature": model.temperature,
        }
        body: Body = {
            "model": model.name,
            "messages": [*system, *_written(prompt)],
            "stream": model.streams,
            "truncate": False,
            "shift": False,
            "options": {name: value for name, value in options.items() if value is not None},
        }
        if prompt.tools and not prompt.is_last:  # Ollama has no `tool_choice`.
            body["tools"] = [{"type": "function", "function": vars(one)} for one in prompt.tools]
        if effort := model.reasoning_effort:
            body["think"] = _THINKING.get(effort, effort)
        return self.post(f"{model.base_url.removesuffix('/v1')}/api/chat", body, timeout)

    def assemble(self, events: Iterator[Body], on_text: OnText) -> Body | None:
        calls: list[Body] = []
        texts, last = [], None
        for event in events:
            message = event.get("message") or {}
            calls += message.get("tool_calls") or ()
            if text := message.get("content"):
                texts.append(text)
                on_text(text)
            last = event if event.get("done") else last
        return last and last | {"message": {"content": "".join(texts), "tool_calls": calls}}

    def read(self, model: Model, response: httpx2.Response, body: Any) -> Completion:
        body = _Body.model_validate(body)
        stop = Stop.CUT_OFF if body.done_reason == "length" else Stop.COMPLETE
        if stop is Stop.CUT_OFF and body.eval_count < model.max_output:
            message = f"the context of {model.key} left no room for its answer; {MORE_CONTEXT}"
            raise ProviderError(message, "context_full", permanent=True, is_overflow=True)
        calls = (
            ToolCall(
                storable(call.id),
                storable(call.function.name),
                json.dumps(call.function.arguments or {}),
            )
            for call in body.message.tool_calls or ()
        )
        answer = Message("assistant", (Text(storable(body.message.content)), *calls))
        return Completion(answer, stop, Usage(body.prompt_eval_count, body.eval_count))


def _written(prompt: Prompt) -> Iterator[Body]:
    names: dict[str, str] = {}
    for message in prompt.messages:
        calls = []
        for part in message.parts:
            match part:
                case ToolCall(id, name, arguments):
                    names[id], function = name, {"name": name, "arguments": object_in(arguments)}
                    calls.append({"id": id, "function": function})
                case ToolResult(id, text):
                    call = {"tool_call_id": id, "tool_name": names.get(id, "")}
                    yield {"role": "tool", "content": text, **call}
        images = [
            b64encode(prompt.files[part.id]).decode()
            for part in message.parts
            if part.kind == "attachment"
        ]
        if message.text or calls or images:
            lists = {"tool_calls": calls, "images": images}
            yield {"role": message.role, "content": message.text} | {
                key: items for key, items in lists.items() if items
            }
