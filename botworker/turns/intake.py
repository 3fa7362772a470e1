"""From inbox rows to turns."""

import json

import structlog
from sqlalchemy import Connection

from botworker import database
from botworker.activities import installed_activities
from botworker.activities.activity import Activity, Addressee, Event
from botworker.bots.roster import Roster
from botworker.turns.turn import CHAT_QUEUE, SCHEDULED_QUEUE, Outcome

log = structlog.get_logger()

BATCH = 500

# Rows are deleted, not passed by a cursor, so one that commits late is still found. The roster's
# version comes from the same snapshot, so a bot created along with a message is known in time.
_TAKE = database.Statement("""
    WITH taken AS (
        DELETE FROM botworker.inbox WHERE id = ANY(ARRAY(
            SELECT id FROM botworker.inbox WHERE activity = ANY(:activities)
            ORDER BY id LIMIT :batch
        ))
        RETURNING *
    )
    SELECT taken.*, (SELECT roster_version FROM botworker.installation) FROM taken ORDER BY id
""")

# A check-in that has not started gives way, or the user's message would wait behind every schedule.
_CREATE = database.Statement(f"""
    WITH created AS (
        INSERT INTO botworker.turns
            (bot_id, activity, event_key, event, conversation, sender, queue, created_at)
        SELECT * FROM jsonb_to_recordset(CAST(:turns AS jsonb)) AS new (bot_id integer,
            activity text, event_key text, event jsonb, conversation text, sender text, queue text,
            created_at timestamptz)
        ON CONFLICT ON CONSTRAINT once DO NOTHING
        RETURNING conversation, bot_id
    )
    UPDATE botworker.turns SET state = 'done', outcome = '{Outcome.SKIPPED}', finished_at = now(),
        reason = 'the user wrote first'
    WHERE queue = '{SCHEDULED_QUEUE}' AND state <> 'running' AND state <> 'done' AND id = ANY(ARRAY(
        SELECT (SELECT id FROM botworker.turns
                WHERE conversation = c.conversation AND bot_id = c.bot_id
                    AND state IN ('ready', 'queued', 'running'))
        FROM created c
    ))
""")


def admit(db: Connection, roster: Roster) -> int:
    """Make a turn for each bot that a new event concerns. Returns the number of events."""
    activities = installed_activities()
    rows = _TAKE.all(db, {"activities": list(activities), "batch": BATCH})
    if not rows:
        return 0
    roster.update(db, rows[0].roster_version)
    turns = [
        {
            "bot_id": addressee.bot_id,
            "activity": activity.type,
            "event_key": row.key,
            "event": row.payload,
            "conversation": addressee.conversation,
            "sender": addressee.sender,
            "queue": CHAT_QUEUE,
            "created_at": row.created_at.isoformat(),
        }
        for row in rows
        for activity in activities.values()
        if row.activity in (activity.type, activity.listens_to)
        for addressee in _route(activity, Event(row.key, row.payload, row.text), roster)
    ]
    if turns:
        _CREATE.all(db, {"turns": json.dumps(turns)})
    return len(rows)


def _route(activity: Activity, event: Event, roster: Roster) -> list[Addressee]:
    try:
        return list(activity.route(event, roster))
    except Exception:  # Kept, the event would stop the listener again and again.
        log.exception("event_not_routed", activity=activity.type, key=event.key)
        return []
