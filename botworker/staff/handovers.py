"""Handovers: a bot calls for a person, and keeps quiet while they take over."""

import json
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities.posts import Origin, origin_columns, post_back, require_way_back
from botworker.bots.store import get_bot
from botworker.core.bot import bot_in
from botworker.core.errors import BotworkerError, Invalid, NotFound
from botworker.core.text import storable
from botworker.core.turn import Ending, Outcome, Turn, Undeliverable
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


def call(db: Connection, turn: Turn, reason: str) -> None:
    """A turn calls only once, however often it runs."""
    values = {"turn_id": turn.id, "reason": storable(reason), "patience": _patience()}
    line = {"line": _line(turn.incoming.username, turn.text)}
    db.execute(_CALL, values | line | origin_columns(turn))


def while_handed_over(turn: Turn) -> Ending | None:
    """The end of a turn whose member is waiting for a person, or talking to one."""
    if turn.is_unasked or turn.is_dry_run or not turn.settings.tools:
        return None
    if not any(grant.covers("handover") for grant in turn.settings.grants):
        return None
    here = {"person": turn.sender, "bot_id": turn.bot.id, "place": turn.audience}
    with database.connect() as db:
        if (found := _OPEN_HERE.first(db, here | {"turn_id": turn.id})) is None:
            return None
    line = {"id": found.id, "line": _line(turn.incoming.username, turn.text)}

    def keep_for_the_admin(db: Connection) -> None:
        db.execute(_ADD_LINE, line)

    reason = f"the conversation is with a person (handover {found.id})"
    return Ending(Outcome.SILENT, reason).writing(keep_for_the_admin)


def list_handovers(db: Connection, *, only_open: bool = False, limit: int = 100) -> list[Any]:
    where = "WHERE ends_at > now()" if only_open else ""
    return list(db.execute(text(f"{_RECORDS} {where} ORDER BY ends_at DESC LIMIT {limit:d}")))


def count_open(db: Connection) -> int:
    return int(db.scalar(text("SELECT count(*) FROM botworker.handovers WHERE ends_at > now()")))


def get_handover(db: Connection, id: int) -> Any:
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
    row = get_handover(db, id)
    origin = Origin(row.bot_id, row.activity, row.event)
    if row.bot is None:
        raise BotworkerError("The bot has been deleted, so nothing was sent.")
    try:
        require_way_back(db, bot_in(get_bot(db, row.bot))[0], origin)
    except Undeliverable as refusal:
        raise BotworkerError(f"Nothing was sent, because {refusal}.") from None
    if not db.execute(_END_IN, {"id": id, "patience": _patience()}).rowcount:
        raise BotworkerError("This conversation is back with the bot, so nothing was sent.")
    signed = f"From {admin}, a person on the team:\n\n{words}"
    why = f"{admin} answered in handover {id}"
    if post_back(db, origin, signed, key=f"handover:{id}:{key}", why=why):
        db.execute(_ADD_LINE, {"id": id, "line": _line(admin, words, is_admin=True)})


def hand_back(db: Connection, id: int) -> None:
    get_handover(db, id)
    db.execute(_END_IN, {"id": id, "patience": timedelta(0)})


def _patience() -> timedelta:
    return timedelta(seconds=settings().handover_seconds)


def _line(speaker: str | None, words: str, *, is_admin: bool = False) -> str:
    return json.dumps([{"speaker": speaker, "text": storable(words), "is_admin": is_admin}])
