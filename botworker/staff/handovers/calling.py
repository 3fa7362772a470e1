"""The bot's side of a handover: calling for a person, and keeping quiet afterwards."""

import json
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities.posts import Origin, origin_columns, origin_of
from botworker.core.registry import chats_by_type
from botworker.core.text import storable
from botworker.core.turn import Ending, Outcome, Turn
from botworker.staff.handovers import notices, records
from botworker.staff.handovers.records import CRISIS_REASON, IS_QUIET, State
from botworker.tools.tool import ToolError

WITH_A_PERSON = "the conversation is with a person"
GUESTS = "widget_chat"
# Anyone on the internet can be any number of guests.
MAX_GUESTS_AN_HOUR = 10

_OPEN = text("""
    INSERT INTO botworker.handovers (turn_id, bot_id, person, place, activity, event, username,
        reason, transcript, state, ends_at)
    VALUES (:turn_id, :bot_id, :person, :place, :activity, CAST(:event AS jsonb), :username,
        :reason, '[]', :state, now() + :patience)
    ON CONFLICT (turn_id) DO NOTHING RETURNING id
""")
_QUIET_HERE = database.Statement(f"""
    SELECT id, created_at > (SELECT created_at FROM botworker.turns WHERE id = :turn_id) AS is_later
    FROM botworker.handovers
    WHERE person = :person AND bot_id = :bot_id AND place = :place AND {IS_QUIET}
        AND turn_id < :turn_id
    ORDER BY id DESC LIMIT 1
""")
_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('botworker.handovers'), :bot_id)")
_LAST_HOUR = "bot_id = :bot_id AND turn_id <> :turn_id AND created_at > now() - interval '1 hour'"


def way_back(turn: Turn) -> Origin | None:
    """A guest cannot be reached later, but their widget keeps looking for a person's answer."""
    return Origin(turn.bot.id, GUESTS, turn.event) if turn.activity == GUESTS else origin_of(turn)


def call(db: Connection, turn: Turn, reason: str) -> None:
    """Call it in a transaction. A turn calls only once, however often it runs."""
    if _are_guests_too_many(db, turn):
        raise ToolError("Nobody was called: the team has too many requests. Try again in an hour.")
    if turn.person is None or not (handover := _open(db, turn, reason, State.WAITING)):
        return
    files = turn.incoming.attachments
    records.add_line(db, handover.id, turn.person, turn.text, files=files, turn_id=turn.id)
    notices.tell_what_is_shared(db, handover, "call", is_call=True)
    if handover.is_private:  # The member wrote that before they knew who would read it.
        notices.tell_moderators(db, handover, "call", notices.CALLED_IN_PRIVATE)
    else:
        notices.tell_moderators(db, handover, "call", notices.CALLED_IN_ROOM, reason)
    records.rewatch(db, handover)


def report_crisis(db: Connection, turn: Turn) -> None:
    """Once an hour for a member, and only where they can be told of it."""
    ours: dict[str, Any] = {"bot_id": turn.bot.id, "turn_id": turn.id, "person": turn.sender}
    same = f"{_LAST_HOUR} AND person = :person AND reason = :reason"
    if not way_back(turn) or records.find(db, same, reason=CRISIS_REASON, **ours):
        return
    if not _are_guests_too_many(db, turn) and (
        handover := _open(db, turn, CRISIS_REASON, State.CRISIS)
    ):
        notices.tell_moderators(db, handover, "call", notices.CRISIS_TO_STAFF)
        notices.tell_member(db, handover, "crisis", notices.CRISIS_TO_MEMBER)


def while_handed_over(turn: Turn) -> Ending | None:
    """The end of a turn whose member is waiting for a person, or talking to one."""
    may_be = turn.settings.notify_staff_of_crisis or any(
        grant.covers("handover") for grant in turn.settings.grants
    )
    if turn.is_unasked or turn.is_dry_run or not may_be or (member := turn.person) is None:
        return None
    if turn.journal:  # It has waited for a yes, so its message is from before a person took over.
        return None
    here = {"person": turn.sender, "bot_id": turn.bot.id, "place": turn.audience}
    with database.connect() as db:
        if (found := _QUIET_HERE.first(db, here | {"turn_id": turn.id})) is None:
            return None
    if (files := turn.incoming.attachments) and (chat := chats_by_type().get(turn.activity)):
        chat.fetch_files(turn)

    def pass_on(db: Connection) -> None:
        for handover in records.find(db, "id = :id", id=found.id):
            records.add_line(db, handover.id, member, turn.text, files=files, turn_id=turn.id)
            if handover.is_private and found.is_later:
                continue  # The member wrote this before they were told who would read it.
            key = f"line:{turn.id}"
            notices.tell_of_message(db, handover, key, turn.text, has_files=bool(files))

    return Ending(Outcome.SILENT, f"{WITH_A_PERSON} (handover {found.id})").writing(pass_on)


def _open(db: Connection, turn: Turn, reason: str, state: State) -> Any:
    """None if this turn has called before."""
    origin = way_back(turn)
    patience = records.patience() if state is State.WAITING else timedelta(0)
    values = {"turn_id": turn.id, "reason": storable(reason), "state": state, "patience": patience}
    event = {"event": json.dumps(origin and origin.payload)}
    id = db.scalar(_OPEN, origin_columns(turn) | values | event)
    return id and records.get_handover(db, id)


def _are_guests_too_many(db: Connection, turn: Turn) -> bool:
    if turn.activity != GUESTS:
        return False
    ours: dict[str, Any] = {"bot_id": turn.bot.id, "turn_id": turn.id}
    db.execute(_LOCK, ours)
    recent = records.find(db, f"{_LAST_HOUR} AND activity = '{GUESTS}'", **ours)
    return len(recent) >= MAX_GUESTS_AN_HOUR
