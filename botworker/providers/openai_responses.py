"""OpenAI's Responses API, which its newer models need in order to use tools while they reason."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Annotated, Any

import httpx2
from pydantic import BaseModel

from botworker.core.message import (
    Attachment,
    Message,
    Part,
    Prompt,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from botworker.core.text import storable
from botworker.providers.completion import Completion, OptionalCount, Stop, TokenCount, Usage
from botworker.providers.connection import Body, NoneIfInvalid, OnText
from botworker.providers.openai_chat import OpenAIClient, offering
from botworker.providers.selection import Model

_COMMENTARY, _FINAL = "commentary", "final_answer"
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class _InputDetails(BaseModel):
    cached_tokens: OptionalCount = 0
    cache_write_tokens: OptionalCount = 0


class _Usage(BaseModel):
    input_tokens: TokenCount
    output_tokens: TokenCount
    input_tokens_details: _InputDetails | None = None


class _Body(BaseModel):
    output: list[dict[str, Any]]
    status: str = "completed"
    incomplete_details: dict[str, Any] | None = None
    usage: Annotated[_Usage | None, NoneIfInvalid] = None


class OpenAIResponses(OpenAIClient):
    def send(self, model: Model, prompt: Prompt, timeout: httpx2.Timeout) -> httpx2.Response:
        body: Body = {
            "model": model.name,
            "input": [item for one in prompt.messages for item in _written(one, model, prompt)],
            "max_output_tokens": model.max_output,
            "store": False,
        }
        # We keep the conversation ourselves, so the reasoning has to come back with the answer.
        if "include" not in model.omits:
            body["include"] = ["reasoning.encrypted_content"]
        if prompt.system:
            body["instructions"] = prompt.system
        # Left out, `strict` would turn every optional argument into a required one.
        kind = {"type": "function", "strict": False}
        body |= offering([kind | vars(tool) for tool in prompt.tools], model, prompt)
        if model.reasoning_effort:
            body["reasoning"] = {"effort": model.reasoning_effort}
        if model.temperature is not None:
            body["temperature"] = model.temperature
        if model.streams:
            body["stream"] = True
        return self.post("/responses", body, timeout)

    def assemble(self, events: Iterator[Body], on_text: OnText) -> Body | None:
        items, last, phase = [], None, None
        for event in events:
            if event["type"] == "response.output_text.delta":
                if phase != _COMMENTARY:
                    on_text(event["delta"])
            elif event["type"] == "response.output_item.added":
                phase = event["item"].get("phase")
            elif event["type"] == "response.output_item.done":
                items.append(event["item"])  # Only here is a reasoning item sure to be whole.
            elif event["type"] in _LAST_EVENTS:
                last = event["response"] | ({"output": items} if items else {})
        return last

    def read(self, model: Model, response: httpx2.Response, body: Any) -> Completion:
        body = _Body.model_validate(body)
        usage = None
        if counts := body.usage:
            details = counts.input_tokens_details or _InputDetails()
            cached = details.cached_tokens, details.cache_write_tokens
            usage = Usage(counts.input_tokens, counts.output_tokens, *cached)
        contents = [c for item in body.output if item["type"] == "message" for c in item["content"]]
        refusal = "".join(c["refusal"] for c in contents if c["type"] == "refusal")
        stop = Stop.REFUSED if refusal else _stop(body)
        parts = tuple(
            _parts(body.output, model.provider, usage.output if usage else model.most_output)
        )
        if stop is Stop.REFUSED:  # Any text is the start of the answer that was withheld.
            parts = (Text(storable(refusal)),)
        return Completion(
            Message("assistant", parts), stop, usage, response.headers.get("x-request-id")
        )


def _written(message: Message, model: Model, prompt: Prompt) -> Iterator[Body]:
    if message.is_plain:
        # What the bot posted earlier was an answer, and unlabelled it may be taken for commentary.
        is_labelled = message.role == "assistant" and model.is_openai_reasoner
        yield _said(message.role, message.text, _FINAL if is_labelled else None, model)
        return
    content: list[Body] = []
    for part in message.parts:
        match part:
            case Text(text, phase=phase) if message.role == "assistant" and text:
                yield _said("assistant", text, phase, model)
            case Text(text) if text:
                content.append({"type": "input_text", "text": text})
            case Attachment(id, media_type):
                url = f"data:{media_type};base64,{b64encode(prompt.files[id]).decode()}"
                content.append({"type": "input_image", "image_url": url, "detail": "auto"})
            case ToolCall(id, name, arguments):
                yield {"type": "function_call", "call_id": id, "name": name, "arguments": arguments}
            case ToolResult(id, text):
                yield {"type": "function_call_output", "call_id": id, "output": text}
            case Reasoning(provider, item) if provider == model.provider:
                yield item
    if content:
        yield {"role": "user", "content": content}


def _said(role: str, text: str, phase: str | None, model: Model) -> Body:
    label = {"phase": phase} if phase and "phase" not in model.omits else {}
    return {"role": role, "content": text} | label


def _parts(output: list[Body], provider: str, output_tokens: int) -> Iterator[Part]:
    is_answered = any(item.get("phase") == _FINAL for item in output)
    calls_tools = any(item["type"] == "function_call" for item in output)
    for item in output:
        if item["type"] == "message":
            texts = (part["text"] for part in item["content"] if part["type"] == "output_text")
            phase = item.get("phase") if item.get("phase") in (_COMMENTARY, _FINAL) else None
            # Beside the answer, "Let me check" is not worth posting.
            if phase != _COMMENTARY or calls_tools or not is_answered:
                yield Text(storable("".join(texts)), phase=phase)
        elif item["type"] == "function_call":
            yield ToolCall(
                storable(item["call_id"]), storable(item["name"]), storable(item["arguments"])
            )
        elif item["type"] == "reasoning":
            yield Reasoning(provider, item, output_tokens)
            output_tokens = 0  # The first item's bound covers them all.


def _stop(body: _Body) -> Stop:
    if body.status != "incomplete":
        return Stop.COMPLETE if body.status == "completed" else Stop.FAILED
    is_filtered = (body.incomplete_details or {}).get("reason") == "content_filter"
    return Stop.REFUSED if is_filtered else Stop.CUT_OFF
