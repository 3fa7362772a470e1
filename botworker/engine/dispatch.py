"""One pass of the listener: make turns of new events, and choose which turns run next."""

from dataclasses import dataclass, replace
from typing import Any

import structlog
from sqlalchemy import Connection

from botworker import database, turns
from botworker.activities.activity import Activity, Addressee
from botworker.activities.chat import ChatActivity
from botworker.activities.interests import Watching
from botworker.activities.unasked import UnaskedActivity
from botworker.bots.roster import Roster
from botworker.core.event import ChatEvent, Event, Kind
from botworker.core.registry import chats_by_type, installed_activities
from botworker.core.turn import SCHEDULED_QUEUE, Mode
from botworker.staff.command_turns import CommandActivity

log = structlog.get_logger()

BATCH = 500

_watching = Watching()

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
    is_alone: bool = False
    """The site was quiet, and this turn was all that there was to do."""


def advance(roster: Roster) -> tuple[list[Ticket], bool]:
    """Admit new events and mark the turns that can run. Also says whether more is waiting."""
    with database.connect() as db:
        rows = _LOOK.all(db, {"activities": list(installed_activities()), "batch": BATCH})
        events, is_quiet = [row for row in rows if row.id], not rows[0].has_turns_to_move
        roster.update(db, rows[0].roster_version)
        _watching.follow(db, roster)
        if is_quiet and not events:
            return [], False
        addressed = [turn for row in events for turn in _turns_for(db, row, roster)]
        is_alone = is_quiet and len(events) == len(addressed) == 1 and "added" not in addressed[0]
        is_alone = is_alone and "queue" not in addressed[0]
        if is_alone and (started := turns.admit_alone(db, addressed[0])):
            return [replace(Ticket(*started), is_alone=True)], False
    with database.transaction() as db:
        turns.begin_pass(db)
        if events:
            turns.admit(db, [row.id for row in events], addressed)
        turns.promote(db)
        tickets = [Ticket(*row) for row in turns.enqueue(db)]
    return tickets, len(events) == BATCH or any(t.position == turns.WINDOW - 1 for t in tickets)


def _turns_for(db: Connection, row: Any, roster: Roster) -> list[dict[str, Any]]:
    """One for each bot that an event concerns."""
    event, chat = Event(row.key, row.payload, row.text), chats_by_type().get(row.activity)
    try:
        if chat:
            event = chat.event_of(row.payload, row.key, row.text)
            if row.mode == Mode.NORMAL and (special := _not_chat(db, row, chat, event, roster)):
                return special
            if event.kind is not Kind.ADDRESSED:
                return []
    except Exception as error:
        if database.is_unavailable(error):
            raise
        log.exception("event_not_routed", activity=row.activity, key=row.key)
        return []
    return [
        # A chat message is read from its own table, so that it is stored only once.
        _turn(row, activity.type, addressee, None if chat else row.text or None)
        for activity in installed_activities().values()
        # A dry run is not offered to other activities, whose `handle` may have effects of its own.
        if row.activity == activity.type
        or (row.activity == activity.listens_to and row.mode == Mode.NORMAL)
        for addressee in _route(activity, event, roster)
    ]


def _not_chat(
    db: Connection, row: Any, chat: ChatActivity, event: ChatEvent, roster: Roster
) -> list[dict[str, Any]]:
    """The turns for a command, or for something that was overheard."""
    via, sender = {"added": {"via": chat.type}}, str(event.person)
    if event.kind is Kind.ADDRESSED or "order" in row.payload:
        return [
            _turn(row, CommandActivity.type, Addressee(bot_id, f"command:{sender}", sender)) | via
            for bot_id in chat.commanded(db, event, roster)
        ]
    # With the person as its sender, their erasure finds the turn. Titles and files stay with the
    # message, since they must go when it does.
    added = via["added"] | dict.fromkeys(row.payload.keys() & {"title", "files"})
    unasked = {"added": added, "queue": SCHEDULED_QUEUE, "sender": sender}
    return [
        _turn(row, watcher.activity, addressee) | unasked
        for watcher in _watching.of(event)
        if (heard := chat.heard_by(event, watcher.bot, roster))
        for addressee in _route(installed_activities()[watcher.activity], heard, roster)
    ]


def _turn(row: Any, activity: str, to: Addressee, text: str | None = None) -> dict[str, Any]:
    is_unasked = isinstance(installed_activities()[activity], UnaskedActivity)
    queue = {"queue": SCHEDULED_QUEUE} if is_unasked else {}
    return {"inbox_id": row.id, "activity": activity, "text": text} | queue | vars(to)


def _route(activity: Activity, event: Event, roster: Roster) -> list[Addressee]:
    try:
        addressees = list(activity.route(event, roster))
        if not all(isinstance(one, Addressee) for one in addressees):
            raise TypeError("route must yield instances of botworker.Addressee")
        return addressees
    except Exception:  # Kept, the event would stop the listener again and again.
        log.exception("event_not_routed", activity=activity.type, key=event.key)
        return []
