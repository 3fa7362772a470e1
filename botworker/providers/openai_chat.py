"""OpenAI's Chat Completions API, and the servers that are compatible with it."""

import json
from base64 import b64encode
from collections.abc import Iterator
from decimal import Decimal
from typing import Annotated, Any

import httpx2
import openai
from pydantic import BaseModel, Field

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
from botworker.providers.connection import DONE, Body, Connection, NoneIfInvalid, OnText
from botworker.providers.openai_pieces import add_call_piece, add_reasoning_piece
from botworker.providers.selection import Model

_STOPS = {
    "length": Stop.CUT_OFF,
    "model_length": Stop.CUT_OFF,
    "max_tokens": Stop.CUT_OFF,
    "content_filter": Stop.REFUSED,
    "error": Stop.FAILED,
    "abort": Stop.FAILED,
    "insufficient_system_resource": Stop.FAILED,
}
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}

Dollars = Annotated[Annotated[Decimal, Field(ge=0, lt=10**5)] | None, NoneIfInvalid]


class _Function(BaseModel):
    name: str
    arguments: str | dict[str, Any] | None = None


class _ToolCall(BaseModel):
    id: str | None = None
    function: _Function
    extra_content: Any = None


class _Message(BaseModel):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None
    reasoning_content: Any = None
    reasoning_details: Any = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _PromptDetails(BaseModel):
    cached_tokens: OptionalCount = 0
    cache_write_tokens: OptionalCount = 0


class _CostDetails(BaseModel):
    upstream_inference_cost: Dollars = None


class _Usage(BaseModel):
    prompt_tokens: TokenCount
    completion_tokens: TokenCount | None = None
    total_tokens: TokenCount | None = None
    prompt_tokens_details: _PromptDetails | None = None
    cost: Dollars = None
    is_byok: bool | None = None
    cost_details: Annotated[_CostDetails | None, NoneIfInvalid] = None


class _Body(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]
    usage: Annotated[_Usage | None, NoneIfInvalid] = None


class OpenAIClient(Connection):
    """What both of OpenAI's protocols share."""

    status_error = openai.APIStatusError
    connection_error = openai.APIConnectionError

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._sdk = openai.OpenAI(
            api_key=model.api_key,
            base_url=model.base_url,
            max_retries=0,
            http_client=self.http.client,
        )

    def post(self, path: str, body: Body, timeout: httpx2.Timeout) -> httpx2.Response:
        # `post`, since `create` spends a fifth of the call's CPU on walking its typed arguments.
        return self._sdk.post(
            path,
            cast_to=httpx2.Response,
            body=body,
            options={"timeout": timeout, "security": {"bearer_auth": True}},
            stream=True,
        )


class OpenAIChat(OpenAIClient):
    def send(self, model: Model, prompt: Prompt, timeout: httpx2.Timeout) -> httpx2.Response:
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        written = (m for one in prompt.messages for m in _written(one, model, prompt))
        body: dict[str, Any] = {
            "model": model.name,
            "messages": [*system, *written],
            model.token_field: model.max_output,
        }
        tools = [{"type": "function", "function": vars(one)} for one in prompt.tools]
        body |= offering(tools, model, prompt)
        if model.reasoning_effort:
            body["reasoning_effort"] = model.reasoning_effort
        if model.temperature is not None:
            body["temperature"] = model.temperature
        if model.streams:
            body["stream"] = True
            if "stream_options" not in model.omits:
                body["stream_options"] = {"include_usage": True}
        return self.post("/chat/completions", body, timeout)

    def assemble(self, events: Iterator[Body], on_text: OnText) -> Body | None:
        texts: dict[str, list[str]] = {"content": [], "refusal": []}
        calls: list[Body] = []
        details: list[Body] = []
        usage = finish_reason = None
        is_done = False
        for event in events:
            is_done = is_done or event is DONE
            usage = event.get("usage") or usage  # Some servers repeat it, so it is never summed.
            for choice in event.get("choices") or ():
                finish_reason = (
                    "error" if choice.get("error") else choice.get("finish_reason") or finish_reason
                )
                delta = choice.get("delta") or {}
                if text := delta.get("content"):
                    texts["content"].append(
                        text := text if isinstance(text, str) else _text_of(text)
                    )
                    on_text(text)
                texts["refusal"].append(delta.get("refusal") or "")
                if isinstance(thought := delta.get("reasoning_content"), str):
                    texts.setdefault("reasoning_content", []).append(thought)
                for piece in delta.get("reasoning_details") or ():
                    add_reasoning_piece(details, piece)
                for piece in delta.get("tool_calls") or ():
                    add_call_piece(calls, piece)
        message = {key: "".join(pieces) for key, pieces in texts.items()}
        lists = {"tool_calls": calls, "reasoning_details": details or None}
        choice = {"message": message | lists}
        body = {"choices": [choice | {"finish_reason": finish_reason}], "usage": usage}
        # Some servers give no reason, and only say that the stream is done.
        has_said_anything = usage or calls or any(message.values())
        return body if finish_reason or (is_done and has_said_anything) else None

    def read(self, model: Model, response: httpx2.Response, body: Any) -> Completion:
        body = _Body.model_validate(body)
        choice = body.choices[0]
        message, stop = choice.message or _Message(), _stop(choice)
        if choice.message is None and stop is Stop.COMPLETE:
            raise ValueError("the choice has no message")
        usage = _usage(body.usage) if body.usage else None
        if not choice.finish_reason and usage and usage.output >= model.most_output:
            stop = Stop.CUT_OFF
        kept = _reasoning(message, model.provider, usage.output if usage else model.most_output)
        return Completion(
            message=Message("assistant", (*_parts(message, stop), *kept)),
            stop=stop,
            usage=usage,
            request_id=response.headers.get("x-request-id"),
            cost=_billed(model, body.usage) if body.usage else None,
        )


