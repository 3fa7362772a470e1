"""The built-in tool `handover`: a bot calls for a person, and keeps quiet while they take over.

The stored call is an escalation, since `botworker.handovers` is about the order of turns.
"""

import json
import math
from datetime import timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker import database
from botworker.activities.activity import Activity
from botworker.core.errors import BotworkerError, Invalid, NotFound
from botworker.core.text import storable
from botworker.core.turn import Ending, Outcome, Turn
from botworker.engine.relay import origin_of, relay
from botworker.tools.tool import Tool, ToolContext
from config.settings import settings

MAX_LINES = 200

_CALL = text("""
    INSERT INTO botworker.handovers
        (turn_id, bot_id, person, place, activity, event, username, reason, transcript, ends_at)
    VALUES (:turn_id, :bot_id, :person, :place, :activity, CAST(:event AS jsonb), :username,
        :reason, CAST(:line AS jsonb), now() + :patience)
    ON CONFLICT (turn_id) DO NOTHING
""")
_OPEN_HERE = database.Statement("""
    SELECT id FROM botworker.handovers
    WHERE person = :person AND bot_id = :bot_id AND place = :place AND ends_at > now()
        AND turn_id <> :turn_id
""")
_ADD_LINE = text(f"""
    UPDATE botworker.handovers SET transcript = CAST(:line AS jsonb) || CASE
        WHEN jsonb_array_length(transcript) < {MAX_LINES} THEN transcript ELSE transcript - -1 END
    WHERE id = :id
""")
_END_IN = text("""
    UPDATE botworker.handovers SET ends_at = now() + :patience WHERE id = :id AND ends_at > now()
""")
_RECORDS = """
    SELECT e.*, ends_at > now() AS is_open,
        (SELECT u.username FROM ai_bots b JOIN users u ON u.id = b.user_id WHERE b.id = bot_id) bot
    FROM botworker.handovers e
"""


class Handover(Tool):
    description = (
        "Call a person from the site's team into this conversation, when the user asks for one "
        "or you cannot help. After your next reply you stay silent until they hand it back."
    )
    repeatable = True

    class Arguments(BaseModel):
        reason: str = Field(max_length=1000, description="What the user needs, in a sentence.")

    def is_offered(self, context: ToolContext) -> bool:
        return origin_of(context) is not None

    def run(self, arguments: Arguments, context: ToolContext) -> str:
        if context.is_trial or context.turn is None:
            return "This is a trial, so nobody was called."
        values = {"turn_id": context.turn.id, "reason": storable(arguments.reason)}
        values |= {"line": _line(context.username, context.turn.text), "patience": _patience()}
        with database.connect() as db:
            db.execute(_CALL, values | (origin_of(context) or {}))
        minutes = math.ceil(settings().handover_seconds / 60)
        return (
            "The team has been called. Tell the user so, that you cannot say when someone will "
            f"answer, and that you will stay quiet here for up to {minutes} minutes."
        )


def while_handed_over(turn: Turn, activity: Activity) -> Ending | None:
    """The end of a turn whose member is waiting for a person, or talking to one."""
    if turn.is_scheduled or turn.is_dry_run or not turn.settings.tools:
        return None
    if not any(grant.covers("handover") for grant in turn.settings.grants):
        return None
    here = {"person": turn.sender, "bot_id": turn.bot.id, "place": activity.audience_of(turn)}
    with database.connect() as db:
        if (found := _OPEN_HERE.first(db, here | {"turn_id": turn.id})) is None:
            return None
    line = {"id": found.id, "line": _line(turn.incoming.username, turn.text)}

    def keep_for_the_admin(db: Connection) -> None:
        db.execute(_ADD_LINE, line)

    reason = f"the conversation is with a person (handover {found.id})"
    return Ending(Outcome.SILENT, reason).writing(keep_for_the_admin)


def list_escalations(db: Connection, *, only_open: bool = False, limit: int = 100) -> list[Any]:
    where = "WHERE ends_at > now()" if only_open else ""
    return list(db.execute(text(f"{_RECORDS} {where} ORDER BY ends_at DESC LIMIT {limit:d}")))


def get_escalation(db: Connection, id: int) -> Any:
    """Its `transcript` has the newest line first."""
    if row := db.execute(text(f"{_RECORDS} WHERE id = :id"), {"id": id}).first():
        return row
    raise NotFound(f"There is no handover {id}.")


def answer(db: Connection, id: int, admin: str, words: str, key: str) -> None:
    """Post an admin's words where the member wrote. The same `key` posts them only once."""
    if not words.strip():
        raise Invalid({"text": "Write an answer first."})
    if len(words) > (most := settings().max_message_chars):
        raise Invalid({"text": f"Keep the answer within {most:,} characters."})
    row = get_escalation(db, id)
    if not db.execute(_END_IN, {"id": id, "patience": _patience()}).rowcount:
        raise BotworkerError("This conversation is back with the bot, so nothing was sent.")
    signed = f"From {admin}, a person on the team:\n\n{words}"
    if relay(db, row, f"handover:{id}:{key}", f"{admin} answered in handover {id}", signed):
        db.execute(_ADD_LINE, {"id": id, "line": _line(admin, words, is_admin=True)})


def hand_back(db: Connection, id: int) -> None:
    get_escalation(db, id)
    db.execute(_END_IN, {"id": id, "patience": timedelta(0)})


def _patience() -> timedelta:
    return timedelta(seconds=settings().handover_seconds)


def _line(speaker: str | None, words: str, *, is_admin: bool = False) -> str:
    return json.dumps([{"speaker": speaker, "text": storable(words), "is_admin": is_admin}])
