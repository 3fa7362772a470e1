"""What members think of a bot's answers."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker.core.errors import NotFound

Verdict = Literal["up", "down"]

# The version is the one that was current when the answer was posted.
_RATE = text("""
    INSERT INTO botworker.ratings (message_id, person, bot_id, version, turn_id, is_good, comment)
    SELECT m.id, :person, b.id,
        (SELECT max(number) FROM botworker.bot_versions
         WHERE bot_id = b.id AND created_at <= CAST(m.created_at AS timestamptz)),
        (SELECT max(id) FROM botworker.turns WHERE reply_id = m.id), :is_good, :comment
    FROM chat_messages m JOIN ai_bots b ON b.user_id = m.from_user_id
    WHERE m.id = :message_id AND (m.to_user_id = :user_id
        OR (SELECT is_active FROM chat_rooms WHERE id = m.room_id))
    ON CONFLICT (message_id, person)
    DO UPDATE SET is_good = excluded.is_good, comment = excluded.comment, created_at = now()
""")
_POOR = text("""
    SELECT r.version, r.comment, r.created_at,
        (SELECT id FROM botworker.turns WHERE id = r.turn_id) AS turn_id,
        (SELECT username FROM users WHERE id = CAST(substr(person, 7) AS integer)) AS member,
        (SELECT left(body, 1000) FROM chat_messages WHERE id = message_id) AS answer
    FROM botworker.ratings r WHERE bot_id = :id AND NOT is_good ORDER BY r.created_at DESC LIMIT 50
""")


class Rating(BaseModel):
    message_id: int = Field(ge=1, lt=2**31)
    rating: Verdict | None = Field(description="Null takes yours back.")
    comment: str = Field("", max_length=1000, description="Admins see it, with the answer.")


class PoorAnswer(BaseModel):
    turn_id: int | None
    version: int | None
    member: str | None
    answer: str | None
    comment: str
    created_at: datetime


def rate(db: Connection, user_id: int, given: Rating) -> None:
    values = vars(given) | {"user_id": user_id, "person": f"local:{user_id}"}
    if given.rating is None:
        mine = "DELETE FROM botworker.ratings WHERE message_id = :message_id AND person = :person"
        db.execute(text(mine), values)
    elif not db.execute(_RATE, values | {"is_good": given.rating == "up"}).rowcount:
        raise NotFound("You can rate only a bot's message that you can read.")


def given_by(db: Connection, user_id: int, message_ids: list[int]) -> dict[int, Verdict]:
    query = text("""
        SELECT message_id, is_good FROM botworker.ratings
        WHERE message_id = ANY(:ids) AND person = :person
    """)
    rows = db.execute(query, {"ids": message_ids, "person": f"local:{user_id}"})
    return {id: "up" if is_good else "down" for id, is_good in rows}


def rates_by_bot(db: Connection) -> dict[int, tuple[int, int]]:
    """How many answers were rated up, and how many down."""
    query = text("""
        SELECT bot_id, count(*) FILTER (WHERE is_good), count(*) FILTER (WHERE NOT is_good)
        FROM botworker.ratings GROUP BY 1
    """)
    return {bot_id: (good, poor) for bot_id, good, poor in db.execute(query)}


def poorly_rated(db: Connection, bot_id: int) -> list[PoorAnswer]:
    return [PoorAnswer(**row) for row in db.execute(_POOR, {"id": bot_id}).mappings()]
