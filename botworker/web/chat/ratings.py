"""Rating a bot's messages in the web chat."""

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker.core.errors import NotFound
from botworker.core.event import local_person
from botworker.core.language import tr
from botworker.insights.ratings import MAX_COMMENT_CHARS, Verdict, rate_message, rate_turn

_READABLE = text("""
    SELECT m.id, b.id AS bot_id, CAST(m.created_at AS timestamptz) AS posted_at,
        (SELECT max(id) FROM botworker.turns WHERE reply_id = m.id) AS turn_id
    FROM chat_messages m JOIN ai_bots b ON b.user_id = m.from_user_id
    WHERE m.id = :id AND (m.to_user_id = :user_id
        OR (SELECT is_active FROM chat_rooms WHERE id = m.room_id))
""")


class Rating(BaseModel):
    message_id: int = Field(ge=1, lt=2**31)
    rating: Verdict | None = Field(description="Null takes yours back.")
    comment: str = Field(
        "", max_length=MAX_COMMENT_CHARS, description="Admins see it, with the answer."
    )


def rate(db: Connection, user_id: int, given: Rating) -> None:
    """Call it in a transaction."""
    message = db.execute(_READABLE, {"id": given.message_id, "user_id": user_id}).first()
    if message is None:
        raise NotFound(tr("You can rate only a bot's message that you can read."))
    person = local_person(user_id)
    if message.turn_id:
        rate_turn(db, message.turn_id, person, given.rating, given.comment)
    else:
        posted = message.id, message.bot_id, message.posted_at
        rate_message(db, posted, person, given.rating, given.comment)


def given_by(
    db: Connection, user_id: int, message_ids: list[int]
) -> dict[int, tuple[Verdict, str]]:
    """Each with its comment."""
    query = text("""
        SELECT message_id, is_good, comment FROM botworker.ratings
        WHERE message_id = ANY(:ids) AND person = :person
    """)
    rows = db.execute(query, {"ids": message_ids, "person": f"local:{user_id}"})
    return {id: ("up" if is_good else "down", comment) for id, is_good, comment in rows}
