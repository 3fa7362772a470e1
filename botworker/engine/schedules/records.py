"""Schedules as an operator looks at them."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice
from typing import Any
from uuid import uuid4

from sqlalchemy import Connection, text

from botworker import turns
from botworker.activities.timing import Schedule
from botworker.bots.store import Record
from botworker.core.bot import bot_in
from botworker.core.errors import BotworkerError, NotFound
from botworker.engine.schedules.sync import apply_changes, scheduled_activities
from botworker.engine.schedules.tick import turn_of

_LAST_TURNS = text("""
    SELECT s.activity, s.name, t.id, coalesce(t.outcome, t.state) AS outcome, t.reason, t.created_at
    FROM botworker.schedules s LEFT JOIN botworker.turns t ON t.id = s.last_turn_id
    WHERE s.bot_id = :id AND s.last_turn_id IS NOT NULL
""")
_GOING_WELL = ("replied", "ready", "queued", "running")
_NAMED = text("SELECT * FROM botworker.schedules WHERE bot_id = :id AND name = :name")
_WATCH = text("""
    UPDATE botworker.schedules SET last_turn_id = :turn_id
    WHERE (bot_id, activity, name) = (:bot_id, :activity, :name)
""")


def list_schedules(db: Connection, bot: Record, now: datetime) -> Iterator[dict[str, Any]]:
    last = {(t.activity, t.name): t._asdict() for t in db.execute(_LAST_TURNS, bot)}
    for kind, activity in scheduled_activities().items():
        row = bot["activities"].get(kind, {})
        is_on = bot["is_active"] and row.get("is_enabled")
        for name, entry in activity.entries(row.get("config_json")):
            times = entry.times_after(now) if isinstance(entry, Schedule) and is_on else ()
            problem = None if isinstance(entry, Schedule) else str(entry)
            upcoming = list(islice(times, 3))
            is_past = isinstance(entry, Schedule) and not any(entry.times_after(now))
            turn = last.get((kind, name))
            has_run = is_past and _went_out(entry, turn)
            if is_on and not (problem or upcoming or has_run):
                problem = "its one time has passed"
            if upcoming and (problem := activity.reason_not_to_run(db, bot_in(bot)[0], entry)):
                upcoming = []
            yield {
                "bot": bot["username"],
                "activity": kind,
                "name": name,
                "timezone": getattr(entry, "timezone", None),
                "next_runs": upcoming,
                "has_run": has_run,
                "problem": problem
                or (None if is_on or has_run else "the bot or its activity is off"),
                "last_turn": turn if turn and turn["id"] else None,
            }


def _went_out(entry: Any, turn: dict[str, Any] | None) -> bool:
    """For a single run. An earlier turn was for a time that the schedule no longer has."""
    if turn and turn["id"] is None:  # It ran so long ago that its turn is no longer kept.
        return True
    if turn is None or turn["outcome"] not in _GOING_WELL:
        return False
    return not any(entry.times_after(turn["created_at"] + timedelta(seconds=1)))


def run_now(db: Connection, bot: Record, name: str) -> int:
    """An extra run, which leaves its times as they are. Returns its turn's id."""
    apply_changes(db)
    now = db.execute(text("SELECT now()")).scalar_one()
    schedule = db.execute(_NAMED, {"id": bot["id"], "name": name}).first()
    if schedule is None:
        known = {entry["name"]: entry["problem"] for entry in list_schedules(db, bot, now)}
        if name in known:
            raise BotworkerError(f"The schedule {name!r} is invalid: {known[name]}")
        names = ", ".join(filter(None, known)) or "none"
        raise NotFound(f"@{bot['username']} has no schedule named {name!r}. It has: {names}.")
    [turn] = turns.create(db, turn_of(schedule, f"run:{uuid4()}", now))
    db.execute(_WATCH, schedule._asdict() | {"turn_id": turn.id})
    return int(turn.id)
