"""Reading what was written while no gateway was connected. Slack promises no replay.

Slack allows about 50 reads a minute, so a large workspace takes a while. A channel in which
something happens is therefore read at once, and the others one by one.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

import structlog

from botworker.platforms.platform import Connection, PlatformError
from botworker.platforms.slack.api import Refused, WebApi
from botworker.platforms.slack.events import Events, unless_malformed
from botworker.platforms.slack.workspace import Message, Workspace

log = structlog.get_logger()

MAX_SECONDS = 6 * 3600
MAX_PER_CHANNEL = 600
# A dead socket is noticed only after half a minute, so we look back further than that.
OVERLAP_SECONDS = 120
ROUND_SECONDS = 10
# After the first channels it slows down, to leave reads for the members who are waiting.
AT_ONCE, SECONDS_APART = 20, 2


class CatchUp:
    def __init__(
        self, connection: Connection, api: WebApi, workspace: Workspace, events: Events
    ) -> None:
        self._connection, self._api = connection, api
        self._workspace, self._events = workspace, events
        self.first_connected = 0.0
        self._unread_since: dict[str, float | None] = {}
        self._others_since: float | None = None
        """For a channel that is not in `_unread_since`, until Slack has listed them all."""
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._in_hand: list[float] = []

    async def start(self) -> None:
        connection, now = self._connection, time.time()
        position = await connection.inbound.position(connection.account, self._workspace.bot_user)
        self.first_connected = position["first"] if position else now
        if position:
            seen = position["seen"] - OVERLAP_SECONDS
            self._others_since = max(seen, position["first"], now - MAX_SECONDS)
        else:
            await self._save_position()

    @asynccontextmanager
    async def in_order(self, channel: str) -> AsyncIterator[None]:
        """For a new event, which must stay behind all earlier ones of its channel."""
        self._in_hand.append(arrived := time.time())
        try:
            async with self._lock_for(channel):
                try:
                    await self._read(channel)
                    yield
                except PlatformError:  # Slack's three retries may all fail too.
                    since = max(arrived - OVERLAP_SECONDS, self.first_connected)
                    self._unread_since[channel] = min(self._since(channel) or since, since)
                    raise
        finally:
            self._in_hand.remove(arrived)

    async def keep_up(self) -> None:
        is_listed = False
        while True:
            account = self._connection.account
            try:
                if not is_listed:
                    with_dms = account.config.respond_in_dm
                    async for id in self._workspace.own_channels(with_dms=with_dms):
                        self._unread_since.setdefault(id, self._others_since)
                    self._others_since, is_listed = None, True
                for number, id in enumerate(list(filter(self._since, self._unread_since))):
                    await asyncio.sleep(SECONDS_APART if number >= AT_ONCE else 0)
                    async with self._lock_for(id):
                        await self._read(id)
                await self._save_position()
            except PlatformError as error:
                log.warning("catch_up_failed", bot=account.username, cause=str(error))
            await asyncio.sleep(ROUND_SECONDS)

    def _since(self, channel: str) -> float | None:
        return self._unread_since.get(channel, self._others_since)

    def _lock_for(self, channel: str) -> asyncio.Lock:
        return self._locks.setdefault(channel, asyncio.Lock())

    async def _save_position(self) -> None:
        connection = self._connection
        seen = min([time.time(), *self._in_hand, *filter(None, self._unread_since.values())])
        position = {"first": self.first_connected, "seen": seen}
        await connection.inbound.checkpoint(connection.account, self._workspace.bot_user, position)

    async def _read(self, channel: str) -> None:
        """Messages that were stored before are dropped by their ids."""
        if (since := self._since(channel)) is None:
            return
        found: dict[str, tuple[Message, list[Message] | None]] = {}
        for message in await self._latest(channel, since):
            found.setdefault(message["ts"], (message, None))
            if float(message.get("latest_reply", 0)) > since:
                thread = await self._workspace.thread(channel, message["ts"])
                found |= {one["ts"]: (one, thread) for one in thread}
        for ts in sorted((ts for ts in found if float(ts) > since), key=float):
            with unless_malformed():
                await self._events.message(channel, *found[ts])
        self._unread_since[channel] = None

    async def _latest(self, channel: str, since: float) -> list[Message]:
        """With a page of older ones, since a reply shows only on the start of its thread."""
        found: list[Message] = []
        with suppress(Refused):
            async for page in self._api.pages("conversations.history", "messages", channel=channel):
                found += page
                if not page or float(page[-1]["ts"]) <= since or len(found) >= MAX_PER_CHANNEL:
                    break
        return found
