"""Anthropic's Messages API."""

import json
import re
from base64 import b64encode
from collections import defaultdict
from collections.abc import Iterator
from typing import Annotated, Any

import anthropic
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
from botworker.providers.connection import Body, Connection, NoneIfInvalid, OnText, object_in
from botworker.providers.selection import Model

_STOPS = {
    "max_tokens": Stop.CUT_OFF,
    "model_context_window_exceeded": Stop.CUT_OFF,
    "refusal": Stop.REFUSED,
}
_DELTA_KEYS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
# About 512 tokens, the least that any model caches. A model ignores a mark below its minimum.
MIN_CACHED_CHARS = 2000


class _Block(BaseModel, extra="allow"):
    type: str


class _Usage(BaseModel):
    input_tokens: TokenCount
    output_tokens: TokenCount
    cache_read_input_tokens: OptionalCount = 0
    cache_creation_input_tokens: OptionalCount = 0


class _Body(BaseModel):
    content: list[_Block]
    stop_reason: str | None = None
    usage: Annotated[_Usage | None, NoneIfInvalid] = None


class AnthropicMessages(Connection):
    status_error = anthropic.APIStatusError
    connection_error = anthropic.APIConnectionError

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._sdk = anthropic.Anthropic(
            api_key=model.api_key,
            base_url=model.base_url,
            max_retries=0,
            http_client=self.http.client,
        )

    def send(self, model: Model, prompt: Prompt, timeout: httpx2.Timeout) -> httpx2.Response:
        body: dict[str, Any] = {
            "model": model.name,
            "messages": [_written(message, model, prompt) for message in prompt.messages],
            "max_tokens": model.max_output,
        }
        if prompt.system:
            body["system"] = prompt.system if "cache_control" in model.omits else _system(prompt)
        if prompt.tools:
            # Signed thinking is bound to the tools, so even a last call lists them.
            body["tools"] = [
                {"name": one.name, "description": one.description, "input_schema": one.parameters}
                for one in prompt.tools
            ]
            if prompt.is_last and "tool_choice" not in model.omits:
                body["tool_choice"] = {"type": "none"}
        if model.reasoning_effort:
            body["output_config"] = {"effort": model.reasoning_effort}
        if model.temperature is not None:
            body["temperature"] = model.temperature
        if model.streams:
            body["stream"] = True
        return self._sdk.post(
            "/v1/messages",
            cast_to=httpx2.Response,
            body=body,
            options={"timeout": timeout},
            stream=True,
        )

    def assemble(self, events: Iterator[Body], on_text: OnText) -> Body | None:
        blocks: dict[int, Body] = {}
        pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        body: Body = {"usage": {}}
        is_finished = False
        for event in events:
            match event["type"]:
                case "content_block_delta":
                    if key := _DELTA_KEYS.get(event["delta"]["type"]):
                        pieces[event["index"], key].append(event["delta"][key])
                    if key == "text":
                        on_text(event["delta"]["text"])
                case "content_block_start":
                    blocks[event["index"]] = event["content_block"]
                case "message_start":
                    # Its count of the output is only a start, and must not pass for the total.
                    body["usage"] = (event["message"].get("usage") or {}) | {"output_tokens": None}
                case "message_delta":
                    counts = (event.get("usage") or {}).items()
                    body["usage"] |= {name: count for name, count in counts if count is not None}
                    body["stop_reason"] = event["delta"].get("stop_reason")
                case "message_stop":
                    is_finished = True
        for (index, key), texts in pieces.items():
            if key == "partial_json":
                blocks[index]["input"] = object_in("".join(texts))
            else:
                blocks[index][key] = (blocks[index].get(key) or "") + "".join(texts)
        return body | {"content": list(blocks.values())} if is_finished else None

    def read(self, model: Model, response: httpx2.Response, body: Any) -> Completion:
        body = _Body.model_validate(body)
        stop = _STOPS.get(body.stop_reason or "", Stop.COMPLETE)
        # Text before a refusal is the start of the answer that was withheld.
        blocks = [] if stop is Stop.REFUSED else body.content
        usage = _usage(body.usage) if body.usage else None
        parts = _parts(blocks, model.provider, usage.output if usage else model.most_output)
        return Completion(
            Message("assistant", tuple(parts)), stop, usage, response.headers.get("request-id")
        )


def _system(prompt: Prompt) -> str | list[Body]:
    """Only what stays the same is cached, since a write to the cache costs more than input."""
    stable, rest = prompt.system[: prompt.stable_chars], prompt.system[prompt.stable_chars :]
    if len(stable.strip()) < MIN_CACHED_CHARS:
        return prompt.system
    cached = {"type": "text", "text": stable, "cache_control": {"type": "ephemeral"}}
    return [cached, {"type": "text", "text": rest}] if rest.strip() else [cached]


def _written(message: Message, model: Model, prompt: Prompt) -> dict[str, Any]:
    if message.is_plain:
        return {"role": message.role, "content": message.text}
    blocks: list[dict[str, Any]] = []
    for part in message.parts:
        match part:
            case Text(text) if text.strip():
                blocks.append({"type": "text", "text": text})
            case Attachment(id, media_type):
                data = b64encode(prompt.files[id]).decode()
                source = {"type": "base64", "media_type": media_type, "data": data}
                blocks.append({"type": "image", "source": source})
            case ToolCall(id, name, arguments):
                blocks.append(
                    {"type": "tool_use", "id": _id(id), "name": name, "input": object_in(arguments)}
                )
            case ToolResult(id, text, is_error):
                result = {"tool_use_id": _id(id), "content": text, "is_error": is_error}
                blocks.append({"type": "tool_result", **result})
            case Reasoning(provider, block) if provider == model.provider:
                blocks.append(block)
    return {"role": message.role, "content": blocks}


def _id(call_id: str) -> str:
    """Another provider's ids may have characters that Anthropic rejects."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", call_id)


def _parts(blocks: list[_Block], provider: str, output_tokens: int) -> Iterator[Part]:
    for block in map(_Block.model_dump, blocks):
        if block["type"] == "text":
            yield Text(storable(str(block.get("text") or "")))
        elif block["type"] == "tool_use":
            yield ToolCall(
                str(block.get("id")), str(block.get("name")), json.dumps(block.get("input"))
            )
        elif block["type"] in ("thinking", "redacted_thinking"):
            yield Reasoning(provider, block, output_tokens)
            output_tokens = 0  # The first block's bound covers them all.


def _usage(usage: _Usage) -> Usage:
    # Anthropic's input count leaves out the cached tokens.
    read, written = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
    return Usage(usage.input_tokens + read + written, usage.output_tokens, read, written)
