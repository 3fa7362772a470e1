"""Showing a reply while it is written, in one message that is edited until it is the reply.

A row in `botworker.previews` is committed before that message is sent. So after a crash of the
worker or the gateway, the same message is found and edited again.
"""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import structlog
from sqlalchemy import TextClause, text

from botworker import database
from botworker.network.previews import Preview
from botworker.platforms.outbox import REPLY_TOKEN
from botworker.platforms.platform import Connection, Part, Platform, PlatformError
from botworker.platforms.splitting import split_message

log = structlog.get_logger()

MARK = " …"
Channel = tuple[int, str]
"""A bot's id, and a channel's."""

# A new preview must not get ahead of an earlier reply that has yet to be sent.
_OPEN = text(f"""
    WITH running AS (
        SELECT id, bot_id, event FROM botworker.turns WHERE id = :turn_id AND state = 'running'
    ), created AS (
        INSERT INTO botworker.previews (turn_id, platform, bot_id, channel_id)
        SELECT id, :platform, bot_id, :channel_id FROM running t WHERE NOT EXISTS (
            SELECT FROM botworker.outbox WHERE platform = :platform AND bot_id = t.bot_id
                AND channel_id = :channel_id AND parked_at IS NULL)
        ON CONFLICT DO NOTHING RETURNING *
    )
    SELECT p.*, t.event, {REPLY_TOKEN}
    FROM (SELECT * FROM created UNION ALL SELECT * FROM botworker.previews) p
    JOIN running t ON t.id = p.turn_id
    LEFT JOIN botworker.inbound_messages m
        ON (m.platform, m.bot_id, m.key) = (p.platform, p.bot_id, t.event ->> 'id')
""")
_SENT = text("UPDATE botworker.previews SET message_id = :message_id WHERE turn_id = :turn_id")
_FIND = text("SELECT * FROM botworker.previews WHERE turn_id = :turn_id")
_FORGET = text("DELETE FROM botworker.previews WHERE turn_id = :turn_id")
# A command always gets some answer, which then replaces its preview.
_LEFT_OVER = text("""
    SELECT p.*, t.event FROM botworker.previews p JOIN botworker.turns t ON t.id = p.turn_id
    WHERE p.platform = :platform AND p.bot_id = ANY(:bots)
        AND (t.state IN ('done', 'paused') OR :is_leaving)
        AND NOT EXISTS (SELECT FROM botworker.outbox WHERE turn_id = t.id AND parked_at IS NULL)
        AND NOT EXISTS (SELECT FROM botworker.inbound_messages m WHERE m.awaits_answer
            AND (m.platform, m.bot_id, m.key) = (p.platform, p.bot_id, t.event_key))
""")


class Previews:
    def __init__(self, platform: Platform, lock_for: Callable[[Channel], asyncio.Lock]) -> None:
        """Whoever sends to a channel holds its lock, so a late preview never overwrites a reply."""
        self._platform, self._lock_for = platform, lock_for
        self._unshown: dict[Channel, dict[int, Preview]] = {}
        self._not_before: dict[int, float] = {}

    async def show(self, connection: Connection, preview: Preview) -> None:
        """The first call for a channel stays, and shows each turn's latest text in rotation."""
        channel = preview.bot["id"], preview.event["channel_id"]
        is_served = channel in self._unshown
        self._unshown.setdefault(channel, {})[preview.turn_id] = preview
        if is_served:
            return
        shown: dict[int, str] = {}
        try:
            while waiting := self._unshown[channel]:
                preview = waiting.pop(next(iter(waiting)))
                content = self._first_message_of(preview.text)
                if content != shown.get(preview.turn_id) and not connection.is_backed_up:
                    async with self._lock_for(channel):
                        if await self._update(connection, preview, content):
                            shown[preview.turn_id] = content
                await asyncio.sleep(self._platform.abilities.seconds_between_edits)
        finally:
            del self._unshown[channel]

    async def replace_with(self, connection: Connection, turn_id: int, part: Part) -> str | None:
        """Make the turn's preview into the reply's first part. None if that has to be sent anew."""
        row = next(iter(await _run(_FIND, turn_id=turn_id)), None)
        if row is None or not (message_id := await self._id_of(connection, row, part)):
            return None
        try:
            await connection.edit(part, message_id)
        except PlatformError as error:
            if not error.is_permanent:
                raise
            return None  # Someone has deleted it.
        return message_id

    async def left_over(self, bots: list[int]) -> list[Any]:
        """The previews of turns that have paused or ended with no reply, unless being removed."""
        rows = await _run(_LEFT_OVER, platform=self._platform.name, bots=bots, is_leaving=False)
        due = [row for row in rows if self._not_before.get(row.turn_id, 0) < time.monotonic()]
        self._not_before = {row.turn_id: self._not_before.get(row.turn_id, 0) for row in rows}
        self._not_before |= {row.turn_id: time.monotonic() + 10 for row in due}
        return due

    async def remove_all(self, connection: Connection) -> None:
        """For a bot that is switched off, while its connection still stands."""
        place = {"platform": self._platform.name, "bots": [connection.account.bot_id]}
        rows = await _run(_LEFT_OVER, **place, is_leaving=True)
        await asyncio.gather(*(self.remove(connection, row) for row in rows))

    async def remove(self, connection: Connection, row: Any) -> None:
        part = Part(row.channel_id, 0, MARK.strip(), row.nonce, row.event)
        with suppress(Exception):  # The row stays, so this comes round again.
            async with self._lock_for((row.bot_id, row.channel_id)):
                try:
                    if message_id := await self._id_of(connection, row, part):
                        await connection.delete(part, message_id)
                except PlatformError as error:
                    if not error.is_permanent:
                        raise
                await _run(_FORGET, turn_id=row.turn_id)

    async def _update(self, connection: Connection, preview: Preview, content: str) -> bool:
        place = {"platform": self._platform.name, "channel_id": preview.event["channel_id"]}
        try:
            for row in await _run(_OPEN, turn_id=preview.turn_id, **place):
                part = Part(row.channel_id, 0, content, row.nonce, row.event, row.reply_token)
                part = replace(part, is_preview=True)
                if row.message_id:
                    await connection.edit(part, row.message_id)
                else:
                    message_id = await connection.send(part)
                    await _run(_SENT, turn_id=preview.turn_id, message_id=message_id)
                return True
        except Exception as error:  # Nobody is owed a preview, and the reply will report the cause.
            log.debug("preview_failed", turn=preview.turn_id, cause=type(error).__name__)
        return False

    async def _id_of(self, connection: Connection, row: Any, part: Part) -> str | None:
        """If we never learnt it, sending with the same nonce finds the message or makes it."""
        if row.message_id is None and self._platform.abilities.idempotent_send:
            return await connection.send(replace(part, nonce=row.nonce, is_preview=True))
        return row.message_id  # type: ignore[no-any-return]

    def _first_message_of(self, written: str) -> str:
        abilities = self._platform.abilities
        room = abilities.max_length - len(MARK.encode())
        return split_message(written[: room + 1], room, abilities.counted_in)[0].rstrip() + MARK


async def _run(statement: TextClause, **values: object) -> list[Any]:
    def run() -> list[Any]:
        with database.connect() as db:
            result = db.execute(statement, values)
            return list(result) if result.returns_rows else []

    return await asyncio.to_thread(run)
