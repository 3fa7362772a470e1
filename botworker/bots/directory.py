"""The names of the users and rooms that a bot's config refers to by id."""

from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection, text


@dataclass(frozen=True)
class Directory:
    users: dict[int, str]
    rooms: dict[int, str]
    people: list[str]
    """The users that are worth suggesting."""

    @classmethod
    def load(cls, db: Connection) -> Self:
        users = db.execute(text("SELECT id, username, is_system FROM users ORDER BY 2")).all()
        rooms = db.execute(text("SELECT id, name FROM chat_rooms ORDER BY 2"))
        return cls(
            {user.id: user.username for user in users},
            {room.id: room.name for room in rooms},
            [user.username for user in users if not user.is_system],
        )

    def user_named(self, name: str) -> int | None:
        wanted = name.removeprefix("@").lower()
        return next((id for id, known in self.users.items() if known.lower() == wanted), None)

    def room_named(self, name: str) -> int | None:
        """A board's rooms may differ by case alone, so the exact spelling goes first."""
        alike = [id for id, known in self.rooms.items() if known.lower() == name.lower()]
        return min(alike, key=lambda id: self.rooms[id] != name, default=None)
