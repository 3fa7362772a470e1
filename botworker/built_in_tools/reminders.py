"""The built-in tool `reminders`, and posting those that are due."""

from datetime import UTC, datetime, timedelta
from typing import Any, Self

from pydantic import AwareDatetime, BaseModel, Field, model_validator
from sqlalchemy import text

from botworker import database
from botworker.activities.posts import Origin, origin_columns, origin_of, post_back
from botworker.bots.languages import speaking_as
from botworker.core.language import tr
from botworker.core.text import storable
from botworker.tools.tool import Tool, ToolContext, ToolError

MAX_PER_MEMBER = 20
MAX_AHEAD = timedelta(days=366)
LATE = timedelta(minutes=5)
BATCH = 500

_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('botworker.reminders'), hashtext(:person))")
_SET_BEFORE = text("SELECT id, due_at FROM botworker.reminders WHERE key = :key")
_PENDING = "person = :person AND bot_id = :bot_id AND NOT has_fired"
_ADD = text(f"""
    INSERT INTO botworker.reminders
        (key, bot_id, person, place, activity, event, username, text, due_at)
    SELECT :key, :bot_id, :person, :place, :activity, CAST(:event AS jsonb), :username, :text, :due
    WHERE (SELECT count(*) FROM botworker.reminders WHERE {_PENDING}) < {MAX_PER_MEMBER}
    RETURNING id, due_at
""")
# In a room, a list must not show what was set in private or in another room.
_VISIBLE = f"{_PENDING} AND (place = :place OR :place = :person)"
_LIST = text(f"SELECT id, due_at, text FROM botworker.reminders WHERE {_VISIBLE} ORDER BY due_at")
_CANCEL = text(f"DELETE FROM botworker.reminders WHERE {_VISIBLE} AND id = :id")
# While its bot is off, a reminder stays as it is. It comes late, and says so.
_DUE = """
    FROM botworker.reminders r WHERE NOT has_fired AND due_at <= now() AND EXISTS (
        SELECT FROM ai_bots b JOIN ai_bot_activities a ON a.bot_id = b.id
        WHERE b.id = r.bot_id AND b.is_active AND a.activity_type = r.activity AND a.is_enabled
    )
"""
_FIRE = text(f"""
    UPDATE botworker.reminders SET has_fired = true WHERE id = ANY(ARRAY(
        SELECT id {_DUE} ORDER BY due_at LIMIT {BATCH} FOR UPDATE OF r SKIP LOCKED
    )) RETURNING *, now() - due_at AS lateness
""")
ANY_REMINDER_DUE = f"EXISTS (SELECT {_DUE})"


class _Reminders(Tool):
    repeatable = True

    def is_offered(self, context: ToolContext) -> bool:
        return bool(context.turn and origin_of(context.turn))

    def guidance(self, context: ToolContext) -> str:
        return f"It is now {datetime.now(UTC):%A}, {_utc(datetime.now(UTC))}."


class Add(_Reminders):
    description = "Set a reminder for the user. It is posted once, here, at that time."

    class Arguments(BaseModel):
        text: str = Field(min_length=1, max_length=500, description="What to remind them of.")
        in_minutes: float | None = Field(
            None, gt=0, le=10**6, description="How long from now. Give this or `at`."
        )
        at: AwareDatetime | None = Field(
            None, description="With the UTC offset. If you do not know the user's time zone, ask."
        )

        @model_validator(mode="after")
        def _check_when(self) -> Self:
            if (self.in_minutes is None) == (self.at is None):
                raise ValueError("give exactly one of in_minutes and at")
            return self

    @database.retried
    def run(self, arguments: Arguments, context: ToolContext) -> str:
        values = _whose(context) | {"key": context.idempotency_key}
        with database.transaction() as db:
            now = db.execute(text("SELECT now()")).scalar_one()
            db.execute(_LOCK, values)
            if not (row := db.execute(_SET_BEFORE, values).first()):
                due = arguments.at or now + timedelta(minutes=arguments.in_minutes or 0)
                if not now < due < now + MAX_AHEAD:
                    raise ToolError(f"The time must be within a year after {_utc(now)}.")
                if context.is_trial:
                    return f"This is a trial, so nothing was set. It would be due at {_utc(due)}."
                new = {"text": storable(arguments.text), "due": due}
                row = db.execute(_ADD, values | new).first()
        if row is None:
            raise ToolError(f"The user has {MAX_PER_MEMBER} reminders, which is the limit.")
        return f"Reminder {row.id} is set for {_utc(row.due_at)}."


class List(_Reminders):
    description = "List the user's reminders, with their ids."

    @database.retried
    def run(self, arguments: Any, context: ToolContext) -> Any:
        with database.connect() as db:
            rows = db.execute(_LIST, _whose(context)).all()
        listed = [{"id": row.id, "due": _utc(row.due_at), "text": row.text} for row in rows]
        return listed or f"The user has no reminders{'' if context.is_dm else ' in this room'}."


class Cancel(_Reminders):
    description = "Cancel one of the user's reminders."

    class Arguments(BaseModel):
        id: int = Field(ge=1, lt=2**53)

    @database.retried
    def run(self, arguments: Arguments, context: ToolContext) -> str:
        if context.is_trial:
            return "This is a trial, so nothing was cancelled."
        with database.connect() as db:
            if not db.execute(_CANCEL, _whose(context) | {"id": arguments.id}).rowcount:
                raise ToolError(f"The user has no reminder {arguments.id} here.")
        return f"Reminder {arguments.id} is cancelled."


TOOLS = {"add": Add, "list": List, "cancel": Cancel}


def fire_due_reminders() -> None:
    with database.transaction() as db:
        for row in sorted(db.execute(_FIRE), key=lambda row: (row.due_at, row.id)):
            with speaking_as(db, row.bot_id):
                words = _announcement(row)
            origin = Origin(row.bot_id, row.activity, row.event)
            post_back(db, origin, words, key=f"reminder:{row.key}", why="a reminder was due")


def _announcement(row: Any) -> str:
    is_private = row.place == row.person
    title = tr("Reminder") if is_private else tr("Reminder for @{name}", name=row.username)
    if row.lateness > LATE:
        title = tr("{reminder} (it was due at {time})", reminder=title, time=_utc(row.due_at))
    return f"{title}: {row.text}"


def _whose(context: ToolContext) -> dict[str, Any]:
    assert context.turn  # The tools are offered only in a turn that has an origin.
    return origin_columns(context.turn)


def _utc(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
