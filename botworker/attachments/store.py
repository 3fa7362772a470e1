"""Attachments in Postgres, where every worker can read them."""

import secrets
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker.attachments.intake import MAX_FILES, TOO_MANY, Prepared, Unusable, safe_name
from botworker.core.errors import Invalid
from botworker.core.language import N_, retold, tr

MAX_FILES_A_DAY = 200
MAX_BYTES_A_DAY = 200_000_000
NOT_WAITING = N_("A file was sent before, or is no longer kept. Remove it, and attach it again.")

OF_MESSAGE = "FROM botworker.attachments WHERE message_id = m.id ORDER BY position"
"""For a query that has the chat message as `m`."""
DESCRIPTION = """json_build_object(
    'id', id, 'name', name, 'media_type', media_type, 'size', size, 'is_kept', content IS NOT NULL
)"""

_ADD = text("""
    INSERT INTO botworker.attachments
        (id, person, event_key, name, media_type, size, content, text, pictures, left_out, problem)
    VALUES (:id, :person, :event_key, :name, :media_type, :size, :content, :text, :pictures,
        :left_out, :problem)
    ON CONFLICT DO NOTHING
""")
_IS_AT_LIMIT = text(f"""
    SELECT count(*) >= {MAX_FILES_A_DAY} OR sum(size) >= {MAX_BYTES_A_DAY}
    FROM botworker.attachments WHERE person = :person AND created_at > now() - interval '1 day'
""")
_SEND = text("""
    UPDATE botworker.attachments SET message_id = :message_id
    WHERE id = ANY(:ids) AND person = :person AND message_id IS NULL AND event_key IS NULL
""")
_FOR_PROMPT = text("""
    SELECT id, name, media_type, text, left_out, problem, content IS NOT NULL AS is_kept,
        CASE WHEN pictures IS NOT NULL THEN pictures
            WHEN text IS NULL AND content IS NOT NULL THEN ARRAY[content]
            ELSE '{}' END AS pictures
    FROM botworker.attachments WHERE id = ANY(:ids)
""")
_READABLE = text("""
    SELECT a.name, a.media_type, a.content FROM botworker.attachments a
    LEFT JOIN chat_messages m ON m.id = a.message_id
    WHERE a.id = :id AND a.content IS NOT NULL AND CASE
        WHEN a.message_id IS NULL THEN a.person = 'local:' || :reader
        WHEN m.room_id IS NULL THEN :reader IN (m.from_user_id, m.to_user_id)
        ELSE (SELECT is_active FROM chat_rooms WHERE id = m.room_id) END
""")


class StoredFile(BaseModel):
    id: str
    name: str
    media_type: str
    size: int = Field(description="In bytes, as it is stored. An image has been shrunk.")
    is_kept: bool = Field(True, description="False once it is past its retention.")


def check_allowance(db: Connection, person: str) -> None:
    if db.scalar(_IS_AT_LIMIT, {"person": person}):
        raise Unusable(
            N_("you can send {most} files or {size} MB a day").format(
                most=MAX_FILES_A_DAY, size=MAX_BYTES_A_DAY // 10**6
            )
        )


def add(
    db: Connection,
    person: str,
    name: str,
    file: Prepared | Unusable,
    *,
    id: str | None = None,
    event_key: str | None = None,
) -> StoredFile:
    """A file from another platform is recorded even if it is unusable, to tell its sender why."""
    values: dict[str, Any] = dict.fromkeys(("content", "text", "pictures", "left_out", "problem"))
    values["media_type"] = ""
    values |= vars(file) if isinstance(file, Prepared) else {"problem": str(file)}
    values |= {"id": id or secrets.token_hex(16), "name": safe_name(name)}
    values["size"] = len(values["content"] or b"")
    db.execute(_ADD, values | {"person": person, "event_key": event_key})
    return StoredFile.model_validate(values)


def send_with(db: Connection, message_id: int, person: str, ids: Sequence[str]) -> None:
    """Call it in the transaction that posts the message."""
    if len(ids) > MAX_FILES:
        raise Invalid({"attachments": retold(TOO_MANY)})
    values = {"message_id": message_id, "person": person, "ids": list(ids)}
    if ids and db.execute(_SEND, values).rowcount != len(set(ids)):
        raise Invalid({"attachments": tr(NOT_WAITING)})


def for_prompt(db: Connection, ids: Sequence[str]) -> dict[str, Any]:
    return {row.id: row for row in db.execute(_FOR_PROMPT, {"ids": list(ids)})}


def known(db: Connection, ids: Sequence[str]) -> set[str]:
    query = text("SELECT id FROM botworker.attachments WHERE id = ANY(:ids)")
    return set(db.scalars(query, {"ids": list(ids)}))


def readable_by(db: Connection, id: str, reader: int) -> Any:
    """The file's `name`, `media_type` and `content`, if the user may read its message."""
    return db.execute(_READABLE, {"id": id, "reader": reader}).first()