def offering(tools: list[Body], model: Model, prompt: Prompt) -> Body:
    """A last call lists the tools too: some servers reject earlier calls without them."""
    if not tools or (prompt.is_last and "tool_choice" in model.omits):
        return {}
    return {"tools": tools} | ({"tool_choice": "none"} if prompt.is_last else {})


def _written(message: Message, model: Model, prompt: Prompt) -> Iterator[dict[str, Any]]:
    """Here each tool result is a message of its own."""
    if message.is_plain:
        yield {"role": message.role, "content": message.text}
        return
    images: list[Body] = []
    calls: list[Body] = []
    kept: Body = {}
    for part in message.parts:
        match part:
            case Attachment(id, media_type):
                url = f"data:{media_type};base64,{b64encode(prompt.files[id]).decode()}"
                images.append({"type": "image_url", "image_url": {"url": url}})
            case ToolCall(id, name, arguments):
                function = {"name": name, "arguments": arguments}
                calls.append({"type": "function", "id": id, "function": function})
            case ToolResult(id, text):
                yield {"role": "tool", "tool_call_id": id, "content": text}
            case Reasoning(provider, data) if provider == model.provider:
                kept = data
    if calls:
        for call, extra in zip(calls, kept.get("calls", ()), strict=False):
            call |= {"extra_content": extra} if extra else {}
        # These two reject calls without their own reasoning, as those of another model are.
        if "gemini" in model.name.lower() and not kept:
            calls[0]["extra_content"] = _UNSIGNED
        own = kept.get("message", {"reasoning_content": ""} if "deepseek" in model.name else {})
        yield {"role": message.role, "content": message.text or None, "tool_calls": calls} | own
    elif images:
        yield {"role": message.role, "content": [{"type": "text", "text": message.text}, *images]}
    elif message.text:
        yield {"role": message.role, "content": message.text}


def _text_of(parts: list[Body]) -> str:
    return "".join(str(part.get("text") or "") for part in parts if part.get("type") == "text")


def _parts(message: _Message, stop: Stop) -> Iterator[Part]:
    # Content that a filter stopped is the start of the answer that was withheld.
    content = (message.refusal if stop is Stop.REFUSED else message.content) or ""
    if isinstance(content, list):
        content = _text_of(content)
    yield Text(storable(content))
    for call in message.tool_calls or ():
        written = call.function.arguments or ""
        arguments = written if isinstance(written, str) else json.dumps(written)
        yield ToolCall(storable(call.id or ""), storable(call.function.name), storable(arguments))


def _reasoning(message: _Message, provider: str, output_tokens: int) -> Iterator[Reasoning]:
    """What DeepSeek, OpenRouter and Gemini want back along with the results of the calls."""
    own = message.model_dump(include={"reasoning_content", "reasoning_details"}, exclude_none=True)
    extras = [call.extra_content for call in message.tool_calls or ()]
    if extras and (own or any(extras)):
        yield Reasoning(provider, {"message": own, "calls": extras}, output_tokens)


def _stop(choice: _Choice) -> Stop:
    if choice.message and choice.message.refusal:
        return Stop.REFUSED
    # Gemini adds the filter's name, as in "content_filter: PROHIBITED_CONTENT".
    reason = (choice.finish_reason or "").partition(":")[0].lower()
    return _STOPS.get(reason, Stop.FAILED if choice.error else Stop.COMPLETE)


def _usage(usage: _Usage) -> Usage | None:
    if usage.completion_tokens is None and usage.total_tokens is None:
        return None
    # Gemini and xAI bill reasoning as output, but count it only in the total.
    output = max(usage.completion_tokens or 0, (usage.total_tokens or 0) - usage.prompt_tokens)
    details = usage.prompt_tokens_details or _PromptDetails()
    return Usage(usage.prompt_tokens, output, details.cached_tokens, details.cache_write_tokens)


def _billed(model: Model, usage: _Usage) -> Decimal | None:
    """What the server says that it charges."""
    # Other gateways write 0 for a model whose price they do not know.
    if usage.cost is None or (usage.cost == 0 and not model.is_on_openrouter):
        return None
    if not usage.is_byok:
        return usage.cost
    # With the operator's own key behind OpenRouter, `cost` is only OpenRouter's fee.
    upstream = (usage.cost_details or _CostDetails()).upstream_inference_cost
    return None if upstream is None else usage.cost + upstream
