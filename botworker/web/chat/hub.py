"""One LISTEN connection for the process, fanned out to every open stream."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import structlog
from psycopg import Notify

from botworker import database
from botworker.network import previews
from botworker.web.chat import messages, presence
from botworker.web.chat.changes import CHANNELS, Change
from botworker.web.chat.cursor import Cursor
from botworker.web.chat.messages import Message
from botworker.web.chat.shown_previews import Shown, ShownPreviews

log = structlog.get_logger()

PAGE = 100
MAX_QUEUED = 200
POLL_SECONDS = 0.5

Delivery = tuple[Message, Cursor]
"""A message, and the hub's cursor once it had read it."""


class Subscriber:
    def __init__(self, user_id: int) -> None:
        self.user_id = user_id
        self.queue: deque[Delivery] = deque()
        self.is_behind = True
        """Nothing is queued while this is set. The stream catches up from the table."""
        self.previews: dict[int, Shown] = {}
        """What the viewer has last been sent, by turn."""
        self.changes: deque[Change] = deque()
        self.has_news = asyncio.Event()

    def offer(self, delivery: Delivery) -> None:
        if len(self.queue) >= MAX_QUEUED:
            self.fall_behind()
        if not self.is_behind:
            self.queue.append(delivery)
        self.has_news.set()

    def offer_change(self, change: Change) -> None:
        if len(self.changes) >= MAX_QUEUED:
            self.fall_behind()
        self.changes.append(change)
        self.has_news.set()

    def fall_behind(self) -> None:
        self.queue.clear()
        self.changes.clear()
        self.is_behind = True
        self.has_news.set()


class Hub:
    """Its threads only read Postgres and Redis. All state changes on the event loop."""

    def __init__(self) -> None:
        self.cursor = Cursor()
        self.turns: list[presence.OpenTurn] = []
        self.previews = ShownPreviews()
        self.open_rooms: frozenset[int] = frozenset()
        self._subscribers: set[Subscriber] = set()
        self._loop: asyncio.AbstractEventLoop | None = None
        self.is_closed = False

    def close(self) -> None:
        """End the streams, which the server would otherwise have to cut."""
        self.is_closed = True
        for subscriber in self._subscribers:
            subscriber.has_news.set()

    def start(self, present: Cursor) -> None:
        if self._loop is None:
            self._loop, self.cursor = asyncio.get_running_loop(), present
            arguments = (self._loop, present)
            threading.Thread(target=self._run, args=arguments, name="chat", daemon=True).start()
            previews.follow("local_chat", self._show_preview)

    @contextmanager
    def subscribed(self, user_id: int) -> Iterator[Subscriber]:
        subscriber = Subscriber(user_id)
        self._subscribers.add(subscriber)
        try:
            yield subscriber
        finally:
            self._subscribers.remove(subscriber)

    def _run(self, loop: asyncio.AbstractEventLoop, cursor: Cursor) -> None:
        next_look = 0.0
        while not loop.is_closed():
            try:
                with database.outage_logged(), database.open_connection() as listening:
                    for channel in (*CHANNELS, "binkstream"):
                        listening.execute(f"LISTEN {channel}")
                    loop.call_soon_threadsafe(self._make_up_for_lost_notices)
                    while True:
                        cursor, has_more = self._relay(loop, cursor)
                        if self._subscribers and time.monotonic() >= next_look:
                            next_look = time.monotonic() + POLL_SECONDS
                            self._look_at_turns(loop)
                        # A notice only wakes us, since one that comes while we reconnect is lost.
                        wait = 0 if has_more else POLL_SECONDS
                        self._relay_changes(loop, listening.notifies(timeout=wait, stop_after=1))
            except Exception:
                if not loop.is_closed():
                    log.exception("chat_hub_failed")
            time.sleep(1)

    def _relay(self, loop: asyncio.AbstractEventLoop, cursor: Cursor) -> tuple[Cursor, bool]:
        with database.connect() as db:
            page = messages.unread(db, cursor, PAGE)
            if not page:
                return cursor, False
            rooms = messages.open_rooms(db)
        deliveries = []
        for message in page:
            cursor = cursor.including(message.id)
            deliveries.append((message, cursor))
        loop.call_soon_threadsafe(self._publish, deliveries, rooms)
        return cursor, len(page) == PAGE

    def _relay_changes(self, loop: asyncio.AbstractEventLoop, notices: Iterable[Notify]) -> None:
        if ours := [one for one in notices if one.channel in CHANNELS]:
            with database.connect() as db:
                changes = [c for one in ours for c in Change.notified(db, one.channel, one.payload)]
                rooms = messages.open_rooms(db)
            loop.call_soon_threadsafe(self._show_changes, changes, rooms)

    def _show_changes(self, changes: list[Change], rooms: frozenset[int]) -> None:
        for subscriber in self._subscribers:
            for change in changes:
                if change.is_for(subscriber.user_id, rooms):
                    subscriber.offer_change(change)

    def _make_up_for_lost_notices(self) -> None:
        for subscriber in self._subscribers:
            subscriber.fall_behind()

    def _look_at_turns(self, loop: asyncio.AbstractEventLoop) -> None:
        looked_at = time.monotonic()
        with database.connect() as db:
            turns = presence.open_turns(db)
            rooms = messages.open_rooms(db) if turns else None
        loop.call_soon_threadsafe(self._show_work, turns, rooms, looked_at)

    def _publish(self, deliveries: list[Delivery], rooms: frozenset[int]) -> None:
        self.cursor, self.open_rooms = deliveries[-1][1], rooms
        for subscriber in self._subscribers:
            for delivery in deliveries:
                if delivery[0].is_for(subscriber.user_id, rooms):
                    subscriber.offer(delivery)

    def _show_work(
        self, turns: list[presence.OpenTurn], rooms: frozenset[int] | None, looked_at: float
    ) -> None:
        self.open_rooms = self.open_rooms if rooms is None else rooms
        turns = [turn for turn in turns if turn.room_id is None or turn.room_id in self.open_rooms]
        self.previews.keep_only({turn.id for turn in turns if turn.is_running}, looked_at)
        has_changed, self.turns = turns != self.turns, turns
        for subscriber in self._subscribers:
            if has_changed or subscriber.previews:
                subscriber.has_news.set()

    def _show_preview(self, preview: previews.Preview) -> None:
        shown = self.previews.receive(preview)
        for subscriber in self._subscribers:
            if shown.is_for(subscriber.user_id, self.open_rooms):
                subscriber.has_news.set()


hub = Hub()
