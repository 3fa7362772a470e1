"""What a thread or a forum post is about: its title and its opening message."""

import asyncio
from collections import deque
from contextlib import suppress
from datetime import datetime

import aiohttp
import discord

from botworker import database
from botworker.accounts.erasures import was_erased_since
from botworker.platforms.discord.messages import quote_of
from botworker.platforms.inbound import Quote

FETCH_SECONDS = 10


class Openings:
    def __init__(self) -> None:
        self._shown: deque[tuple[int, int]] = deque(maxlen=1000)
        """The threads and members for whom the bot has been given the opening's files."""

    async def quote_for(
        self, message: discord.Message
    ) -> tuple[Quote | None, list[discord.Attachment]]:
        """A message in a thread refers to the thread's opening, as a reply would."""
        thread = message.channel
        if not isinstance(thread, discord.Thread):
            return None, []
        is_first = (thread.id, message.author.id) not in self._shown
        self._shown.extend([(thread.id, message.author.id)] if is_first else [])
        opening = None if message.id == thread.id else await _opening_of(thread)
        title = Quote(str(thread.owner_id), "title", thread.name)
        quote = quote_of(opening, thread.name) if opening else title
        # Nobody chose to quote it, so it must not bring an erased member's words back.
        with database.outage_logged():
            written_at = discord.utils.snowflake_time(thread.id)
            if not await asyncio.to_thread(_is_erased, quote.user_id, written_at):
                return quote, opening.attachments if opening and is_first else []
        return None, []


async def _opening_of(thread: discord.Thread) -> discord.Message | None:
    """It has the thread's id. A forum post holds it, and any other thread hangs from it."""
    home = thread.parent if isinstance(thread.parent, discord.TextChannel) else thread
    with suppress(discord.HTTPException, aiohttp.ClientError, OSError):
        return await asyncio.wait_for(home.fetch_message(thread.id), FETCH_SECONDS)
    return None


def _is_erased(user_id: str, written_at: datetime) -> bool:
    with database.connect() as db:
        return was_erased_since(db, f"discord:{user_id}", written_at)
