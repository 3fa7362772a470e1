"""Links that let someone in: invitations, and links to set a new password."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker.accounts import people
from botworker.core.errors import NotFound
from botworker.core.language import N_, tr
from config.settings import public_url

RESET_LIFE = timedelta(days=1)
NO_LONGER_WORKS = N_(
    "This link has expired, is used up, or was revoked. Ask an admin for a new one."
)

_ADD = text("""
    INSERT INTO botworker.links (digest, user_id, note, uses_left, expires_at)
    VALUES (:digest, :user_id, :note, :uses, now() + :life)
""")
_WORKS = "uses_left > 0 AND expires_at > now()"
_FACTS = "user_id, (SELECT username FROM users WHERE id = user_id)"
_FIND = text(f"SELECT {_FACTS} FROM botworker.links WHERE digest = :digest AND {_WORKS}")
_USE = text(f"""
    UPDATE botworker.links SET uses_left = uses_left - 1 WHERE digest = :digest AND {_WORKS}
    RETURNING {_FACTS}
""")


class NewInvitation(BaseModel, extra="forbid"):
    note: str = Field("", max_length=100, description="Whom it is for. Only admins see this.")
    uses: int = Field(1, ge=1, le=10_000)
    days: int = Field(7, ge=1, le=365)


class Invitation(BaseModel):
    id: int
    note: str
    uses_left: int
    expires_at: datetime


def new_secret() -> str:
    return secrets.token_urlsafe(24)


def address_of(secret: str) -> str:
    return f"{public_url()}/join/{secret}"


def invite(db: Connection, new: NewInvitation, secret: str) -> None:
    people.require_standalone(db)
    link = {"digest": _digest(secret), "user_id": None, "life": timedelta(days=new.days)}
    db.execute(_ADD, vars(new) | link)


def offer_reset(db: Connection, username: str, secret: str) -> None:
    """It replaces an earlier one. The old password works until it is used."""
    people.require_standalone(db)
    link = {"digest": _digest(secret), "user_id": people.id_of(db, username)}
    db.execute(text("DELETE FROM botworker.links WHERE user_id = :user_id"), link)
    db.execute(_ADD, link | {"note": "", "uses": 1, "life": RESET_LIFE})


def list_invitations(db: Connection) -> list[Invitation]:
    query = text(f"SELECT * FROM botworker.links WHERE user_id IS NULL AND {_WORKS} ORDER BY id")
    return [Invitation.model_validate(dict(row)) for row in db.execute(query).mappings()]


def revoke_invitation(db: Connection, id: int) -> None:
    db.execute(text("DELETE FROM botworker.links WHERE id = :id AND user_id IS NULL"), {"id": id})


def look_at(db: Connection, secret: str) -> Any:
    """Its `username` is None for an invitation."""
    if link := db.execute(_FIND, {"digest": _digest(secret)}).first():
        return link
    raise NotFound(tr(NO_LONGER_WORKS))


def use(db: Connection, secret: str, username: str, password: str) -> int:
    """Returns the user's id. Call it in a transaction, so that a refusal costs no use."""
    if (link := db.execute(_USE, {"digest": _digest(secret)}).first()) is None:
        raise NotFound(tr(NO_LONGER_WORKS))
    if link.user_id is None:
        return people.create_person(db, username, password)
    people.set_password(db, link.username, password)
    return int(link.user_id)


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode()).digest()
