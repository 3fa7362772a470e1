"""The questions that a bot has taken up: which messages each is made of, and its draft."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection, text

from botworker.core.event import ChatEvent
from botworker.core.text import storable
from botworker.core.turn import LeaseLost, Turn

REVIEW_SECONDS = 24 * 3600


class State(StrEnum):
    TAKEN = "taken"
    IN_REVIEW = "in_review"
    APPROVED = "approved"
    DROPPED = "dropped"


@dataclass(frozen=True)
class Question:
    id: int
    turn_id: int
    bot_id: int
    bot: str | None
    place: str
    message_ids: list[str]
    state: str
    asker: str | None
    link: str | None
    question: str | None
    """This and the fields after it are set only for a review."""
    answer: str | None
    drafted_at: datetime | None
    decider: str | None
    is_pending: bool
    """A moderator can decide on it."""
    outcome: str | None
    """That of its turn, once that has ended."""
    reason: str | None


_PENDING = f"""q.state = 'in_review' AND t.state <> 'done'
    AND drafted_at > now() - interval '{REVIEW_SECONDS} seconds'"""
_WITH_TURNS = "botworker.open_questions q JOIN botworker.turns t ON t.id = q.turn_id"
_QUESTIONS = f"""
    SELECT q.id, turn_id, q.bot_id,
        (SELECT username FROM ai_bots b JOIN users u ON u.id = b.user_id WHERE b.id = q.bot_id),
        place, message_ids, q.state, asker, link, question, answer, drafted_at, decider,
        {_PENDING}, outcome, reason
    FROM {_WITH_TURNS}
"""
# With the turn's row locked, an erasure either finds what is written here, or has ended the turn.
_IS_OURS = text("SELECT true FROM botworker.turns WHERE id = :id AND token = :token FOR SHARE")
_TAKE = text("""
    INSERT INTO botworker.open_questions (turn_id, bot_id, person, place, message_ids, asker, link)
    VALUES (:turn_id, :bot_id, :person, :place, :message_ids, :asker, :link)
""")
_DRAFT = text("""
    UPDATE botworker.open_questions
    SET state = 'in_review', question = :question, answer = :answer, drafted_at = now()
    WHERE turn_id = :turn_id
""")
_HOLDING = "person = :person AND place = :place AND :message_id = ANY(message_ids)"
_TAKEN_BY = text(f"""
    SELECT turn_id FROM botworker.open_questions
    WHERE {_HOLDING} AND bot_id = :bot_id AND turn_id <> :turn_id
""")
_ANSWERED = text(f"""
    SELECT true FROM {_WITH_TURNS} WHERE {_HOLDING} AND q.bot_id <> :bot_id AND outcome = 'replied'
""")
_EARLIER = text("""
    SELECT true FROM botworker.turns t
    WHERE conversation = :conversation AND bot_id = :bot_id AND id < :id
        AND (state = 'waiting' OR state = 'paused')
        AND NOT EXISTS (SELECT FROM botworker.open_questions WHERE turn_id = t.id) LIMIT 1
""")
_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('botworker.questions'), hashtext(:person))")


def take(db: Connection, turn: Turn, asked: ChatEvent, lines: Sequence[ChatEvent]) -> None:
    """From now on, the turns of the question's other lines leave it to this one."""
    _require_ours(db, turn)
    more = {"message_ids": [one.message_id for one in lines], "asker": asked.person.name}
    db.execute(_TAKE, _key(turn, asked) | more | {"link": asked.link})


def keep_draft(db: Connection, turn: Turn, question: str, answer: str) -> None:
    _require_ours(db, turn)
    words = {"question": storable(question), "answer": storable(answer)}
    db.execute(_DRAFT, words | {"turn_id": turn.id})


def taken_by(db: Connection, turn: Turn, message: ChatEvent) -> int | None:
    """Another turn of the bot's whose question includes the message."""
    found: int | None = db.scalar(_TAKEN_BY, _key(turn, message))
    return found


def has_earlier_line(db: Connection, turn: Turn) -> bool:
    """Whether the turn of an earlier message of the asker's may yet take this one."""
    values = {"conversation": turn.conversation, "bot_id": turn.bot.id, "id": turn.id}
    return bool(db.scalar(_EARLIER, values))


def was_answered_by_another_bot(db: Connection, turn: Turn, message: ChatEvent) -> bool:
    return bool(db.scalar(_ANSWERED, _key(turn, message)))


def hold_back_other_bots(db: Connection, turn: Turn) -> None:
    """Until the transaction ends, none of them posts an answer to this asker."""
    db.execute(_LOCK, {"person": turn.sender})


def of_turn(db: Connection, turn_id: int) -> Question | None:
    return next(iter(_select(db, "turn_id = :id", id=turn_id)), None)


def draft(db: Connection, id: int) -> Question | None:
    return next(iter(_select(db, "q.id = :id AND drafted_at IS NOT NULL", id=id)), None)


def drafts(db: Connection) -> list[Question]:
    """The oldest hundred that wait, and then the latest twenty that do not."""
    closed = f"drafted_at IS NOT NULL AND NOT ({_PENDING}) ORDER BY drafted_at DESC LIMIT 20"
    return _select(db, f"{_PENDING} ORDER BY q.id LIMIT 100") + _select(db, closed)


def count_pending(db: Connection) -> int:
    return int(db.scalar(text(f"SELECT count(*) FROM {_WITH_TURNS} WHERE {_PENDING}")))


def _select(db: Connection, condition: str, **values: int) -> list[Question]:
    return [Question(*row) for row in db.execute(text(f"{_QUESTIONS} WHERE {condition}"), values)]


def _key(turn: Turn, message: ChatEvent) -> dict[str, object]:
    where = {"person": str(message.person), "place": str(message.place)}
    return {"turn_id": turn.id, "bot_id": turn.bot.id, "message_id": message.message_id, **where}


def _require_ours(db: Connection, turn: Turn) -> None:
    if not db.scalar(_IS_OURS, {"id": turn.id, "token": turn.token}):
        raise LeaseLost
