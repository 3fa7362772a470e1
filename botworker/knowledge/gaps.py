"""The questions that a bot could not answer from its documents, or whose answer was rated down."""

import json
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, text

from botworker.core.registry import chats_by_type
from botworker.core.text import storable
from botworker.core.turn import Turn
from botworker.knowledge.conversation import is_small_talk

if TYPE_CHECKING:
    from botworker.activities.chat import ChatActivity
    from botworker.activities.posts import Origin

MAX_QUESTION_CHARS = 500

_ASKS_FOR_A_PERSON = re.compile(
    r"\b(talk|speak|chat|connect me|put me through|transfer me) (to|with) (an? |the |some )?"
    r"(real |actual |live )?(person|human|someone|somebody|mod|moderator|admin|agent|staff)\b"
    r"(?! (about|who|on|regarding)\b)"
    r"|\b(want|need|get me|like) an? (real |actual |live )?(person|human|mod|moderator)\W*"
    r"(please\W*)?$|\bmit einem Menschen\b|\bhablar con una persona\b|\bparler à un humain\b",
    re.IGNORECASE,
)
_RECORD = text("""
    INSERT INTO botworker.knowledge_gaps
        (base, person, question, turn_id, bot_id, activity, event, is_private)
    VALUES (:base, :person, :question, :turn_id, :bot_id, :activity, CAST(:event AS jsonb),
        :is_private)
    ON CONFLICT (turn_id, base) DO NOTHING
""")
# What someone in distress wrote stays off the list here too, since its turn has no result.
_RATED = text("""
    SELECT t.*, coalesce(
        (SELECT min(base) FROM botworker.knowledge_citations WHERE turn_id = t.id),
        (SELECT settings ->> 'knowledge' FROM botworker.bot_settings WHERE bot_id = t.bot_id)
    ) AS base
    FROM botworker.turns t
    WHERE t.id = :turn_id AND outcome = 'replied' AND result IN ('answered', 'unanswered')
""")
_RECORD_RATED = text("""
    INSERT INTO botworker.knowledge_gaps
        (base, person, question, turn_id, bot_id, is_private, is_rated_down)
    VALUES (:base, :sender, :question, :id, :bot_id, :is_private, true)
    ON CONFLICT (turn_id, base) DO NOTHING
""")
_WITHDRAW = text("""
    DELETE FROM botworker.knowledge_gaps
    WHERE turn_id = :turn_id AND is_rated_down AND closed_as IS NULL
""")


def is_for_the_docs(message: str) -> bool:
    """False for what no document could answer: small talk, and asking for a person."""
    return not (is_small_talk(message) or _ASKS_FOR_A_PERSON.search(message))


def record_gap(
    db: Connection, turn: Turn, origin: "Origin | None", *, base: str, question: str
) -> None:
    """Once for each turn and base. With an `origin`, the asker can be told of a later answer."""
    # What someone in distress wrote does not belong in a list of topics for the docs.
    if turn.in_crisis or turn.needs_care or not is_for_the_docs(question):
        return
    asker = origin.event if origin else None
    values = {
        "base": base,
        "person": str(asker.person) if asker else turn.sender,
        "question": storable(question.strip())[:MAX_QUESTION_CHARS],
        "turn_id": turn.id,
        "bot_id": turn.bot.id,
        "activity": origin and origin.activity,
        "event": origin and json.dumps(origin.payload),
        "is_private": not _is_open(db, turn.bot.id, turn.activity, turn.event),
    }
    db.execute(_RECORD, values)


def note_rating(db: Connection, turn_id: int, question: str | None, *, is_rated_down: bool) -> None:
    """Call it when the ratings of a turn's answer change, with whether any is a rating down."""
    if not is_rated_down:
        db.execute(_WITHDRAW, {"turn_id": turn_id})
        return
    turn = db.execute(_RATED, {"turn_id": turn_id}).first()
    if not (turn and turn.base and turn.sender and question):
        return
    if _chat_of(turn.activity, turn.event) and is_for_the_docs(question):
        is_private = not _is_open(db, turn.bot_id, turn.activity, turn.event)
        asked = {"question": question[:MAX_QUESTION_CHARS], "is_private": is_private}
        db.execute(_RECORD_RATED, turn._asdict() | asked)


def _chat_of(activity: str, event: Mapping[str, Any]) -> "ChatActivity | None":
    return chats_by_type().get(activity) or chats_by_type().get(event.get("via", ""))


def _is_open(db: Connection, bot_id: int, activity: str, event: Mapping[str, Any]) -> bool:
    """A moderator's account says nothing of which closed channels they are in."""
    chat = _chat_of(activity, event)
    return bool(chat and chat.is_open_to_all(db, bot_id, chat.event_of(event)))
