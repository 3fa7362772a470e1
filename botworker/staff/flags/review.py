"""What moderators do with flags: reading them, and marking each right or wrong."""

from datetime import datetime

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker.core.errors import BotworkerError, NotFound
from botworker.core.event import LOCAL, Person
from botworker.core.language import N_, tr
from botworker.core.text import storable
from botworker.staff.approvals.arguments import code_span
from botworker.staff.commands import StaffCommand
from botworker.staff.place import staff_place_of

NO_SUCH_FLAG = N_("There is no flag {id}.")
WHICH_FLAG = N_("Which flag? Add its number, as in `!{command} 12`.")
ONLY_MODERATORS = N_("Only a moderator can mark a flag.")
NOT_HERE = N_("A flag can be marked only in the staff place or the web app.")
MARKED_RIGHT = N_("Flag {id} was marked right by {name}.")
MARKED_WRONG = N_("Flag {id} was marked wrong by {name}.")

_SHOWN = """botworker.flags f JOIN ai_bots b ON b.id = f.bot_id JOIN users u ON u.id = b.user_id
    WHERE NOT is_rehearsal"""
_FLAGS = f"""
    SELECT f.*, u.username AS bot,
        (SELECT count(*) FROM botworker.flagged_messages WHERE flag_id = f.id) AS message_count,
        ARRAY(SELECT to_jsonb(m) FROM botworker.flagged_messages m WHERE flag_id = f.id
              ORDER BY created_at LIMIT :messages) AS messages
    FROM {_SHOWN}
"""
_ONE = text(f"{_FLAGS} AND f.id = :id")
_OPEN = text(f"{_FLAGS} AND is_right IS NULL ORDER BY f.id DESC LIMIT :limit")
_MARKED = text(f"{_FLAGS} AND is_right IS NOT NULL ORDER BY marked_at DESC LIMIT :limit")
_COUNT_OPEN = text(f"SELECT count(*) FROM {_SHOWN} AND is_right IS NULL")
_SCORES = text(f"""
    SELECT u.username AS bot, rule, count(*) FILTER (WHERE is_right) AS right,
        count(*) FILTER (WHERE NOT is_right) AS wrong,
        count(*) FILTER (WHERE is_right IS NULL) AS open
    FROM {_SHOWN} AND NOT is_unsure GROUP BY 1, 2 ORDER BY 1, 2
""")
_MARK = text("""
    UPDATE botworker.flags
    SET is_right = :is_right, marked_by = :person, marker_name = :name, marked_at = now()
    WHERE id = :id AND NOT is_rehearsal
""")


class FlaggedMessage(BaseModel):
    person: str
    username: str
    place: str
    place_name: str
    link: str | None
    text: str = Field(description="As it was when the rule matched.")
    is_edit: bool
    created_at: datetime


class Flag(BaseModel):
    id: int
    bot_id: int
    bot: str
    rule: str
    is_unsure: bool = Field(description="The rule gave no verdict on these messages.")
    is_right: bool | None = Field(description="None until a moderator marks it.")
    marker_name: str | None
    marked_at: datetime | None
    created_at: datetime
    message_count: int
    messages: list[FlaggedMessage] = Field(description="The first few, the oldest first.")


def list_flags(db: Connection, *, marked: bool, limit: int) -> list[Flag]:
    """The newest first."""
    rows = db.execute(_MARKED if marked else _OPEN, {"limit": limit, "messages": 3})
    return [Flag(**row) for row in rows.mappings()]


def get_flag(db: Connection, id: int, *, messages: int = 1000) -> Flag:
    if row := db.execute(_ONE, {"id": id, "messages": messages}).mappings().first():
        return Flag(**row)
    raise NotFound(tr(NO_SUCH_FLAG, id=id))


def count_open(db: Connection) -> int:
    return int(db.scalar(_COUNT_OPEN))


def scores(db: Connection) -> list[dict[str, object]]:
    """For each bot's rule, how many of its flags are right, wrong and open."""
    return list(map(dict, db.execute(_SCORES).mappings()))


def mark(db: Connection, id: int, person: Person, *, is_right: bool) -> str:
    """A later mark replaces an earlier one. Returns what to tell the moderator."""
    name = storable(person.name or str(person))
    values = {"id": id, "is_right": is_right, "person": str(person), "name": name}
    if not db.execute(_MARK, values).rowcount:
        raise NotFound(tr(NO_SUCH_FLAG, id=id))
    return tr(MARKED_RIGHT if is_right else MARKED_WRONG, id=id, name=code_span(name))


def mark_by_command(db: Connection, command: StaffCommand) -> str:
    if not command.person.role.is_staff:
        raise BotworkerError(tr(ONLY_MODERATORS))
    if command.subject is None:
        raise BotworkerError(tr(WHICH_FLAG, command=command.name))
    # Someone who moderates only one channel could otherwise dismiss what they have never seen.
    if command.place.platform != LOCAL and command.place != staff_place_of(db, command.bot.id):
        raise BotworkerError(tr(NOT_HERE))
    if get_flag(db, command.subject, messages=0).bot_id != command.bot.id:
        raise NotFound(tr(NO_SUCH_FLAG, id=command.subject))
    return mark(db, command.subject, command.person, is_right=command.name == "right")
