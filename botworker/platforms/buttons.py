"""Taking the buttons off a post on a platform, once what they were about is settled."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

import structlog
from sqlalchemy import text

from botworker import database
from botworker.platforms.platform import Connection, Part, PlatformError

log = structlog.get_logger()

LOOK_SECONDS, RETRY_SECONDS = 2, 60

# The buttons are below the last part, so a post counts only once all of it has been sent.
_SETTLED = text("""
    SELECT o.turn_id, o.bot_id, t.event, s.channel_id, s.part, s.message_id
    FROM botworker.offers o JOIN botworker.turns t ON t.id = o.turn_id, LATERAL (
        SELECT * FROM botworker.sent_messages WHERE turn_id = o.turn_id ORDER BY part DESC LIMIT 1
    ) s
    WHERE is_to_be_removed AND o.bot_id = :bot_id AND s.platform = :platform
        AND NOT botworker.is_on_offer(choices)
        AND NOT EXISTS (SELECT FROM botworker.outbox WHERE turn_id = o.turn_id)
    ORDER BY o.turn_id LIMIT 5
""")
_ANY = text("""
    SELECT DISTINCT bot_id FROM botworker.offers WHERE is_to_be_removed AND bot_id = ANY(:bots)
""")
_DONE = text("UPDATE botworker.offers SET is_to_be_removed = false WHERE turn_id = :id")


async def remove_forever(platform: str, connections: Callable[[], dict[int, Connection]]) -> None:
    loop, paused_until = asyncio.get_running_loop(), dict[int, float]()
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        ready = {
            id: one
            for id, one in connections().items()
            if not one.is_backed_up and paused_until.get(id, 0) < loop.time()
        }
        with database.outage_logged():
            for row in await asyncio.to_thread(_settled, platform, list(ready)) if ready else ():
                if await _remove(ready[row.bot_id], row):
                    await asyncio.to_thread(_record, row.turn_id)
                else:
                    paused_until[row.bot_id] = loop.time() + RETRY_SECONDS


async def _remove(connection: Connection, row: Any) -> bool:
    """False if it is worth another try. A button that stays is refused when it is pressed."""
    try:
        part = Part(row.channel_id, row.part, "", "", row.event)
        await connection.remove_choices(part, row.message_id)
    except Exception as error:  # The text of an unknown one may hold a URL, and so a token.
        cause = str(error) if isinstance(error, PlatformError) else type(error).__name__
        log.warning("buttons_not_removed", turn=row.turn_id, cause=cause)
        return isinstance(error, PlatformError) and error.is_permanent
    return True


def _settled(platform: str, bots: list[int]) -> Sequence[Any]:
    with database.connect() as db:
        return [
            row
            for bot_id in db.scalars(_ANY, {"bots": bots}).all()
            for row in db.execute(_SETTLED, {"platform": platform, "bot_id": bot_id})
        ]


def _record(turn_id: int) -> None:
    with database.connect() as db:
        db.execute(_DONE, {"id": turn_id})
