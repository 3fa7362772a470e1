"""Handovers as they are stored, with what was said in each."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.core.errors import NotFound
from botworker.core.event import Person
from botworker.core.language import tr
from botworker.core.text import storable
from config.settings import public_url, settings

MAX_LINES = 200
CRISIS_REASON = "A message suggested a crisis. Its words are not shown."


class State(StrEnum):
    WAITING = "waiting"
    TAKEN = "taken"
    """A person has answered."""
    MISSED = "missed"
    """Nobody came in time. The bot is back, and a person can still answer."""
    RESTORED = "restored"
    """Like `MISSED`, but a person may have come after the backup that was restored."""
    CRISIS = "crisis"
    """The guardrails have called. The bot goes on answering, and no words are shared."""
    ENDED = "ended"


HOLDS_BOT = f"state IN ('{State.WAITING}', '{State.TAKEN}')"
IS_QUIET = f"({HOLDS_BOT} AND ends_at > now())"
"""SQL for a handover during which the bot does not answer the member."""

_RECORDS = f"""
    SELECT h.*, {IS_QUIET} AS is_open, place = person AS is_private,
        ends_at <= (SELECT restored_at FROM botworker.installation) AS has_ended_by_restore,
        (SELECT u.username FROM ai_bots b JOIN users u ON u.id = b.user_id WHERE b.id = bot_id) bot
    FROM botworker.handovers h
"""
_ADD_LINE = text(f"""
    UPDATE botworker.handovers SET transcript = CAST(:line AS jsonb) || CASE
        WHEN jsonb_array_length(transcript) < {MAX_LINES} THEN transcript ELSE transcript - -1 END
    WHERE id = :id
""")
_COUNT_OPEN = text(f"SELECT count(*) FROM botworker.handovers WHERE state <> '{State.ENDED}'")
_REWATCH = text(f"""
    UPDATE botworker.installation SET roster_version = roster_version + 1
    RETURNING pg_notify('{database.CHANNEL}', '')
""")


def find(db: Connection, where: str, then: str = "", **values: Any) -> list[Any]:
    """Both pieces are SQL. A `transcript` has the newest line first."""
    return list(db.execute(text(f"{_RECORDS} WHERE {where} {then}"), values))


def list_handovers(db: Connection, *, only_open: bool = False) -> list[Any]:
    """All that have not ended, and then the latest 100 that have."""
    found = find(db, f"state <> '{State.ENDED}'", "ORDER BY id DESC")
    if only_open:
        return found
    return found + find(db, f"state = '{State.ENDED}'", "ORDER BY ends_at DESC LIMIT 100")


def count_open(db: Connection) -> int:
    return int(db.scalar(_COUNT_OPEN))


def get_handover(db: Connection, id: int, *, lock: bool = False) -> Any:
    if found := find(db, "id = :id", "FOR NO KEY UPDATE" if lock else "", id=id):
        return found[0]
    raise NotFound(tr("There is no handover {id}.", id=id))


def set_state(db: Connection, handover: Any, state: State) -> None:
    """Each answer of a person keeps the bot quiet for the full time again."""
    update = "UPDATE botworker.handovers SET state = :state, ends_at = now() + :more WHERE id = :id"
    more = patience() if state is State.TAKEN else timedelta(0)
    db.execute(text(update), {"id": handover.id, "state": state, "more": more})
    if not (handover.is_open and state is State.TAKEN):
        rewatch(db, handover)


def rewatch(db: Connection, handover: Any) -> None:
    """The listener follows a room for as long as a handover is open in it."""
    if not handover.is_private:
        db.execute(_REWATCH)


def add_line(
    db: Connection,
    id: int,
    speaker: Person,
    words: str,
    *,
    is_staff: bool = False,
    files: Sequence[str] = (),
    turn_id: int | None = None,
) -> None:
    """`turn_id` is that of the message with these words, so that deleting it finds the line."""
    line: dict[str, Any] = {"speaker": speaker.name, "person": str(speaker), "is_admin": is_staff}
    line |= {"turn_id": turn_id or 0}
    said = {"text": storable(words), "files": list(files), "at": datetime.now(UTC).isoformat()}
    db.execute(_ADD_LINE, {"id": id, "line": json.dumps([line | said])})


def files_of(db: Connection, handover: Any) -> dict[str, Any]:
    """By id, those that came with one of its lines and are still kept."""
    ids = [id for line in handover.transcript for id in line.get("files", ())]
    query = text("""
        SELECT id, name, media_type FROM botworker.attachments
        WHERE id = ANY(:ids) AND content IS NOT NULL
    """)
    return {row.id: row for row in db.execute(query, {"ids": ids})}


def file_of(db: Connection, id: int, file_id: str) -> Any:
    """Its `name`, `media_type` and `content`. No other file of that member can be had this way."""
    if file_id not in files_of(db, get_handover(db, id)):
        raise NotFound("There is no such file, or it is no longer kept.")
    query = text("SELECT name, media_type, content FROM botworker.attachments WHERE id = :id")
    return db.execute(query, {"id": file_id}).one()


def page_of(handover: Any) -> str:
    return f"{public_url()}/admin/handovers/{handover.id}"


def patience() -> timedelta:
    return timedelta(seconds=settings().handover_seconds)
