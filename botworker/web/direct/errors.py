"""Errors in the shape that OpenAI's clients expect."""

from typing import Any

_CODES = {401: "invalid_api_key", 429: "rate_limit_exceeded"}


def openai_error(status: int, detail: Any, param: str | None = None) -> dict[str, Any]:
    """`detail` is the message, or the message and a code."""
    message, code = detail if isinstance(detail, tuple) else (detail, _CODES.get(status))
    kind = "server_error" if status >= 500 else code if status == 429 else "invalid_request_error"
    return {"error": {"message": message, "type": kind, "param": param, "code": code}}
