"""Who has been erased, known by a digest alone, so that their words are not stored again."""

from datetime import datetime

from sqlalchemy import Connection, text

from botworker import database

_RECORD = text("""
    INSERT INTO botworker.erasures (digest) VALUES (botworker.digest_of(:person))
    ON CONFLICT (digest) DO UPDATE SET erased_at = excluded.erased_at
""")
_ERASED_SINCE = database.Statement("""
    SELECT true FROM botworker.erasures
    WHERE digest = botworker.digest_of(:person) AND erased_at >= :moment
""")


def record_erasure(db: Connection, person: str) -> None:
    db.execute(_RECORD, {"person": person})


def was_erased_since(db: Connection, person: str, moment: datetime) -> bool:
    """Whether what the person wrote at that moment is covered by an erasure."""
    return bool(_ERASED_SINCE.first(db, {"person": person, "moment": moment}))
