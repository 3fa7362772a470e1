"""Rooms, and who is banned from them. On a board they are the board's, and we change none."""

from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, text

from botworker.accounts.names import user_named
from botworker.accounts.people import require_standalone
from botworker.core.errors import Invalid, NotFound

# Rooms are looked up without regard to case, so two may not differ by case alone.
_CREATE = text("""
    INSERT INTO chat_rooms (name, description)
    SELECT CAST(:name AS text), nullif(:description, '')
    WHERE NOT EXISTS (SELECT FROM chat_rooms WHERE lower(name) = lower(:name))
    ON CONFLICT DO NOTHING
""")

_CHANGE = text("""
    UPDATE chat_rooms SET name = CAST(:name AS text), description = nullif(:description, '')
    WHERE id = :id
        AND NOT EXISTS (SELECT FROM chat_rooms WHERE lower(name) = lower(:name) AND id <> :id)
""")

_BANS = text("""
    SELECT b.id, r.name AS room, u.username, b.reason, b.expires_at
    FROM chat_room_bans b JOIN chat_rooms r ON r.id = b.room_id JOIN users u ON u.id = b.user_id
    WHERE b.expires_at IS NULL OR b.expires_at > now() ORDER BY lower(r.name), lower(u.username)
""")

_BAN = text("""
    INSERT INTO chat_room_bans (room_id, user_id, banned_by, reason, expires_at)
    SELECT r.id, :user_id, :by, nullif(:reason, ''), now() + CAST(:length AS interval)
    FROM chat_rooms r WHERE r.id = :room_id
    ON CONFLICT (room_id, user_id) DO UPDATE SET banned_by = excluded.banned_by,
        reason = excluded.reason, expires_at = excluded.expires_at, created_at = now()
""")


def list_rooms(db: Connection) -> list[dict[str, Any]]:
    query = text("SELECT id, name, description, is_active FROM chat_rooms ORDER BY lower(name)")
    return [dict(row) for row in db.execute(query).mappings()]


def create_room(db: Connection, name: str, description: str) -> None:
    require_standalone(db)
    if not db.execute(_CREATE, _checked(name, description)).rowcount:
        raise Invalid({"name": f"{name.strip()!r} is taken"})


def change_room(db: Connection, room_id: int, name: str, description: str) -> None:
    """Bots, bans and messages name a room by its id, so they stay with it."""
    require_standalone(db)
    if not db.scalar(text("SELECT true FROM chat_rooms WHERE id = :id"), {"id": room_id}):
        raise NotFound(f"There is no room {room_id}.")
    if not db.execute(_CHANGE, {"id": room_id, **_checked(name, description)}).rowcount:
        raise Invalid({"name": f"{name.strip()!r} is taken"})


def _checked(name: str, description: str) -> dict[str, str]:
    name, description = name.strip(), description.strip()
    if not 1 <= len(name) <= 64:
        raise Invalid({"name": "must have 1 to 64 characters"})
    if len(description) > 255:
        raise Invalid({"description": "must have at most 255 characters"})
    return {"name": name, "description": description}


def set_open(db: Connection, room_id: int, is_open: bool) -> None:
    require_standalone(db)
    update = text("UPDATE chat_rooms SET is_active = :is_open WHERE id = :id")
    if not db.execute(update, {"id": room_id, "is_open": is_open}).rowcount:
        raise NotFound(f"There is no room {room_id}.")


def list_bans(db: Connection) -> list[dict[str, Any]]:
    return [dict(row) for row in db.execute(_BANS).mappings()]


def ban(
    db: Connection, room_id: int, username: str, *, by: int, reason: str, length: timedelta | None
) -> None:
    """Bans a person or a bot. It replaces an earlier ban from that room."""
    require_standalone(db)
    user = user_named(db, username.strip())
    if user is None:
        raise Invalid({"username": f"there is nobody named {username!r}"})
    values = {"room_id": room_id, "user_id": user.id, "by": by, "length": length}
    if not db.execute(_BAN, values | {"reason": reason.strip()}).rowcount:
        raise NotFound(f"There is no room {room_id}.")


def lift_ban(db: Connection, ban_id: int) -> None:
    require_standalone(db)
    if not db.execute(text("DELETE FROM chat_room_bans WHERE id = :id"), {"id": ban_id}).rowcount:
        raise NotFound(f"There is no ban {ban_id}.")
