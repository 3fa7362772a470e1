"""Finding users and rooms by name, and naming them by id."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from botworker import database
from botworker.core.errors import BotworkerError, Invalid, NotFound

# Not a hash of anything, so no password matches it, here or in PHP.
LOCKED_PASSWORD = "!locked"

USERNAME = "[A-Za-z0-9_]{1,50}"


def is_standalone(db: Connection) -> bool:
    """False if the chat tables are a board's."""
    return bool(db.scalar(text("SELECT owns_chat_tables FROM botworker.installation")))


def user_named(db: Connection, username: str) -> Any:
    """The row's `id` and `is_system`, or None."""
    query = text("SELECT id, is_system FROM users WHERE lower(username) = lower(:username)")
    return db.execute(query, {"username": username}).first()


def system_user(db: Connection, username: str) -> int:
    """The account for a bot: an existing system user of that name, or a new one."""
    user_id, is_system = _find_or_create(db, username, is_system=True)
    if not is_system:
        raise Invalid({"username": f"{username!r} is a person's account; choose another name"})
    return user_id


def person(db: Connection, username: str) -> int:
    """The account to chat as. It is created if need be, except on a board."""
    if not is_standalone(db) and not user_named(db, username):
        raise NotFound(f"The board has no user named {username!r}. Name one with --user.")
    user_id, is_system = _find_or_create(db, username, is_system=False)
    if is_system:
        raise BotworkerError(f"{username!r} is a system user. Name a person with --user.")
    return user_id


def room_named(db: Connection, name: str) -> int:
    query = text("SELECT id FROM chat_rooms WHERE lower(name) = lower(:name) ORDER BY id")
    room_id: int | None = db.scalar(query, {"name": name})
    if room_id is None:
        raise NotFound(f"There is no room named {name!r}.")
    return room_id


def room_exists(db: Connection, room_id: int) -> bool:
    return bool(db.scalar(text("SELECT true FROM chat_rooms WHERE id = :id"), {"id": room_id}))


def user_exists(db: Connection, user_id: int) -> bool:
    return bool(db.scalar(text("SELECT true FROM users WHERE id = :id"), {"id": user_id}))


def rooms_banning(db: Connection, user_id: int) -> Sequence[int]:
    query = text("""
        SELECT room_id FROM chat_room_bans
        WHERE user_id = :id AND (expires_at IS NULL OR expires_at > now())
    """)
    return db.scalars(query, {"id": user_id}).all()


def name_users(db: Connection, ids: Sequence[int]) -> str:
    return _names(db, "SELECT id, username FROM users WHERE id = ANY(:ids)", ids)


def name_rooms(db: Connection, ids: Sequence[int]) -> str:
    return _names(db, "SELECT id, name FROM chat_rooms WHERE id = ANY(:ids)", ids)


def _names(db: Connection, query: str, ids: Sequence[int]) -> str:
    names = {row[0]: row[1] for row in db.execute(text(query), {"ids": list(ids)})}
    return ", ".join(f"{names.get(id, 'one that does not exist')} (id {id})" for id in ids)


def _find_or_create(db: Connection, username: str, *, is_system: bool) -> tuple[int, bool]:
    if not 1 <= len(username) <= 50:
        raise Invalid({"username": "must be 1 to 50 characters long"})
    values = {"username": username, "password": LOCKED_PASSWORD, "is_system": is_system}
    if not user_named(db, username):
        try:
            db.execute(
                text("""
                    INSERT INTO users (username, password_hash, is_system)
                    VALUES (:username, :password, :is_system) ON CONFLICT DO NOTHING
                """),
                values,
            )
        except DBAPIError as error:
            if database.is_unavailable(error):
                raise
            # A board has rules of its own, such as that no username equals a real name.
            raise Invalid({"username": database.cause_of(error)}) from None
    user = user_named(db, username)
    return user.id, user.is_system
