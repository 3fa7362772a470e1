"""Creating and changing people's accounts. On a board they are the board's, and we change none."""

import re
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.accounts.passwords import hashed, new_password
from botworker.errors import BotworkerError, Invalid, NotFound
from botworker.transports.accounts import LOCKED_PASSWORD
from config.settings import SettingsError, settings

_FIRST_START = text("""
    UPDATE botworker.installation SET admin_created = true
    WHERE owns_chat_tables AND NOT admin_created RETURNING true
""")
# `botworker chat` may have made an `admin` already. Nobody can log in as that one.
_CREATE_ADMIN = text("""
    INSERT INTO users (username, password_hash, is_admin) VALUES ('admin', :hash, true)
    ON CONFLICT (lower(username)) DO UPDATE SET password_hash = :hash, is_admin = true
    WHERE users.password_hash = :locked AND NOT users.is_system
""")


def is_standalone(db: Connection) -> bool:
    return bool(db.scalar(text("SELECT owns_chat_tables FROM botworker.installation")))


def require_standalone(db: Connection) -> None:
    if not is_standalone(db):
        raise BotworkerError("Users and rooms belong to the BinktermPHP board. Change them there.")


def ensure_admin() -> str | None:
    """Create `admin` at the first start. Returns the password if it is a random one."""
    chosen = settings().admin_password
    password = chosen.get_secret_value() if chosen else new_password()
    with database.transaction() as db:
        if not db.scalar(_FIRST_START):
            return None
        try:
            values = {"hash": hashed(password), "locked": LOCKED_PASSWORD}
        except Invalid as error:
            problem = error.problems["password"]
            raise SettingsError(f"Bad setting. BOTWORKER_ADMIN_PASSWORD: {problem}") from None
        created = db.execute(_CREATE_ADMIN, values).rowcount
    return password if created and not chosen else None


def get_person(db: Connection, username: str) -> dict[str, Any]:
    query = text(
        "SELECT id, username FROM users WHERE lower(username) = lower(:n) AND NOT is_system"
    )
    if row := db.execute(query, {"n": username}).mappings().first():
        return dict(row)
    raise NotFound(f"There is no person named {username!r}.")


def create_person(db: Connection, username: str, password: str, *, is_admin: bool) -> int:
    require_standalone(db)
    if not re.fullmatch(r"[A-Za-z0-9_]{1,50}", username):
        raise Invalid({"username": "use 1 to 50 letters, digits or _"})
    insert = text("""
        INSERT INTO users (username, password_hash, is_admin) VALUES (:name, :hash, :is_admin)
        ON CONFLICT DO NOTHING RETURNING id
    """)
    user_id = db.scalar(insert, {"name": username, "hash": hashed(password), "is_admin": is_admin})
    if user_id is None:
        raise Invalid({"username": f"{username!r} is taken"})
    return int(user_id)


def set_password(db: Connection, username: str, password: str) -> None:
    _change(db, username, "password_hash", hashed(password))


def set_enabled(db: Connection, username: str, enabled: bool) -> None:
    _change(db, username, "is_active", enabled)


def _change(db: Connection, username: str, column: str, value: object) -> None:
    require_standalone(db)
    update = text(f"UPDATE users SET {column} = :value WHERE id = :id")
    db.execute(update, get_person(db, username) | {"value": value})
