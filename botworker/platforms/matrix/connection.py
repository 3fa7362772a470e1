"""One bot's connection to its homeserver: syncing, keeping its keys, and sending."""

import hashlib
import logging
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import nio
import structlog
from nio.store import SqliteStore

from botworker.platforms.config import Account
from botworker.platforms.inbound import Inbound
from botworker.platforms.matrix import messages
from botworker.platforms.matrix.cross_signing import sign_own_device
from botworker.platforms.matrix.responses import checked, request
from botworker.platforms.matrix.rooms import Rooms
from botworker.platforms.matrix.timeline import PAGE, Timeline
from botworker.platforms.platform import Connection, Part, PlatformError
from config.settings import home

log = structlog.get_logger()

SYNC_MS = 30_000
# Synapse allows a burst of ten events. Previews may use half of it.
PREVIEW_EVENTS, PREVIEW_SECONDS = 5, 25

_NOTHING: dict[str, list[str]] = {"types": []}
_FILTER: dict[str, Any] = {
    "presence": _NOTHING,
    "account_data": _NOTHING,
    "room": {
        "timeline": {"limit": PAGE},
        "ephemeral": _NOTHING,
        "state": {"lazy_load_members": True},
    },
}

logging.getLogger("nio").setLevel(logging.CRITICAL)  # Its warnings quote members' events.


class MatrixConnection(Connection):
    def __init__(self, account: Account, inbound: Inbound) -> None:
        super().__init__(account, inbound)
        options = nio.AsyncClientConfig(store=SqliteStore, max_timeouts=3)
        folder, server = home().folder("secrets") / "matrix", account.config.homeserver.rstrip("/")
        folder.mkdir(mode=0o700, exist_ok=True)
        self._client = nio.AsyncClient(server, store_path=str(folder), config=options)
        self._sent_at: deque[float] = deque(maxlen=PREVIEW_EVENTS)
        self._unjoined: set[str] = set()
        self._folder, self._rooms = folder, Rooms(self, self._client)

    async def listen(self, logged_in: Callable[[str], None]) -> None:
        client = self._client
        try:
            client.access_token = self.account.config.token
            me = checked(await client.whoami())
            client.restore_login(me.user_id, me.device_id or "botworker", client.access_token)
            position = await self.inbound.position(self.account, me.user_id) or {}
            self._rooms.load(position)
            timeline = Timeline(self, client, self._rooms)
            since = stored = position.get("since")
            is_first = True
            while True:
                await self._exchange_keys()
                wait = 0 if is_first else 2000 if timeline.locked or self._unjoined else SYNC_MS
                sync = checked(await client.sync(wait, _FILTER, since, full_state=is_first))
                if is_first:
                    await self._rooms.find_earlier_direct_chats(sync)
                    await self._sign_device()
                await self._rooms.notice_upgrades(sync)
                invitations = timeline.invitations_in(sync)
                if since:  # Without one, this is the history from before the first connection.
                    await timeline.read(sync, since)
                since = sync.next_batch
                self._unjoined |= {room for room, is_wanted in invitations.items() if is_wanted}
                # A restart must find a message that waits for its key, or an invitation, again.
                stored = stored if stored and (timeline.locked or self._unjoined) else since
                position = {"since": stored} | self._rooms.stored()
                await self.inbound.checkpoint(self.account, me.user_id, position)
                await self._answer(invitations)
                await self._rooms.join_successors()
                if is_first:
                    logged_in(me.user_id)
                is_first = False
        finally:
            await client.close()

    async def _sign_device(self) -> None:
        try:
            is_signed = await sign_own_device(self._client, self._folder)
        except PlatformError:  # The bot works without it, and its next connection tries again.
            is_signed = False
        if not is_signed:
            log.warning("device_not_cross_signed", bot=self.account.username)

    async def _exchange_keys(self) -> None:
        client = self._client
        await client.send_to_device_messages()
        if client.should_upload_keys:
            refused = isinstance(await client.keys_upload(), nio.ErrorResponse)
            advice = "its keys were refused, so encrypted rooms fail; log in again for a new token"
            self.problem = advice if refused else None
        if client.should_query_keys:
            await client.keys_query()
        if client.should_claim_keys:
            await client.keys_claim(client.get_users_for_key_claiming())

    async def _answer(self, invitations: dict[str, bool]) -> None:
        for room in (room for room, is_wanted in invitations.items() if not is_wanted):
            log.info("invitation_declined", bot=self.account.username, room=room)
            await self._client.room_leave(room)
        for room in list(self._unjoined):
            response = await self._client.join(room)
            if getattr(response.transport_response, "status", 500) < 500:
                self._unjoined.remove(room)

    async def send(self, part: Part) -> str:
        if part.channel_id.startswith("@"):
            part = replace(part, channel_id=await self._rooms.direct_chat_with(part.channel_id[1:]))
        asked_in = part.event.get("current_id", part.channel_id)
        if asked_in != self._rooms.moves.current(part.channel_id):
            part = replace(part, event={})  # A message cannot refer to one in another room.
        return await self._send(part.channel_id, messages.new_message(part), part.nonce)

    async def edit(self, part: Part, message_id: str) -> None:
        content = messages.edit_of(message_id, part.content)
        await self._send(part.channel_id, content, f"{part.nonce} {message_id} {part.content}")

    async def delete(self, part: Part, message_id: str) -> None:
        response = await self._client.room_redact(
            self._rooms.moves.current(part.channel_id), message_id, tx_id=_id(message_id)
        )
        checked(response, may_be_refused=True)

    async def has_member(self, place_id: str, user_id: str) -> bool | None:
        if (room := self._rooms.moves.current(place_id)) not in self._client.rooms:
            return None
        found = await request(self._client, "GET", "rooms", room, "state", "m.room.member", user_id)
        return bool(messages.field(found, "membership") == "join")

    @property
    def is_backed_up(self) -> bool:
        is_full = len(self._sent_at) == PREVIEW_EVENTS
        return is_full and self._sent_at[0] > time.monotonic() - PREVIEW_SECONDS

    async def typing(self, channel_id: str) -> None:
        await self._client.room_typing(self._rooms.moves.current(channel_id), timeout=10_000)

    async def _send(self, room: str, content: messages.Content, key: str) -> str:
        """The server drops a repeat of a transaction id, also after a restart of its own."""
        if (room := self._rooms.moves.current(room)) not in self._client.rooms:
            # The client learns of a room only from the sync that follows joining it.
            if room in checked(await self._client.joined_rooms()).rooms:
                raise PlatformError(f"the bot has only just joined the room {room}")
            raise PlatformError(f"the bot is not in the room {room}", is_permanent=True)
        self._sent_at.append(time.monotonic())
        response = await self._client.room_send(
            room, "m.room.message", content, _id(key), ignore_unverified_devices=True
        )
        return str(checked(response, may_be_refused=True).event_id)


def _id(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:32]
