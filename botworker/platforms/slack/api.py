"""Calling Slack's Web API: its rate limits, its pages, and what its errors mean."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from botworker.core.text import explanation
from botworker.platforms.platform import PlatformError
from botworker.platforms.slack.config import SlackConfig, api_base

CALL_SECONDS = 30
MAX_RETRY_AFTER = 120
PAGE = 200

_PASSING = {
    "fatal_error",
    "internal_error",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
    "team_added_to_org",
}
_ABOUT_THE_TOKEN = {
    "account_inactive",
    "invalid_auth",
    "not_allowed_token_type",
    "not_authed",
    "token_expired",
    "token_revoked",
}
BAD_BOT_TOKEN = (
    "Slack rejects {}. Copy the app's Bot User OAuth Token, which starts with xoxb-, into .env"
)
BAD_APP_TOKEN = (
    "Slack rejects {}. Generate an app-level token with the scope connections:write, which starts "
    "with xapp-, and put it into .env"
)


class Refused(PlatformError):
    """Slack has not done it, and would refuse it again."""

    def __init__(self, message: str, code: str) -> None:
        super().__init__(message, is_permanent=True)
        self.code = code


class NoAnswer(PlatformError):
    """The request has left, so Slack may have carried it out."""


class RateLimited(PlatformError):
    pass


class WebApi:
    def __init__(self, config: SlackConfig) -> None:
        # At the level of debugging, the library logs what members write.
        logging.getLogger("slack_sdk").setLevel(logging.WARNING)
        self._config = config
        self.session = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(CALL_SECONDS))
        # By default it repeats a request whose connection drops, which could post twice.
        self._client = AsyncWebClient(
            config.token, api_base(), session=self.session, retry_handlers=[]
        )
        self.proxy = self._client.proxy
        self._free_at: dict[str, float] = {}

    def is_limited(self, method: str) -> bool:
        return self._free_at.get(method, 0) > time.monotonic()

    async def socket_url(self) -> str:
        try:
            return str(
                (await self.call("apps.connections.open", token=self._config.app_token))["url"]
            )
        except Refused as error:
            if error.code in {*_ABOUT_THE_TOKEN, "missing_scope"}:
                raise Refused(
                    BAD_APP_TOKEN.format(self._config.app_token_env), error.code
                ) from None
            raise

    async def call(self, method: str, **given: Any) -> AsyncSlackResponse:
        """Waits out a rate limit, and repeats nothing else."""
        while True:
            await self.until_free(method)
            with suppress(RateLimited):
                return await self.call_once(method, **given)

    async def until_free(self, method: str) -> None:
        await asyncio.sleep(self._free_at.get(method, 0) - time.monotonic())

    async def call_once(self, method: str, **given: Any) -> AsyncSlackResponse:
        if self.session.closed:  # Another gateway may be sending by now.
            raise PlatformError("the connection to Slack has ended")
        body = {key: value for key, value in given.items() if value is not None}
        # Only the methods that write take JSON.
        arguments: Any = {"json" if method.startswith("chat.") else "params": body}
        try:
            return await self._client.api_call(method, **arguments)
        except aiohttp.ClientConnectorError as error:
            raise PlatformError(f"Slack cannot be reached ({type(error).__name__})") from None
        except (aiohttp.ClientError, OSError) as error:
            raise NoAnswer(f"Slack gave no answer ({type(error).__name__})") from None
        except SlackApiError as error:
            if not (wait := _retry_after(error.response)):
                raise self._explained(method, error.response) from None
            self._free_at[method] = time.monotonic() + wait
            raise RateLimited(f"Slack asks for a pause of {wait} s") from None

    async def pages(self, method: str, key: str, **given: Any) -> AsyncIterator[list[Any]]:
        cursor = None
        while True:
            answer = await self.call(method, **{"limit": PAGE, "cursor": cursor} | given)
            yield answer[key]
            more: dict[str, str] = answer.get("response_metadata") or {}
            if not (cursor := more.get("next_cursor")):
                return

    def _explained(self, method: str, response: Any) -> PlatformError:
        data = getattr(response, "data", None)
        if not (isinstance(data, dict) and (code := data.get("error"))):
            status = getattr(response, "status_code", "unreadably")
            return PlatformError(f"Slack answered {status} to {method}")
        cause = explanation(f"Slack answered {code} to {method}", 200)
        if code in _PASSING or response.status_code >= 500:
            return PlatformError(cause)
        if code in _ABOUT_THE_TOKEN:
            cause = BAD_BOT_TOKEN.format(self._config.token_env)
        elif code == "missing_scope":
            cause = explanation(f"{cause}. The app needs the scope {data.get('needed')}", 300)
        elif code in ("not_in_channel", "channel_not_found"):
            cause += ". Check the channel's id, and invite the bot to it"
        return Refused(cause, code)


def _retry_after(response: Any) -> int | None:
    if getattr(response, "status_code", None) != 429:
        return None
    written = response.headers.get("Retry-After", "")
    seconds = max(int(written), 1) if written.isdecimal() else 1
    return seconds if seconds <= MAX_RETRY_AFTER else None
