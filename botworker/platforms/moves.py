"""Channels that got a new id, such as a Telegram supergroup or an upgraded Matrix room.

Events go on naming such a channel by its first id, so that threads, reminders, schedules and
allow lists all follow it. Only the connection needs the present one.
"""

from collections.abc import Mapping

from botworker.platforms.platform import Connection


class Moves:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.stored: dict[str, str] = {}
        """Each new id by the one before it. The connection keeps this with its position."""

    def add(self, old: str, new: str) -> None:
        if old not in self.stored and new not in (self.first(old), *self.stored.values()):
            self.stored[old] = new
            self._connection.inbound.note_parents(self._connection.account, {new: self.first(old)})

    def first(self, id: str) -> str:
        return _followed({new: old for old, new in self.stored.items()}, id)

    def current(self, id: str) -> str:
        return _followed(self.stored, id)


def _followed(steps: Mapping[str, str], id: str) -> str:
    for _ in steps:
        id = steps.get(id, id)
    return id
