"""What members think of a bot's answers, on any platform. Each has one rating for each answer."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker.core.event import Person
from botworker.core.text import storable
from botworker.insights.words import Words, words_of
from botworker.knowledge.gaps import note_rating

Verdict = Literal["up", "down"]

MAX_COMMENT_CHARS = 1000

# The lock makes two raters take turns at the gap, and makes a rating wait for an erasure.
_TURN = text("SELECT * FROM botworker.turns WHERE id = :turn_id FOR NO KEY UPDATE")
_DROP = text("""
    DELETE FROM botworker.ratings
    WHERE person = :person AND (turn_id = :turn_id OR message_id = :message_id)
""")
# The version is the one that was current when the answer was posted.
_ADD = text("""
    INSERT INTO botworker.ratings (message_id, turn_id, person, name, bot_id, version, is_good,
        comment, asked_by, question, answer)
    VALUES (:message_id, :turn_id, :person, :name, :bot_id,
        (SELECT max(number) FROM botworker.bot_versions
         WHERE bot_id = :bot_id AND created_at <= :posted_at),
        :is_good, :comment, :asked_by, :question, :answer)
    ON CONFLICT DO NOTHING
""")
_IS_RATED_DOWN = text("SELECT bool_or(NOT is_good) FROM botworker.ratings WHERE turn_id = :turn_id")
_POOR = text("""
    SELECT r.id, r.version, r.comment, r.created_at, r.question,
        split_part(person, ':', 1) AS platform,
        (SELECT id FROM botworker.turns WHERE id = r.turn_id) AS turn_id,
        coalesce(name, (SELECT username FROM users
            WHERE id = CAST(substring(person FROM '^local:([0-9]{1,9})$') AS integer))) AS member,
        left(coalesce(answer, (SELECT body FROM chat_messages WHERE id = message_id)), 1000)
            AS answer
    FROM botworker.ratings r WHERE bot_id = :id AND NOT is_good ORDER BY r.created_at DESC LIMIT 50
""")


class PoorAnswer(BaseModel):
    id: int
    turn_id: int | None
    version: int | None
    member: str | None = Field(description="Who rated it.")
    platform: str
    question: str | None = Field(description="Null if it answered none, or that is no longer kept.")
    answer: str | None
    comment: str
    created_at: datetime


def rate_turn(
    db: Connection, turn_id: int, person: Person, verdict: Verdict | None, comment: str = ""
) -> None:
    """Call it in a transaction. It replaces the person's earlier rating, and None takes it back."""
    if (turn := db.execute(_TURN, {"turn_id": turn_id}).first()) is None:
        return
    # An outside platform's words are soon gone from everywhere else.
    words = words_of(db, turn_id) if verdict == "down" else Words()
    answer = {"turn_id": turn_id, "message_id": turn.reply_id, "bot_id": turn.bot_id}
    answer["posted_at"] = turn.finished_at or turn.created_at
    answer["asked_by"] = None if words == Words() else turn.sender
    _replace(db, answer | vars(words), person, verdict, comment)
    is_rated_down = bool(db.scalar(_IS_RATED_DOWN, answer))
    note_rating(db, turn_id, words.question, is_rated_down=is_rated_down)


def rate_message(
    db: Connection,
    message: tuple[int, int, datetime],
    person: Person,
    verdict: Verdict | None,
    comment: str,
) -> None:
    """For a message of the web chat that has outlived its turn: its id, its bot's, and its time."""
    answer = dict(zip(("message_id", "bot_id", "posted_at"), message, strict=True))
    unknown = dict.fromkeys(("turn_id", "asked_by", "question", "answer"))
    _replace(db, answer | unknown, person, verdict, comment)


def rates_by_bot(db: Connection) -> dict[int, tuple[int, int]]:
    """How many answers were rated up, and how many down."""
    query = text("""
        SELECT bot_id, count(*) FILTER (WHERE is_good), count(*) FILTER (WHERE NOT is_good)
        FROM botworker.ratings GROUP BY 1
    """)
    return {bot_id: (good, poor) for bot_id, good, poor in db.execute(query)}


def poorly_rated(db: Connection, bot_id: int) -> list[PoorAnswer]:
    return [PoorAnswer(**row) for row in db.execute(_POOR, {"id": bot_id}).mappings()]


def _replace(
    db: Connection, answer: dict[str, object], person: Person, verdict: Verdict | None, comment: str
) -> None:
    given = {"person": str(person), "name": person.name, "is_good": verdict == "up"}
    values = answer | given | {"comment": storable(comment)[:MAX_COMMENT_CHARS]}
    db.execute(_DROP, values)
    if verdict:
        db.execute(_ADD, values)
