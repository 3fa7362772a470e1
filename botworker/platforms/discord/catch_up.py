"""Reading what was written while no gateway was connected. Discord itself replays nothing."""

import asyncio
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime
from typing import Any

import discord
from sqlalchemy import text

from botworker import database

MAX_SECONDS = 6 * 3600
MAX_PER_CHANNEL = 500
MAX_DMS = 100
# A dead connection is noticed only after a minute or so, so we look back that much further.
OVERLAP_SECONDS = 120

# A bot cannot list its DMs, so these are the ones that we know from earlier turns.
_RECENT_DMS = text(f"""
    SELECT channel FROM (
        SELECT id, event ->> 'channel_id' AS channel, event -> 'is_dm' = 'true' AS is_dm
        FROM botworker.turns WHERE bot_id = :id AND state = 'done' AND activity = 'discord_chat'
        ORDER BY id DESC LIMIT 5000
    ) latest WHERE is_dm GROUP BY channel ORDER BY max(id) DESC LIMIT {MAX_DMS}
""")


def position_now(earlier: dict[str, float] | None) -> dict[str, float]:
    """`first` keeps the overlap from reaching back before the very first connection."""
    return {"first": earlier["first"] if earlier else time.time(), "seen": time.time()}


async def missed_messages(
    client: discord.Client, bot_id: int, position: dict[str, float], *, in_dms: bool
) -> AsyncIterator[discord.Message]:
    """In order within each channel. Those that were stored before are dropped by their ids."""
    since = max(position["seen"] - OVERLAP_SECONDS, position["first"], time.time() - MAX_SECONDS)
    after = discord.Object(discord.utils.time_snowflake(datetime.fromtimestamp(since, UTC)))
    channels: list[Any] = [
        channel
        for guild in client.guilds
        for channel in (*guild.channels, *guild.threads)
        if hasattr(channel, "history") and (getattr(channel, "last_message_id", 0) or 0) > after.id
    ]
    if in_dms:
        known = await asyncio.to_thread(_recent_dms, bot_id)
        kind = discord.ChannelType.private
        channels += [client.get_partial_messageable(int(id), type=kind) for id in known]
    for channel in channels:
        try:
            newest = channel.history(limit=MAX_PER_CHANNEL, after=after, oldest_first=False)
            found = [message async for message in newest]
        except (discord.Forbidden, discord.NotFound):
            continue
        for message in reversed(found):
            yield message


def _recent_dms(bot_id: int) -> list[str]:
    with database.connect() as db:
        return list(db.scalars(_RECENT_DMS, {"id": bot_id}))
