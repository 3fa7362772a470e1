"""One pass of the listener: make turns of new events, and choose which turns run next."""

from dataclasses import dataclass
from typing import Any

import structlog

from botworker import database, turns
from botworker.activities.activity import Activity, Addressee
from botworker.bots.roster import Roster
from botworker.core.event import Event
from botworker.core.registry import chats_by_type, installed_activities
from botworker.core.turn import Mode

log = structlog.get_logger()

BATCH = 500

# Rows are deleted, not passed by a cursor, so one that commits late is still found. The roster's
# version comes from the same snapshot, so a bot created along with a message is known in time.
# With an empty inbox, this gives one row whose id is NULL.
_LOOK = database.Statement("""
    SELECT event.*, roster_version, EXISTS (SELECT FROM botworker.nudges) OR (
        SELECT true FROM botworker.turns WHERE state = 'ready' ORDER BY queue, bot_id LIMIT 1
    ) IS NOT NULL AS has_turns_to_move
    FROM botworker.installation LEFT JOIN (
        SELECT * FROM botworker.inbox WHERE activity = ANY(:activities) ORDER BY id LIMIT :batch
    ) event ON true
    ORDER BY event.id
""")


@dataclass(frozen=True)
class Ticket:
    """A turn to publish. One at `position` 0 is a chat turn of a bot with no other queued."""

    turn_id: int
    queue: str
    position: int
    queued_at: float


def advance(roster: Roster) -> tuple[list[Ticket], bool]:
    """Admit new events and mark the turns that can run. Also says whether more is waiting."""
    with database.connect() as db:
        rows = _LOOK.all(db, {"activities": list(installed_activities()), "batch": BATCH})
        events, is_quiet = [row for row in rows if row.id], not rows[0].has_turns_to_move
        if events:
            roster.update(db, rows[0].roster_version)
        elif is_quiet:
            return [], False
        addressed = _turns_for(events, roster)
        is_alone = is_quiet and len(events) == len(addressed) == 1
        if is_alone and (started := turns.admit_alone(db, addressed[0])):
            return [Ticket(*started)], False
    with database.transaction() as db:
        turns.begin_pass(db)
        if events:
            turns.admit(db, [row.id for row in events], addressed)
        turns.promote(db)
        tickets = [Ticket(*row) for row in turns.enqueue(db)]
    return tickets, len(events) == BATCH or any(t.position == turns.WINDOW - 1 for t in tickets)


def _turns_for(events: list[Any], roster: Roster) -> list[dict[str, Any]]:
    """One for each bot that an event concerns."""
    return [
        {
            "inbox_id": row.id,
            "bot_id": addressee.bot_id,
            "activity": activity.type,
            "conversation": addressee.conversation,
            "sender": addressee.sender,
            # A chat message is read from its own table, so that it is stored only once.
            "text": None if row.activity in chats_by_type() else row.text or None,
        }
        for row in events
        for activity in installed_activities().values()
        # A dry run is not offered to other activities, whose `handle` may have effects of its own.
        if row.activity == activity.type
        or (row.activity == activity.listens_to and row.mode == Mode.NORMAL)
        for addressee in _route(activity, row, roster)
    ]


def _route(activity: Activity, row: Any, roster: Roster) -> list[Addressee]:
    try:
        event = Event(row.key, row.payload, row.text)
        if chat := chats_by_type().get(row.activity):
            event = chat.event_of(row.payload, row.key, row.text)
        addressees = list(activity.route(event, roster))
        if not all(isinstance(one, Addressee) for one in addressees):
            raise TypeError("route must yield instances of botworker.Addressee")
        return addressees
    except Exception:  # Kept, the event would stop the listener again and again.
        log.exception("event_not_routed", activity=activity.type, key=row.key)
        return []
