"""Turning due times into turns. The work follows the schedules that are due, not all of them."""

import json
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import islice, takewhile
from typing import Any

from sqlalchemy import Connection, text

from botworker import database, turns
from botworker.activities.timing import Timing
from botworker.core.turn import SCHEDULED_QUEUE
from botworker.engine.schedules.sync import apply_changes, scheduled_activities

BATCH = 500
# After a long downtime, the last of these records stands for all the times after it.
MAX_MISSED_RECORDS = 20

ANY_SCHEDULE_TO_HANDLE = """(EXISTS (SELECT FROM botworker.schedule_changes)
    OR (SELECT min(next_at) FROM botworker.schedules) <= now())"""

_DUE = text("""
    SELECT s.*, (SELECT state FROM botworker.turns WHERE id = s.last_turn_id) AS last_state
    FROM botworker.schedules s
    WHERE next_at <= :now AND activity = ANY(:activities) ORDER BY next_at LIMIT :batch
""")

_ADVANCE = text("""
    UPDATE botworker.schedules s
    SET next_at = new.next_at, last_turn_id = coalesce(new.turn_id, s.last_turn_id)
    FROM jsonb_to_recordset(CAST(:schedules AS jsonb))
        AS new (bot_id integer, activity text, name text, next_at timestamptz, turn_id bigint)
    WHERE (s.bot_id, s.activity, s.name) = (new.bot_id, new.activity, new.name)
""")


@dataclass
class DueTimes:
    """What became due since a schedule was last looked at."""

    run: datetime | None
    next_at: datetime | None
    missed: dict[datetime, str] = field(default_factory=dict)


def tick(now: datetime | None = None) -> int:
    """Handle one batch of due schedules, and return its size. The clock is the database's."""
    with database.transaction() as db:
        apply_changes(db)
        now = now or db.execute(text("SELECT clock_timestamp()")).scalar_one()
        values = {"now": now, "activities": list(scheduled_activities()), "batch": BATCH}
        if due := db.execute(_DUE, values).all():
            _fire(db, due, now)
    return len(due)


def due_times(timing: Timing, first: datetime, now: datetime) -> DueTimes:
    """Of the times from `first` until now, only the latest runs, and only within the grace."""
    before_first = first - timedelta(seconds=1)
    recent = timing.times_after(max(before_first, now - timedelta(seconds=timing.grace)))
    latest = deque(takewhile(lambda time: time <= now, recent), maxlen=1)
    times = DueTimes(latest.pop() if latest else None, next(timing.times_after(now), None))

    passed = takewhile(lambda s: s <= now and s != times.run, timing.times_after(before_first))
    missed = list(islice(passed, MAX_MISSED_RECORDS + 1))
    times.missed = dict.fromkeys(missed[:MAX_MISSED_RECORDS], "beat was not running")
    if len(missed) > MAX_MISSED_RECORDS:
        until = (times.run or now).astimezone(UTC)
        times.missed[missed[-2]] += f", and so every time before {until:%F %T} UTC was missed too"
    return times


def turn_of(schedule: Any, key: str, time: datetime, missed: str | None = None) -> turns.NewTurn:
    return turns.NewTurn(
        schedule.bot_id,
        schedule.activity,
        f"{key} {schedule.name}",
        {"schedule": schedule.name},
        schedule.conversation,
        schedule.person,
        SCHEDULED_QUEUE,
        created_at=time,
        missed=missed,
    )


def _fire(db: Connection, due: Sequence[Any], now: datetime) -> None:
    new, superseded, next_times = [], [], []
    for schedule in due:
        times = due_times(Timing.model_construct(**schedule.timing), schedule.next_at, now)
        outcomes: dict[datetime, str | None] = dict(times.missed)
        if times.run and schedule.last_state == "running":
            outcomes[times.run] = "the previous run was still going"
        elif times.run:
            outcomes[times.run] = None
            superseded.append(schedule.last_turn_id)
        new += [turn_of(schedule, time.isoformat(), time, why) for time, why in outcomes.items()]
        next_times.append(times.next_at)

    # A worker may claim a superseded turn first. The new one then waits behind it.
    turns.miss(db, [turn_id for turn_id in superseded if turn_id])
    created = sorted(turns.create(db, *new), key=lambda turn: turn.id)
    newest = {(turn.bot_id, turn.activity, turn.event["schedule"]): turn.id for turn in created}
    advanced = [
        {
            "bot_id": s.bot_id,
            "activity": s.activity,
            "name": s.name,
            "next_at": next_at,
            # A run in progress stays the one to watch.
            "turn_id": None if s.last_state == "running" else newest.get(tuple(s[:3])),
        }
        for s, next_at in zip(due, next_times, strict=True)
    ]
    db.execute(_ADVANCE, {"schedules": json.dumps(advanced, default=str)})
