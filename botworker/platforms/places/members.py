"""Asking a platform whether the sender of a DM is in one of the bot's accepted places."""

import asyncio
import time
from collections.abc import Mapping
from typing import Any

import structlog

from botworker import database
from botworker.platforms.places.acceptance import shared_places
from botworker.platforms.platform import Connection, PlatformError

log = structlog.get_logger()

# Someone who has left a place can go on writing for this long.
MEMBER_SECONDS = 60
# So that a stranger cannot use up the bot's requests by writing again and again.
STRANGER_SECONDS = 5
TRIES, TRY_SECONDS = 3, 30


class Members:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._places: list[str] = []
        self._answers: dict[tuple[str, str], tuple[bool, float]] = {}
        """By person and place: whether they are in it, and until when we rely on that."""

    async def look_up(self, event: Mapping[str, Any]) -> None:
        """Await this before the event goes to `Inbound`, so that its turn finds the answer."""
        account, user = self._connection.account, event["user_id"]
        if account.config.open_to_anyone or not event["is_dm"]:
            return
        if user in account.config.blocked_user_ids:
            return
        with database.outage_logged():  # Meanwhile the last list serves.
            self._places = await asyncio.to_thread(self._read_places)
        now = time.monotonic()
        self._answers = {key: one for key, one in self._answers.items() if one[1] > now}
        for place in self._places:
            known = self._answers.get((user, place))
            if known[0] if known else await self._ask(place, user):
                # Also if we knew it, since an erasure may have removed the record meanwhile.
                self._connection.inbound.note_member(account, user, {place: True})
                return

    def _read_places(self) -> list[str]:
        account = self._connection.account
        with database.connect() as db:
            return shared_places(db, account.platform, account.bot_id)

    async def _ask(self, place: str, user: str) -> bool:
        """If the platform cannot tell, what we stored earlier stands."""
        connection, is_in = self._connection, None
        for pause in range(TRIES):
            await asyncio.sleep(pause)
            try:
                async with asyncio.timeout(TRY_SECONDS):
                    is_in = await connection.has_member(place, user)
                break
            except (PlatformError, OSError) as error:
                log.warning("membership_unknown", place=place, cause=type(error).__name__)
                if isinstance(error, PlatformError) and error.is_permanent:
                    break
        if is_in is False:
            connection.inbound.note_member(connection.account, user, {place: False})
        seconds = MEMBER_SECONDS if is_in else STRANGER_SECONDS
        self._answers[user, place] = bool(is_in), time.monotonic() + seconds
        return bool(is_in)
