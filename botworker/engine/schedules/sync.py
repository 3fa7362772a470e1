"""Keeping `botworker.schedules` in step with the configs. Only changed bots are read."""

import json
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, text

from botworker.activities.scheduled import ScheduledActivity
from botworker.activities.timing import Schedule, Timing
from botworker.core.registry import installed_activities

_CHANGES = text("""
    WITH taken AS (DELETE FROM botworker.schedule_changes RETURNING *)
    SELECT c.bot_id, c.changed_at, a.activity_type, a.config_json,
        a.is_enabled AND b.is_active AS is_on
    FROM (SELECT bot_id, max(changed_at) AS changed_at FROM taken GROUP BY bot_id) c
    LEFT JOIN ai_bots b ON b.id = c.bot_id
    LEFT JOIN ai_bot_activities a ON a.bot_id = b.id AND a.activity_type = ANY(:activities)
""")

# A schedule keeps its next time through an edit that leaves its timing alone. A new one, or one
# that was switched off, starts from the moment of the change and so never fires for the past.
# A single run that came due while beat was down has no time after that moment, and is kept too.
_STORE = text("""
    WITH wanted AS (
        SELECT * FROM jsonb_to_recordset(CAST(:schedules AS jsonb)) AS s (bot_id integer,
            activity text, name text, timing jsonb, conversation text, person text,
            next_at timestamptz, is_on boolean)
    ), removed AS (
        DELETE FROM botworker.schedules WHERE (bot_id, activity, name) IN (
            SELECT bot_id, activity, name FROM botworker.schedules
            WHERE bot_id = ANY(:bots) AND activity = ANY(:activities)
            EXCEPT SELECT bot_id, activity, name FROM wanted
        )
    )
    INSERT INTO botworker.schedules AS old
        (bot_id, activity, name, timing, conversation, person, next_at)
    SELECT bot_id, activity, name, timing, conversation, person, next_at FROM wanted
    ON CONFLICT (bot_id, activity, name) DO UPDATE
    SET timing = excluded.timing, conversation = excluded.conversation, person = excluded.person,
        digested_id = CASE WHEN old.conversation = excluded.conversation
            THEN old.digested_id ELSE 0 END,
        next_at = CASE
            WHEN old.timing - 'grace' = excluded.timing - 'grace' AND (
                excluded.next_at IS NOT NULL OR old.next_at IS NOT NULL AND (
                    SELECT is_on FROM wanted
                    WHERE (bot_id, activity, name) = (old.bot_id, old.activity, old.name)))
            THEN coalesce(old.next_at, excluded.next_at) ELSE excluded.next_at
        END
""")


def scheduled_activities() -> dict[str, ScheduledActivity]:
    installed = installed_activities().items()
    return {kind: one for kind, one in installed if isinstance(one, ScheduledActivity)}


def outdate_all(db: Connection) -> None:
    """For a beat that starts: an activity may have been installed since the configs were read."""
    db.execute(
        text("""
            INSERT INTO botworker.schedule_changes (bot_id)
            SELECT bot_id FROM ai_bot_activities WHERE activity_type = ANY(:activities)
            EXCEPT SELECT bot_id FROM botworker.schedule_changes
        """),
        {"activities": list(scheduled_activities())},
    )


def apply_changes(db: Connection) -> None:
    """Also takes the lock under which beats and commands work on schedules, one at a time."""
    db.execute(text("SELECT pg_advisory_xact_lock(hashtext('botworker.schedules'))"))
    kinds = {"activities": list(scheduled_activities())}
    if changes := db.execute(_CHANGES, kinds).all():
        rows = [row for change in changes if change.activity_type for row in _rows(change)]
        bots = list({change.bot_id for change in changes})
        db.execute(_STORE, kinds | {"bots": bots, "schedules": json.dumps(rows, default=str)})


def _rows(change: Any) -> Iterator[dict[str, Any]]:
    entries = scheduled_activities()[change.activity_type].entries(change.config_json)
    for name, schedule in entries:
        if isinstance(schedule, Schedule):
            first: datetime | None = next(schedule.times_after(change.changed_at), None)
            yield {
                "bot_id": change.bot_id,
                "activity": change.activity_type,
                "name": name,
                "timing": schedule.model_dump(include=set(Timing.model_fields)),
                "conversation": schedule.conversation(),
                "person": schedule.person(),
                "next_at": first if change.is_on else None,
                "is_on": change.is_on,
            }
