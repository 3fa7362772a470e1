"""Letting each member's requests through one by one, so that a flood delays only its sender."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from fastapi import HTTPException

from botworker.core.language import tr


class Lines:
    """A request that waits in a line holds no thread and no connection to the database."""

    def __init__(self, refusal: str, patience_seconds: float) -> None:
        self._refusal, self._patience_seconds = refusal, patience_seconds
        self._locks: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def first_in(self, line: Hashable) -> AsyncIterator[None]:
        lock = self._locks.setdefault(line, asyncio.Lock())
        try:
            async with asyncio.timeout(self._patience_seconds):
                await lock.acquire()
        except TimeoutError:
            raise HTTPException(429, tr(self._refusal), {"Retry-After": "30"}) from None
        try:
            yield
        finally:
            lock.release()
