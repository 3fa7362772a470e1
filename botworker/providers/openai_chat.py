"""OpenAI's Chat Completions API, and the servers that are compatible with it."""

from typing import Annotated, Any

import httpx2
import openai
from pydantic import BaseModel, Field

from botworker.providers.completion import Completion, OptionalCount, Stop, TokenCount, Usage
from botworker.providers.connection import Connection, NoneIfInvalid
from botworker.providers.prompt import Prompt
from botworker.providers.selection import Model

_STOPS = {"length": Stop.CUT_OFF, "content_filter": Stop.REFUSED}


class _Part(BaseModel):
    type: str
    text: Any = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _PromptDetails(BaseModel):
    cached_tokens: OptionalCount = 0
    cache_write_tokens: OptionalCount = 0


class _Usage(BaseModel):
    prompt_tokens: TokenCount
    completion_tokens: TokenCount
    prompt_tokens_details: _PromptDetails | None = None


class _Body(BaseModel):
    choices: Annotated[list[_Choice], Field(min_length=1)]
    usage: Annotated[_Usage | None, NoneIfInvalid] = None


class OpenAIChat(Connection):
    status_error = openai.APIStatusError
    connection_error = openai.APIConnectionError

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        self._sdk = openai.OpenAI(
            api_key=model.api_key,
            base_url=model.base_url,
            max_retries=0,
            http_client=self.line.client,
        )

    def send(self, model: Model, prompt: Prompt, timeout: httpx2.Timeout) -> httpx2.Response:
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        # No temperature: reasoning models reject all but the default.
        options: dict[str, Any] = {
            "model": model.name,
            "messages": [*system, *prompt.messages],
            model.token_field: model.max_output,
        }
        if model.reasoning_effort:
            options["reasoning_effort"] = model.reasoning_effort
        raw = self._sdk.chat.completions.with_raw_response.create(**options, timeout=timeout)
        return raw.http_response

    def read(self, response: httpx2.Response) -> Completion:
        body = _Body.model_validate(response.json())
        choice = body.choices[0]
        content = choice.message.content or ""
        if isinstance(content, list):
            content = "".join(str(part.text) for part in content if part.type == "text")
        refusal = choice.message.refusal
        stop = Stop.REFUSED if refusal else _STOPS.get(choice.finish_reason or "", Stop.COMPLETE)
        return Completion(
            # Content that a filter stopped is the start of the answer that was withheld.
            text=(refusal or "") if stop is Stop.REFUSED else content,
            stop=stop,
            usage=_usage(body.usage) if body.usage else None,
            request_id=response.headers.get("x-request-id"),
        )

    def error_codes(self, error: openai.APIStatusError) -> tuple[object, ...]:
        return error.code, error.type


def _usage(usage: _Usage) -> Usage:
    details = usage.prompt_tokens_details or _PromptDetails()
    return Usage(
        usage.prompt_tokens,
        usage.completion_tokens,
        details.cached_tokens,
        details.cache_write_tokens,
    )
