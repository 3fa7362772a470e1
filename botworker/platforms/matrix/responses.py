"""matrix-nio returns a server's error as a value. Here it becomes an exception."""

from typing import Any

import nio

from botworker.core.text import explanation
from botworker.platforms.platform import PlatformError

_BAD_TOKEN = ("M_UNKNOWN_TOKEN", "M_MISSING_TOKEN", "M_USER_DEACTIVATED")


def checked(response: Any, *, may_be_refused: bool = False) -> Any:
    """`may_be_refused` says that the server's refusal is final, as it is for a message."""
    if not isinstance(response, nio.ErrorResponse):
        return response
    if response.status_code in _BAD_TOKEN:
        advice = "the homeserver rejects the token. Log the bot in again, set it, and restart"
        raise PlatformError(advice, is_permanent=True)
    status = getattr(response.transport_response, "status", 500)
    cause = explanation(f"the homeserver answered {status}: {response.message}", 300)
    raise PlatformError(cause, is_permanent=may_be_refused and status in (400, 403, 404, 413))
