"""What we remember of a bot's rooms: which are direct chats, and which were upgraded."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import nio

from botworker.platforms.matrix.messages import field
from botworker.platforms.matrix.responses import checked, request
from botworker.platforms.moves import Moves
from botworker.platforms.platform import Connection, PlatformError


class Rooms:
    def __init__(self, owner: Connection, client: nio.AsyncClient) -> None:
        self._client = client
        self.direct: set[str] = set()
        self.moves = Moves(owner)
        self.successors: dict[str, str] = {}
        """The rooms that an upgrade points to and that we are not in yet, each with the old one."""
        self._via: dict[str, str] = {}
        """For those that we have yet to try to join, a server that is in them."""
        self._creators: dict[str, set[str]] = {}
        self._opened: dict[str, str] = {}
        """By person, the direct chats that we have made and that no sync has brought yet."""

    async def direct_chat_with(self, user_id: str) -> str:
        rooms = self._client.rooms
        self._opened = {user: id for user, id in self._opened.items() if id not in rooms}
        for id in sorted(self.direct & rooms.keys()):
            if user_id in rooms[id].users and rooms[id].member_count <= 2:
                return str(id)
        if user_id not in self._opened:
            made = await self._client.room_create(is_direct=True, invite=[user_id])
            self._opened[user_id] = checked(made, may_be_refused=True).room_id
            self.direct.add(self._opened[user_id])
        return self._opened[user_id]

    async def is_moderator(self, room: nio.MatrixRoom, user_id: str) -> bool:
        """Whether they may kick. From version 12 on, a room's creators may, and are not listed."""
        if room.power_levels.get_user_level(user_id) >= max(room.power_levels.defaults.kick, 1):
            return True
        if room.room_id not in self._creators:
            path = "rooms", room.room_id, "state", "m.room.create"
            made = await request(self._client, "GET", *path, format="event")
            version = str(field(made, "content", "room_version"))
            others = field(made, "content", "additional_creators") or ()
            is_recent = version.isdecimal() and int(version) >= 12
            self._creators[room.room_id] = {made["sender"], *others} if is_recent else set()
        return user_id in self._creators[room.room_id]

    def load(self, position: Mapping[str, Any]) -> None:
        self.direct = set(position.get("direct", ()))
        self.moves.stored = position.get("moves", {})
        self.successors, self._via = position.get("successors", {}), position.get("via", {})

    def stored(self) -> dict[str, Any]:
        upgrades = {"moves": self.moves.stored, "successors": self.successors, "via": self._via}
        return {"direct": sorted(self.direct)} | upgrades

    async def find_earlier_direct_chats(self, sync: nio.SyncResponse) -> None:
        """Another program may have joined them, and may or may not have listed them."""
        client = self._client
        listed = await request(client, "GET", "user", client.user_id, "account_data", "m.direct")
        for rooms in listed.values() if isinstance(listed, dict) else ():
            self.direct |= sync.rooms.join.keys() & map(
                str, rooms if isinstance(rooms, list) else ()
            )
        for room_id, room in sync.rooms.join.items():
            for event in (*room.state, *room.timeline.events):
                is_ours = (
                    isinstance(event, nio.RoomMemberEvent) and event.state_key == client.user_id
                )
                if is_ours and field(event.prev_content, "is_direct") is True:
                    self.direct.add(room_id)

    async def notice_upgrades(self, sync: nio.SyncResponse) -> None:
        for room_id, room in sync.rooms.join.items():
            for event in (*room.state, *room.timeline.events):
                is_upgrade = isinstance(event, nio.RoomUpgradeEvent) and event.replacement_room
                # After an old upgrade into a room that we are in, the ids stay as they are.
                if is_upgrade and (
                    event in room.timeline.events
                    or event.replacement_room not in self._client.rooms
                ):
                    self.successors[event.replacement_room] = room_id
                    self._via[event.replacement_room] = event.sender.partition(":")[2]
        for new in self.successors.keys() & self._client.rooms.keys():
            # Any room can point at another. Only a true successor points back.
            made = await request(self._client, "GET", "rooms", new, "state", "m.room.create")
            old = self.successors.pop(new)
            self._via.pop(new, None)
            if field(made, "predecessor", "room_id") == old:
                self.moves.add(old, new)
                self.direct |= {new} if old in self.direct else set()

    async def join_successors(self) -> None:
        """A private room refuses this, and the bot then waits for an invitation."""
        for room, server in list(self._via.items()):
            with suppress(PlatformError):  # The next sync tries again.
                await request(
                    self._client, "POST", "join", room, body={}, via=server, server_name=server
                )
                del self._via[room]
