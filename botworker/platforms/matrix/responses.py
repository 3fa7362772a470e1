"""Requests to a homeserver whose errors are exceptions. matrix-nio returns them as values."""

import json
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
import nio

from botworker.core.text import explanation
from botworker.platforms.platform import PlatformError

_BAD_TOKEN = ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN", "M_USER_DEACTIVATED")


def checked(response: Any, *, may_be_refused: bool = False) -> Any:
    """`may_be_refused` says that the server's refusal is final, as it is for a message."""
    if not isinstance(response, nio.ErrorResponse):
        return response
    if response.status_code in _BAD_TOKEN:
        advice = "the homeserver rejects the token. Log the bot in again, and put it into .env"
        raise PlatformError(advice, is_permanent=True)
    status = getattr(response.transport_response, "status", 500)
    cause = explanation(f"the homeserver answered {status}: {response.message}", 300)
    raise PlatformError(cause, is_permanent=may_be_refused and status in (400, 403, 404, 413))


async def request(
    client: nio.AsyncClient, method: str, *path: str, body: Any = None, **query: str
) -> Any:
    """For what nio has no method for. None if the server refuses it, or has no such thing."""
    route = "/".join(quote(segment, safe="") for segment in path)
    url = f"/_matrix/client/v3/{route}?{urlencode(query)}"
    headers = {"Authorization": f"Bearer {client.access_token}", "Content-Type": "application/json"}
    try:
        async with await client.send(
            method, url, None if body is None else json.dumps(body), headers
        ) as response:
            if response.status >= 500 or response.status == 429:
                raise PlatformError(f"the homeserver answered {response.status}")
            return await response.json(content_type=None) if response.ok else None
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise PlatformError(f"the homeserver gave no answer ({type(error).__name__})") from None
