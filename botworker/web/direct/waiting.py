"""Waiting in a request for a turn to end, and passing on its answer as it grows."""

import asyncio
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import cache
from typing import Any

from fastapi.concurrency import run_in_threadpool

from botworker import database
from botworker.network import previews
from botworker.platforms.direct.exchanges import result_of
from botworker.web.chat.hub import hub

PATIENCE_SECONDS = 300
LONGEST_PAUSE_SECONDS = 0.5

_watchers: defaultdict[int, list[asyncio.Queue[previews.Preview]]] = defaultdict(list)


async def progress_of(activity: str, turn_id: int) -> AsyncIterator[Any]:
    """Each `Preview`, and the turn's result at each look. It ends with the turn or patience."""
    _follow(activity)
    arrived: asyncio.Queue[previews.Preview] = asyncio.Queue()
    _watchers[turn_id].append(arrived)
    started = next_look = time.monotonic()
    try:
        while (now := time.monotonic()) < started + PATIENCE_SECONDS and not hub.is_closed:
            if now >= next_look:
                next_look = now + min(0.02 + (now - started) / 10, LONGEST_PAUSE_SECONDS)
                with database.outage_logged():
                    if (result := await run_in_threadpool(result_of, turn_id)) is None:
                        return
                    yield result
                    if result.is_done:
                        return
            with suppress(TimeoutError):
                preview = await asyncio.wait_for(arrived.get(), next_look - time.monotonic())
                next_look = next_look if preview.text else 0  # It may have become the reply.
                yield preview
    finally:
        _watchers[turn_id].remove(arrived)
        if not _watchers[turn_id]:
            del _watchers[turn_id]


@cache
def _follow(activity: str) -> None:
    def receive(preview: previews.Preview) -> None:
        for arrived in _watchers.get(preview.turn_id, ()):
            arrived.put_nowait(preview)

    previews.follow(activity, receive)
