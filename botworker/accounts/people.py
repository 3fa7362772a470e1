"""Creating and changing people's accounts. On a board they are the board's, and we change none."""

import re
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.accounts.names import LOCKED_PASSWORD, USERNAME, is_standalone, user_named
from botworker.accounts.passwords import hashed, new_password
from botworker.accounts.roles import GIVEN_ROLE, set_role
from botworker.core.errors import BotworkerError, Invalid, NotFound
from botworker.core.event import Role
from botworker.core.language import tr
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
_PEOPLE = text(f"""
    SELECT id, username, coalesce(is_admin, false) AS is_admin, is_active,
        password_hash <> :locked AS has_password, {GIVEN_ROLE} AS role
    FROM users holder
    WHERE NOT is_system AND strpos(lower(username), lower(:containing)) > 0
        AND lower(username) > lower(:after)
    ORDER BY lower(username) LIMIT :limit
""")
# A member's username outranks a bot's display name, so the listener must hear of the member.
_RETHINK_MENTIONS = text("""
    UPDATE botworker.installation SET roster_version = roster_version + 1
    WHERE EXISTS (SELECT FROM ai_bots WHERE lower(name) = lower(:name))
""")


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


def list_people(db: Connection, containing: str, after: str, limit: int) -> list[dict[str, Any]]:
    values = {"containing": containing, "after": after, "limit": limit, "locked": LOCKED_PASSWORD}
    return [dict(row) for row in db.execute(_PEOPLE, values).mappings()]


def id_of(db: Connection, username: str) -> int:
    user = user_named(db, username)
    if user is None or user.is_system:
        raise NotFound(f"There is no person named {username!r}.")
    return int(user.id)


def create_person(db: Connection, username: str, password: str, role: Role = Role.MEMBER) -> int:
    require_standalone(db)
    if not re.fullmatch(USERNAME, username):
        raise Invalid({"username": tr("use up to 50 of the letters a to z, digits and _")})
    insert = text("""
        INSERT INTO users (username, password_hash) VALUES (:name, :hash)
        ON CONFLICT DO NOTHING RETURNING id
    """)
    user_id = db.scalar(insert, {"name": username, "hash": hashed(password)})
    if user_id is None:
        raise Invalid({"username": tr("{name} is taken", name=repr(username))})
    set_role(db, user_id, role)
    db.execute(_RETHINK_MENTIONS, {"name": username})
    return int(user_id)


def set_password(db: Connection, username: str, password: str) -> None:
    """Also lifts a lockout after wrong passwords, and ends a link for a reset."""
    _change(db, username, "password_hash", hashed(password))
    who = {"name": username, "id": id_of(db, username)}
    db.execute(text("DELETE FROM botworker.login_attempts WHERE username = lower(:name)"), who)
    db.execute(text("DELETE FROM botworker.links WHERE user_id = :id"), who)


def set_enabled(db: Connection, username: str, enabled: bool) -> None:
    _change(db, username, "is_active", enabled)


def _change(db: Connection, username: str, column: str, value: object) -> None:
    require_standalone(db)
    update = text(f"UPDATE users SET {column} = :value WHERE id = :id")
    db.execute(update, {"id": id_of(db, username), "value": value})
