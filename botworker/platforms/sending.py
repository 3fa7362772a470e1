"""Delivering one platform's outbox, and showing that a bot is typing or writing."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

import structlog

from botworker import database
from botworker.core.event import Choice
from botworker.network import previews
from botworker.platforms import buttons, outbox
from botworker.platforms.platform import Connection, Part, Platform, PlatformError
from botworker.platforms.previews import Channel, Previews
from config.settings import settings

log = structlog.get_logger()

POLL_SECONDS = 0.2
TYPING_SECONDS = 8


class Sender:
    def __init__(
        self, platform: Platform, connections: Callable[[], dict[int, Connection]]
    ) -> None:
        """`connections` gives those of the bots whose lease this process holds."""
        self._platform, self._connections = platform, connections
        self._busy: set[Channel] = set()
        self._typing_until: dict[Channel, float] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._progress = asyncio.Event()
        self._locks: WeakValueDictionary[Channel, asyncio.Lock] = WeakValueDictionary()
        self.previews = Previews(platform, self._lock_for)
        self._follows_previews = False

    async def send_forever(self) -> None:
        async with asyncio.TaskGroup() as group:
            if self._platform.abilities.removes_buttons:
                group.create_task(buttons.remove_forever(self._platform.name, self._connections))
            await self._send_forever()

    async def _send_forever(self) -> None:
        next_round = 0.0
        while True:
            self._progress.clear()
            if connections := self._connections():
                self._follow_previews()
                with database.outage_logged():
                    await self._start_due_parts(connections)
                    if time.monotonic() > next_round:
                        bots = list(connections)
                        await asyncio.to_thread(
                            outbox.close_unanswered_commands, self._platform, bots
                        )
                        await self._show_typing(connections)
                        for row in await self.previews.left_over(bots):
                            self._start(self.previews.remove(connections[row.bot_id], row))
                        next_round = time.monotonic() + 0.5
            # In Python 3.11, `wait_for` loses a cancellation that comes just as the wait ends.
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS):
                    await self._progress.wait()

    def _follow_previews(self) -> None:
        if self._platform.abilities.edits and not self._follows_previews:
            self._follows_previews = True
            previews.follow(f"{self._platform.name}_chat", self._receive_preview)

    def _receive_preview(self, preview: previews.Preview) -> None:
        if not preview.text:
            self._progress.set()  # The reply may be in the outbox now.
        elif connection := self._connections().get(preview.bot["id"]):
            self._start(self.previews.show(connection, preview))

    def _lock_for(self, channel: Channel) -> asyncio.Lock:
        return self._locks.setdefault(channel, asyncio.Lock())

    async def _start_due_parts(self, connections: dict[int, Connection]) -> None:
        # Taken before the query, whose answer may list a part that is sent in the meantime.
        busy = set(self._busy)
        for row in await asyncio.to_thread(
            outbox.due_parts, self._platform.name, list(connections)
        ):
            if (channel := (row.bot_id, row.channel_id)) not in busy:
                self._busy.add(channel)
                self._start(self._deliver(connections[row.bot_id], row))

    async def _show_typing(self, connections: dict[int, Connection]) -> None:
        now, name = time.monotonic(), self._platform.name
        self._typing_until = {key: end for key, end in self._typing_until.items() if end > now}
        for channel in await asyncio.to_thread(outbox.channels_at_work, name, list(connections)):
            if channel not in self._typing_until and not connections[channel[0]].is_backed_up:
                self._typing_until[channel] = now + TYPING_SECONDS
                self._start(_type(connections[channel[0]], channel[1]))
                await asyncio.sleep(0)  # Lets the connection see how many requests it has waiting.

    async def _deliver(self, connection: Connection, row: Any) -> None:
        channel = row.bot_id, row.channel_id
        try:
            async with self._lock_for(channel):
                record = await self._attempt(connection, row)
                # Until this is recorded the channel stays busy, so the part is not sent again.
                while True:
                    with database.outage_logged():
                        await asyncio.to_thread(record)
                        break
                    await asyncio.sleep(1)
        finally:
            self._busy.discard(channel)
            self._typing_until.pop(channel, None)  # A message ends it.
            self._progress.set()

    async def _attempt(self, connection: Connection, row: Any) -> Callable[[], None]:
        """Send a part, and return how to record what became of it."""
        extras = row.extras or {}
        part = Part(
            row.channel_id,
            row.part,
            row.content,
            row.nonce,
            extras.get("event", row.event),
            row.reply_token,
            [Choice(**one) for one in extras.get("choices", ())],
            extras.get("pings", ()),
        )
        try:
            message_id = None
            if row.part == 0 and self._platform.abilities.edits:
                message_id = await self.previews.replace_with(connection, row.turn_id, part)
            return partial(outbox.record_sent, row, message_id or await connection.send(part))
        except database.ERRORS:
            return lambda: None  # The part is still due.
        except PlatformError as error:
            cause, is_permanent = str(error), error.is_permanent
        except Exception as error:  # Its text may hold a URL, and so a token.
            cause = f"{self._platform.label} could not be reached ({type(error).__name__})"
            is_permanent = False
        labels = {"turn": row.turn_id, "bot": connection.account.username, "cause": cause}
        if is_permanent or row.failing_for > settings().outage_seconds:
            log.error("delivery_failed", **labels)
            return partial(
                outbox.record_failure, row, f"part {row.part + 1} was not delivered. {cause}"
            )
        log.warning("delivery_postponed", **labels)
        return partial(outbox.put_off, row)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _type(connection: Connection, channel_id: str) -> None:
    with suppress(Exception):  # Nobody is owed it, and the reply will meet the same error.
        await connection.typing(channel_id)
