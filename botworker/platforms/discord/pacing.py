"""Keeping one token within Discord's global rate limit."""

import asyncio
import time
from contextlib import suppress

import aiohttp

# Discord allows 50 a second. discord.py heeds each route's limit, but this one only after a 429.
REQUESTS_PER_SECOND = 40


class Pacer:
    """Spaces requests as they leave, since discord.py lets all that it held back go at once."""

    def __init__(self) -> None:
        self.trace = aiohttp.TraceConfig()
        self.trace.on_request_start.append(self._wait_for_turn)
        self.trace.on_request_end.append(self._heed_global_limit)
        self._line = asyncio.Lock()
        self._waiting = 0
        self._next_request = 0.0

    @property
    def is_backed_up(self) -> bool:
        delay = self._next_request - time.monotonic() + self._waiting / REQUESTS_PER_SECOND
        return delay > 0.25 or self._waiting > REQUESTS_PER_SECOND / 4

    async def _wait_for_turn(
        self, _session: object, _context: object, request: aiohttp.TraceRequestStartParams
    ) -> None:
        if "Authorization" not in request.headers:
            return  # A deferral or the gateway's handshake, which do not count and cannot wait.
        self._waiting += 1
        try:
            async with self._line:
                while (wait := self._next_request - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                self._next_request = time.monotonic() + 1 / REQUESTS_PER_SECOND
        finally:
            self._waiting -= 1

    async def _heed_global_limit(
        self, _session: object, _context: object, request: aiohttp.TraceRequestEndParams
    ) -> None:
        headers = request.response.headers
        if request.response.status == 429 and "X-RateLimit-Global" in headers:
            with suppress(ValueError):
                over_at = time.monotonic() + float(headers.get("Retry-After", 1))
                self._next_request = max(self._next_request, over_at)
