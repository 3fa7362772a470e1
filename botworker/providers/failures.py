"""What a provider's error means: whether to try again, and whether it may have been billed."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

import httpx2

from botworker.core.text import explanation
from botworker.providers.completion import ProviderError
from botworker.providers.selection import Model

MAX_RETRY_AFTER = 3600
MORE_CONTEXT = "raise OLLAMA_CONTEXT_LENGTH"

_OUT_OF_MONEY = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_not_active",
    "billing_hard_limit_reached",
    "billing_error",
    "usage_limit_exceeded",
    "spend_limit_exceeded",
    "spend_limit_reached",
)
# These three arrive as a 400, which otherwise means that the request is at fault.
# As Anthropic words an empty balance and a spend limit, and LiteLLM a spent budget.
_NO_MONEY = re.compile(
    r"credit balance is too low|reached your (\w+ ){0,3}(usage|spend(ing)?) limit"
    r"|budget has been exceeded"
)
# As Gemini and xAI word it.
_BAD_KEY = re.compile(
    r"api[ _]key[ _](not valid|invalid|expired)|(valid|incorrect) api[ _]key|invalid auth key"
)
# As OpenRouter, DeepSeek, Mistral, LiteLLM, Groq, Bedrock, Gemini and xAI word it.
_NO_SUCH_MODEL = re.compile(
    r"not a valid model|(invalid|unknown)[ _]model\b|model identifier is invalid"
    r"|unexpected model name"
    r"|\bmodel[ _](\S+ )?((does )?not[ _](exist|found)|(has been )?decommissioned)"
)
_FILTERED = {"content_filter", "content_policy_violation"}
# For an error inside a 200, where only its name says what the status would have been.
_STATUS_BY_NAME = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
}
# As OpenAI, Anthropic, llama.cpp, vLLM and Ollama word it.
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|model) length"
    r"|prompt (is )?too long|exceeds? (the )?(available |max )?context (size|length|limit|window)",
    re.IGNORECASE,
)
# As OpenAI, OpenRouter (with a 404), llama.cpp (with a 500), DeepSeek, vLLM and Ollama word it.
_NO_IMAGES = re.compile(
    r"image_url is only supported|support image|image inputs? (is|are) not supported"
    r"|unknown variant .image_url|not a multimodal model|required for image input"
)
_NOT_TAKEN = r"unsupported|not supported|unknown|unrecognized|not permitted|\buse .?max_"
# The first that matches is taken, so one whose message may name others comes before those.
_PARAMETERS = {
    "protocol": re.compile(r"v1/responses|\b(use|in|via) the responses api"),
    "tools": re.compile(r"not support (tool|function)|tool choice requires|tools param requires"),
    "stream_options": re.compile("stream_options|include_usage"),
    "tool_choice": re.compile("tool_choice"),
    "cache_control": re.compile("cache_control"),
    "include": re.compile(r"encrypted.content.* not supported|['\"`]include\b|: include$"),
    "phase": re.compile(r"\bphase\b"),
    "temperature": re.compile("temperature|sampling param"),
    "reasoning_effort": re.compile(r"effort|does not support thinking|think value|'none' is not"),
    "token_field": re.compile(f"^(?=.*max_(completion_)?tokens)(?=.*({_NOT_TAKEN}))", re.DOTALL),
    "max_output_tokens": re.compile("max_(completion_|output_)?tokens"),
    "stream": re.compile(r"\bstream(ing)?\b"),
}
_HINTS = {401: "check the API key", 404: "check the model name and the base URL"}
_PARAMETER_HINTS = {
    "tools": "it cannot use tools",
    "protocol": "it needs the Responses API",
    "token_field": "it rejects this name for the output limit",
}
# A gateway gave up waiting, but the model behind it may have finished.
_GATEWAY_TIMEOUTS = (504, 524)


def failure_in(model: Model, response: httpx2.Response, body: Any) -> ProviderError:
    """For an error status, or for a 200 whose body holds an error, as OpenRouter sends them."""
    error = _object(_object(body).get("error")) or _object(body)
    named = (_object(error.get("details")).get("error_code"), error.get("code"), error.get("type"))
    codes = [str(code) for code in named if code]
    status = _status_in(codes) if response.is_success else response.status_code
    retry_after = _retry_after(response.headers)
    said = _message_in(body) or response.reason_phrase
    details = " ".join([*codes, str(error.get("param") or ""), said[:2000]]).lower()
    meant = _status_meant(details) if status in (400, 422) else status

    # OpenRouter answers 402 with Retry-After while calls in flight hold the account's credit.
    is_held_up = status == 402 and retry_after is not None
    out_of_money = not is_held_up and (
        meant == 402 or any(code.endswith(_OUT_OF_MONEY) for code in codes)
    )
    is_filtered = bool(_FILTERED.intersection(codes)) or (
        status == 403 and "flagged_input" in _object(error.get("metadata"))
    )
    may_pass = status is None or is_held_up or status in (408, 409, 429) or status >= 500
    is_forbidden = response.headers.get("x-should-retry") == "false"
    hint = "the account is out of credit or quota" if out_of_money else _HINTS.get(meant or 0)
    is_overflow = not is_held_up and status != 429 and bool(_OVERFLOW.search(details))
    is_blind, parameter = bool(_NO_IMAGES.search(details)), None
    # OpenAI answers 404 for a model that only the Responses API serves.
    if status == 404 and _PARAMETERS["protocol"].search(details):
        parameter = "protocol"
    elif meant in (400, 501) and not is_overflow:
        parameter = next(
            (name for name, words in _PARAMETERS.items() if words.search(details)), None
        )
    if parameter:
        hint = _PARAMETER_HINTS.get(parameter, f"it rejects this {parameter}")
    hint = "it cannot see images" if is_blind else hint
    hint = MORE_CONTEXT if is_overflow and model.protocol == "ollama" else hint
    is_hopeless = out_of_money or is_filtered or is_forbidden or is_overflow or is_blind
    is_unusable = out_of_money or meant in (401, 403, 404)
    return ProviderError(
        f"{model.provider} answered {status or 'with an error'} for {model.name}"
        + (f" ({hint}): " if hint else ": ")
        + explanation(said, 400),
        explanation(codes[0], 100) if codes else f"http_{response.status_code}",
        permanent=is_hopeless or not may_pass,
        may_be_billed=status in _GATEWAY_TIMEOUTS or (status is None and not out_of_money),
        is_refusal=is_filtered,
        is_about_the_account=is_unusable and not (is_filtered or is_blind),
        is_blind=is_blind,
        is_overflow=is_overflow,
        parameter=parameter,
        http_status=status or response.status_code,
        retry_after=retry_after,
    )


def _status_meant(details: str) -> int:
    """For a 400, the status that other providers give for the same trouble."""
    meanings = {402: _NO_MONEY, 401: _BAD_KEY, 404: _NO_SUCH_MODEL}
    return next((status for status, words in meanings.items() if words.search(details)), 400)


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _status_in(codes: list[str]) -> int | None:
    for code in codes:
        if code.isdecimal() and len(code) == 3 and code >= "400":
            return int(code)
        if code in _STATUS_BY_NAME:
            return _STATUS_BY_NAME[code]
    return None


def _message_in(body: object) -> str | None:
    if isinstance(body, list) and body:  # Gemini wraps its error in a list.
        return _message_in(body[0])
    if isinstance(body, dict):
        if "loc" in body:  # How servers that are built on FastAPI name a field.
            return f"{body['loc']}: {body.get('msg')}"
        return _message_in(body.get("error") or body.get("message") or body.get("detail"))
    return body if isinstance(body, str) else None


def _retry_after(headers: httpx2.Headers) -> float | None:
    readings: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for reading in readings:
        with suppress(KeyError, ValueError):
            if (seconds := reading()) >= 0:
                return min(seconds, MAX_RETRY_AFTER)
    return None
