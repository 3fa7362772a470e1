"""Logins, browser sessions and API tokens."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal

from sqlalchemy import Connection, text

from botworker import database
from botworker.accounts.passwords import is_correct
from botworker.accounts.roles import role_sql
from botworker.core.errors import BotworkerError, Invalid, NotFound
from botworker.core.event import LOCAL, Person, Role
from botworker.core.language import tr

Kind = Literal["session", "token"]

TOKEN_PREFIX = "bw_"
SESSION_LIFE = timedelta(days=14)
THROTTLE_WINDOW = timedelta(minutes=5)
TRIES_PER_USERNAME = 5
TRIES_PER_ADDRESS = 30

_CAN_LOG_IN = (
    "u.is_active AND NOT u.is_system AND NOT EXISTS (SELECT FROM ai_bots WHERE user_id = u.id)"
)
# A new password ends the user's sessions and tokens, even when a board sets it.
_STAMP = "sha256(convert_to(u.password_hash, 'UTF8'))"

_VIEWER = text(f"""
    WITH found AS (
        SELECT u.id, u.username, {role_sql("u.id")} AS role, c.id AS credential_id, c.bot_ids
        FROM botworker.credentials c JOIN users u ON u.id = c.user_id
        WHERE c.digest = :digest AND c.kind = :kind AND c.password_stamp = {_STAMP}
            AND (c.expires_at IS NULL OR c.expires_at > now()) AND {_CAN_LOG_IN}
    ), seen AS (
        UPDATE botworker.credentials SET seen_at = now()
        WHERE id = (SELECT credential_id FROM found)
            AND (seen_at IS NULL OR seen_at < now() - interval '1 minute')
    )
    SELECT * FROM found
""")

_ISSUE = text(f"""
    INSERT INTO botworker.credentials
        (user_id, kind, name, digest, password_stamp, expires_at, bot_ids)
    SELECT u.id, :kind, :name, :digest, {_STAMP}, now() + CAST(:life AS interval),
        CAST(:bot_ids AS integer[])
    FROM users u WHERE u.id = :user_id
""")

# A try is counted before the password is checked, so a burst cannot outrun the count.
_TRY = text("""
    INSERT INTO botworker.login_attempts (address, username)
    SELECT :address, lower(:username) FROM botworker.login_attempts
    WHERE address = :address AND created_at > now() - :window
    HAVING count(*) < :per_address
        AND count(*) FILTER (WHERE username = lower(:username)) < :per_username
""")


class Throttled(BotworkerError):
    """Too many wrong passwords."""


@dataclass(frozen=True)
class Viewer:
    """Who is making a request."""

    id: int
    username: str
    role: Role
    credential_id: int
    bot_ids: list[int] | None = None
    """If set, the token may do nothing but talk to these bots through `/v1`."""

    @property
    def is_admin(self) -> bool:
        return self.role is Role.ADMIN

    @property
    def person(self) -> Person:
        return Person(LOCAL, str(self.id), self.username, self.role)


def log_in(username: str, password: str, address: str, browser: str = "") -> str | None:
    """A new session's secret, or None."""
    if (user_id := check_password(username, password, address)) is None:
        return None
    with database.transaction() as db:
        return open_session(db, user_id, browser)


def check_password(username: str, password: str, address: str) -> int | None:
    """The user's id, or None. It counts as a try. No connection is held while bcrypt runs."""
    who = {"username": username.strip()[:100], "address": address}
    limits = {"per_address": TRIES_PER_ADDRESS, "per_username": TRIES_PER_USERNAME}
    with database.transaction() as db:
        db.execute(text("SELECT pg_advisory_xact_lock(hashtext('botworker.login'))"))
        if not db.execute(_TRY, who | limits | {"window": THROTTLE_WINDOW}).rowcount:
            raise Throttled(tr("Too many wrong passwords. Try again in five minutes."))
        account = "SELECT id, password_hash FROM users u WHERE lower(username) = lower(:username)"
        user = db.execute(text(f"{account} AND {_CAN_LOG_IN}"), who).first()
    if not is_correct(password, user.password_hash if user else None) or user is None:
        return None
    with database.transaction() as db:
        forgive = "DELETE FROM botworker.login_attempts WHERE address = :address"
        db.execute(text(f"{forgive} AND username = lower(:username)"), who)
    return int(user.id)


def open_session(db: Connection, user_id: int, browser: str) -> str:
    return _issue(db, user_id, "session", browser[:300], SESSION_LIFE)


def logins_of(db: Connection, user_id: int) -> list[Any]:
    """The user's sessions and tokens that still work."""
    query = text(f"""
        SELECT c.id, kind, c.name, c.created_at, seen_at
        FROM botworker.credentials c JOIN users u ON u.id = c.user_id
        WHERE u.id = :id AND c.password_stamp = {_STAMP}
            AND (expires_at IS NULL OR expires_at > now()) ORDER BY c.id DESC
    """)
    return list(db.execute(query, {"id": user_id}))


def end_login(db: Connection, user_id: int, credential_id: int) -> None:
    delete = text("DELETE FROM botworker.credentials WHERE id = :id AND user_id = :user_id")
    db.execute(delete, {"id": credential_id, "user_id": user_id})


def viewer_for(db: Connection, kind: Kind, secret: str) -> Viewer | None:
    row = db.execute(_VIEWER, {"kind": kind, "digest": _digest(secret)}).first()
    if row is None:
        return None
    return Viewer(row.id, row.username, Role(row.role), row.credential_id, row.bot_ids)


def create_token(
    db: Connection,
    user_id: int,
    name: str,
    bot_ids: list[int] | None = None,
    secret: str | None = None,
) -> str:
    """It acts as that user, or with `bot_ids` only talks to those. It cannot be shown again."""
    if not 1 <= len(name.strip()) <= 100:
        raise Invalid({"name": "must have 1 to 100 characters"})
    return _issue(db, user_id, "token", name.strip(), None, bot_ids or None, secret)


def list_tokens(db: Connection) -> list[dict[str, Any]]:
    query = text(f"""
        SELECT c.id, c.name, u.username, c.created_at, c.seen_at,
            c.bot_ids IS NOT NULL AS is_limited,
            ARRAY(SELECT o.username FROM ai_bots b JOIN users o ON o.id = b.user_id
                  WHERE b.id = ANY(c.bot_ids) ORDER BY 1) AS bots
        FROM botworker.credentials c JOIN users u ON u.id = c.user_id
        WHERE c.kind = 'token' AND c.password_stamp = {_STAMP} ORDER BY c.id
    """)
    return [dict(row) for row in db.execute(query).mappings()]


def revoke(db: Connection, credential_id: int) -> None:
    query = text("DELETE FROM botworker.credentials WHERE id = :id")
    if not db.execute(query, {"id": credential_id}).rowcount:
        raise NotFound(f"There is no token {credential_id}.")


def _issue(
    db: Connection,
    user_id: int,
    kind: Kind,
    name: str,
    life: timedelta | None,
    bot_ids: list[int] | None = None,
    secret: str | None = None,
) -> str:
    secret = secret or TOKEN_PREFIX + secrets.token_urlsafe(32)
    values = {"user_id": user_id, "kind": kind, "name": name, "life": life, "bot_ids": bot_ids}
    db.execute(_ISSUE, values | {"digest": _digest(secret)})
    return secret


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()
