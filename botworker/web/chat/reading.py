"""What a member has not read yet."""

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

_MARK = "SELECT message_id FROM botworker.read_marks WHERE (user_id, room_id, partner_id) ="
# A room counts only once the member has opened it, or everything in it would be new.
_UNREAD = text(f"""
    SELECT r.room_id, NULL AS to_user_id, (SELECT count(*) FROM (
        SELECT FROM chat_messages
        WHERE room_id = r.room_id AND id > r.message_id AND from_user_id <> :id LIMIT 100
    ) new) AS count
    FROM botworker.read_marks r JOIN chat_rooms room ON room.id = r.room_id AND room.is_active
    WHERE r.user_id = :id
    UNION ALL
    SELECT NULL, from_user_id, count(*) FROM (
        SELECT id, from_user_id FROM chat_messages WHERE to_user_id = :id AND from_user_id <> :id
        ORDER BY id DESC LIMIT 2000
    ) m WHERE id > coalesce(({_MARK} (:id, 0, m.from_user_id)), ({_MARK} (0, 0, 0)))
    GROUP BY from_user_id
""")
_READ = text("""
    INSERT INTO botworker.read_marks AS old
    VALUES (:id, coalesce(:room_id, 0), coalesce(:to_user_id, 0), :message_id)
    ON CONFLICT (user_id, room_id, partner_id)
    DO UPDATE SET message_id = greatest(old.message_id, excluded.message_id)
""")


class Unread(BaseModel):
    room_id: int | None
    to_user_id: int | None
    count: int = Field(description="A room's is counted up to 100.")


class ReadMark(BaseModel):
    room_id: int | None = Field(None, ge=1, lt=2**31)
    to_user_id: int | None = Field(None, ge=1, lt=2**31)
    message_id: int = Field(ge=0, lt=2**31)


def unread(db: Connection, user_id: int) -> list[Unread]:
    return [
        Unread(**row) for row in db.execute(_UNREAD, {"id": user_id}).mappings() if row["count"]
    ]


def mark_read(db: Connection, user_id: int, mark: ReadMark) -> None:
    db.execute(_READ, vars(mark) | {"id": user_id})
