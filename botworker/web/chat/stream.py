"""One viewer's events. Between events a stream holds no connection and no thread."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from fastapi import Request
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import format_sse_event

from botworker import database
from botworker.web.access import identify
from botworker.web.chat import changes, messages, presence
from botworker.web.chat.cursor import Cursor
from botworker.web.chat.hub import PAGE, Subscriber, hub

RECHECK_SECONDS = 5


class Stream:
    def __init__(self, request: Request, user_id: int, cursor: Cursor) -> None:
        self._request, self._user_id, self._cursor = request, user_id, cursor
        self._next_check = time.monotonic() + RECHECK_SECONDS

    async def events(self) -> AsyncIterator[bytes]:
        """An outage ends the stream, and the client resumes from its last id."""
        with database.outage_logged(), hub.subscribed(self._user_id) as subscriber:
            yield b"retry: 1000\n" + self._event("ready", "{}")
            shown = "[]"
            while not hub.is_closed and await self._is_allowed():
                subscriber.has_news.clear()
                if subscriber.is_behind:
                    async for event in self._catch_up(subscriber):
                        yield event
                elif subscriber.queue:
                    message, reached = subscriber.queue.popleft()
                    is_new = message.id not in self._cursor
                    self._cursor = self._cursor.union(reached)
                    if is_new:
                        yield self._event("message", message.model_dump_json())
                elif subscriber.changes:
                    change = subscriber.changes.popleft()
                    yield self._event(change.kind, json.dumps({"ids": [change.id]}))
                elif preview := await self._next_preview(subscriber):
                    yield self._event("draft", preview)
                elif shown != (working := self._working()):
                    shown = working
                    yield self._event("working", working)
                elif not await self._wait(subscriber):
                    yield format_sse_event(comment="still here", id=str(self._cursor))

    async def _catch_up(self, subscriber: Subscriber) -> AsyncIterator[bytes]:
        """Send what the hub has read and the client has not. The queue brings the rest."""
        subscriber.is_behind = False
        goal, scanned = hub.cursor, self._cursor
        for kind, ids in (await run_in_threadpool(self._changed_lately)).items():
            if ids:
                yield self._event(kind, json.dumps({"ids": ids}))
        while True:
            page, rooms = await run_in_threadpool(self._read, scanned)
            for message in page:
                if not await self._is_allowed():
                    return
                is_new = message.id in goal and message.id not in self._cursor
                self._cursor = self._cursor.union(goal.up_to(message.id))
                if is_new and message.is_for(self._user_id, rooms):
                    yield self._event("message", message.model_dump_json())
            if len(page) < PAGE or page[-1].id >= goal.high:
                self._cursor = self._cursor.union(goal)
                return
            scanned = scanned.union(Cursor(page[-1].id))

    def _read(self, cursor: Cursor) -> tuple[list[messages.Message], frozenset[int]]:
        with database.connect() as db:
            return messages.unread(db, cursor, PAGE, self._user_id), messages.open_rooms(db)

    def _changed_lately(self) -> dict[changes.Kind, list[int]]:
        with database.connect() as db:
            return {
                "deleted": changes.deleted_lately(db, self._user_id),
                "settled": changes.settled_lately(db, self._user_id),
            }

    async def _is_allowed(self) -> bool:
        if time.monotonic() >= self._next_check:
            if await run_in_threadpool(identify, self._request) is None:
                return False
            self._next_check = time.monotonic() + RECHECK_SECONDS
        return True

    async def _wait(self, subscriber: Subscriber) -> bool:
        """Whether there is news before the next check is due."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._next_check - time.monotonic()):
                await subscriber.has_news.wait()
        if not subscriber.has_news.is_set():
            # With nothing queued, all that the hub read since was for others.
            self._cursor = self._cursor.union(hub.cursor)
        return subscriber.has_news.is_set()

    async def _next_preview(self, subscriber: Subscriber) -> str | None:
        """Only the latest text of each turn is sent, so a slow viewer never falls behind."""
        sent, current = subscriber.previews, hub.previews.seen_by(self._user_id, hub.open_rooms)
        if ended := sent.keys() - current.keys():
            return sent.pop(min(ended)).last_event
        for turn_id, shown in current.items():
            if sent.get(turn_id) is not shown:
                sent[turn_id] = shown
                return str(await run_in_threadpool(getattr, shown, "event"))
        return None

    def _working(self) -> str:
        mine = presence.work_seen_by(self._user_id, hub.turns)
        return json.dumps([work.model_dump() for work in mine])

    def _event(self, name: str, data: str) -> bytes:
        # The id goes first, for clients that act on the data line as soon as they have read it.
        return f"id: {self._cursor}\n".encode() + format_sse_event(event=name, data_str=data)
