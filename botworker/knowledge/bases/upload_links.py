"""Addresses for uploads, which are published nowhere else.

Only a bot's citation makes one, so whoever has it could talk to that bot or was given it by
someone who could. It is signed, and nothing is stored.
"""

import base64
import hmac
import re
import time
import zlib
from dataclasses import dataclass, replace
from urllib.parse import quote

from sqlalchemy import Connection, text

from botworker import database
from botworker.core.errors import NotFound
from botworker.knowledge.chunks import UPLOADED, Chunk
from config.settings import public_url

DAYS_WITHOUT_LOGIN = 30

_SECRET = text("SELECT mask_key FROM botworker.installation")
_IS_STANDALONE = text("SELECT owns_chat_tables FROM botworker.installation")
_KEY = re.compile(r"([0-9]{1,9})-([0-9]{1,9})-([0-9]{1,6})-([a-z2-7]{24})")
_DAY_SECONDS = 86_400


@dataclass(frozen=True)
class Readers:
    """Who is to open a link."""

    bot_id: int
    are_local: bool
    """They read it in the local chat."""


ADMINS = Readers(0, are_local=True)


@dataclass(frozen=True)
class Grant:
    source_id: int
    bot_id: int
    last_day: int
    """Counted from 1970. With 0 the link never expires, and needs a login."""

    @property
    def has_expired(self) -> bool:
        return 0 < self.last_day < time.time() // _DAY_SECONDS


def with_address(chunk: Chunk, readers: Readers) -> Chunk:
    """A passage of an upload gets a link to its page or section. Any other stays as it is."""
    if not chunk.link.startswith(UPLOADED):
        return chunk
    source_id, _, fragment = chunk.link.removeprefix(UPLOADED).partition("#")
    with database.connect() as db:
        # The members of a board read its chat there, and need never have logged in here.
        have_logins = readers == ADMINS or (readers.are_local and db.scalar(_IS_STANDALONE))
        last_day = 0 if have_logins else int(time.time()) // _DAY_SECONDS + DAYS_WITHOUT_LOGIN
        grant = Grant(int(source_id), readers.bot_id, last_day)
        key = f"{grant.source_id}-{grant.bot_id}-{last_day}-{_signature(db, grant, chunk.source)}"
    place = f"#{fragment}" if is_pdf(chunk.source) else f"?at={section_id(chunk.heading)}#cited"
    return replace(chunk, link=f"{public_url()}/documents/{key}/{quote(chunk.source)}{place}")


def grant_in(db: Connection, key: str, name: str) -> Grant:
    if parts := _KEY.fullmatch(key):
        grant = Grant(int(parts[1]), int(parts[2]), int(parts[3]))
        if hmac.compare_digest(parts[4], _signature(db, grant, name)):
            return grant
    raise NotFound("There is no such document.")


def section_id(heading: str) -> str:
    return f"{zlib.crc32(heading.encode()):x}"


def is_pdf(name: str) -> bool:
    return name.lower().endswith(".pdf")


def _signature(db: Connection, grant: Grant, name: str) -> str:
    signed = f"upload {grant.source_id} {grant.bot_id} {grant.last_day} {name}"
    digest = hmac.digest(str(db.scalar(_SECRET)).encode(), signed.encode(), "sha256")
    return base64.b32encode(digest[:15]).decode().lower()  # No chat takes any of it for markup.
