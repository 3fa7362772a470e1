"""Socket Mode: receiving envelopes, and acknowledging each once it has been dealt with.

slack_sdk's own client reconnects out of sight, also with a revoked token, and closes one socket
before it opens the next. We must know of every gap, since Slack promises no replay.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import aiohttp

from botworker.platforms.platform import PlatformError
from botworker.platforms.slack.api import WebApi

PING_SECONDS = 20

Envelope = dict[str, Any]

_SWITCHED_OFF = "Socket Mode is switched off in the Slack app's settings"


class Socket:
    def __init__(
        self,
        api: WebApi,
        greeted: Callable[[Envelope], Awaitable[None]],
        take: Callable[[Envelope], Awaitable[bool]],
    ) -> None:
        """`take` is started in the order of arrival, and says whether to acknowledge."""
        self._api, self._greeted, self._take = api, greeted, take
        self._open = 0

    async def listen(self, tasks: asyncio.TaskGroup) -> None:
        """Raises `PlatformError`, here or in `tasks`, as soon as no socket is open."""
        url = await self._api.socket_url()
        try:
            socket = await self._api.session.ws_connect(
                url, heartbeat=PING_SECONDS, proxy=self._api.proxy
            )
        except (aiohttp.ClientError, OSError) as error:  # Its text holds the socket's ticket.
            raise PlatformError(f"the socket did not open ({type(error).__name__})") from None
        self._open += 1
        has_successor = False
        async for frame in socket:
            envelope = json.loads(frame.data) if frame.type is aiohttp.WSMsgType.TEXT else {}
            if envelope.get("type") == "hello":
                await self._greeted(envelope)
            elif "envelope_id" in envelope:
                tasks.create_task(self._answer(socket, envelope))
            elif envelope.get("reason") == "link_disabled":
                raise PlatformError(_SWITCHED_OFF)
            elif envelope.get("type") == "disconnect" and not has_successor:
                # Slack renews a socket every few hours, and says so some seconds ahead.
                has_successor = True
                tasks.create_task(self.listen(tasks))
        self._open -= 1
        if not self._open:
            raise PlatformError("Slack has closed the socket")

    async def _answer(self, socket: aiohttp.ClientWebSocketResponse, envelope: Envelope) -> None:
        if await self._take(envelope):
            with suppress(aiohttp.ClientError, OSError):  # Slack then delivers it again.
                await socket.send_json({"envelope_id": envelope["envelope_id"]})
