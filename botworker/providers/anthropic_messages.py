"""Anthropic's Messages API."""

from typing import Annotated, Any

import anthropic
import httpx2
from pydantic import BaseModel

from botworker.providers.completion import Completion, OptionalCount, Stop, TokenCount, Usage
from botworker.providers.connection import Connection, NoneIfInvalid
from botworker.providers.prompt import Prompt
from botworker.providers.selection import Model

_STOPS = {
    "max_tokens": Stop.CUT_OFF,
    "model_context_window_exceeded": Stop.CUT_OFF,
    "refusal": Stop.REFUSED,
}


class _Block(BaseModel):
    type: str
    text: str = ""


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
            http_client=self.line.client,
        )

    def send(self, model: Model, prompt: Prompt, timeout: httpx2.Timeout) -> httpx2.Response:
        body: dict[str, Any] = {
            "model": model.name,
            "messages": list(prompt.messages),
            "max_tokens": model.max_output,
        }
        if prompt.system:
            body["system"] = prompt.system
        if model.reasoning_effort:
            body["output_config"] = {"effort": model.reasoning_effort}
        return self._sdk.post(
            "/v1/messages", cast_to=httpx2.Response, body=body, options={"timeout": timeout}
        )

    def read(self, model: Model, response: httpx2.Response, body: Any) -> Completion:
        body = _Body.model_validate(body)
        stop = _STOPS.get(body.stop_reason or "", Stop.COMPLETE)
        # Text before a refusal is the start of the answer that was withheld.
        blocks = [] if stop is Stop.REFUSED else body.content
        return Completion(
            text="".join(block.text for block in blocks if block.type == "text"),
            stop=stop,
            usage=_usage(body.usage) if body.usage else None,
            request_id=response.headers.get("request-id"),
        )


def _usage(usage: _Usage) -> Usage:
    # Anthropic's input count leaves out the cached tokens.
    read, written = usage.cache_read_input_tokens, usage.cache_creation_input_tokens
    return Usage(usage.input_tokens + read + written, usage.output_tokens, read, written)
