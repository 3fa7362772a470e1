"""The questions that a bot could not answer from its documents, or whose answer was rated down."""

import json
import re
from datetime import datetime
from typing import TYPE_CHECKING

from pydantic import BaseModel
from sqlalchemy import Connection, text

from botworker.core.text import storable
from botworker.core.turn import Turn
from botworker.knowledge.conversation import is_small_talk

if TYPE_CHECKING:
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
# Questions that differ only in letter case, spacing or punctuation count as one.
_LIST = text(r"""
    SELECT min(question) AS question, count(*) AS times, max(created_at) AS last_asked_at
    FROM botworker.knowledge_gaps WHERE base = :base
    GROUP BY lower(regexp_replace(question, '[[:punct:][:space:]]+', '', 'g'))
    ORDER BY 2 DESC, 3 DESC LIMIT :limit
""")


class Gap(BaseModel):
    question: str
    times: int
    last_asked_at: datetime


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
        "is_private": turn.is_private or turn.place is None,
    }
    db.execute(_RECORD, values)


def list_gaps(db: Connection, base: str, limit: int = 100) -> list[Gap]:
    """The most frequent first."""
    return [Gap(**row) for row in db.execute(_LIST, {"base": base, "limit": limit}).mappings()]
