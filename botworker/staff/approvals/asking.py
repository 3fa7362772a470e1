"""A turn's side of a request: making it, and closing one that can no longer be decided."""

import json
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import Connection, text

from botworker.activities.posts import origin_columns, origin_of
from botworker.core.bot import Approval
from botworker.core.language import N_, speaking
from botworker.core.registry import chats_by_type, installed_activities
from botworker.core.text import storable
from botworker.core.turn import Turn, Wait
from botworker.staff.approvals import notices
from botworker.staff.approvals.arguments import MAX_CHARS
from botworker.staff.approvals.records import COLUMNS, Request, State, get_request

PATIENCE, PATIENCE_IN_A_TRIAL = timedelta(days=1), timedelta(minutes=15)
MAX_OPEN_FOR_STAFF, MAX_FOR_STAFF_AN_HOUR, MAX_OPEN_TO_CONFIRM = 5, 10, 20

# Holding the turn's row keeps an erasure or a stop from passing between this check and the commit.
_HOLD = text("SELECT true FROM botworker.turns WHERE id = :id AND token = :token FOR SHARE")
_LOCK_QUOTA = text(
    "SELECT pg_advisory_xact_lock(hashtext('botworker.approvals'), hashtext(:quota))"
)
_USED = text("""
    SELECT count(*) FILTER (WHERE state = 'pending') AS open,
        count(*) FILTER (WHERE created_at > now() - interval '1 hour') AS lately
    FROM botworker.approvals
    WHERE quota = :quota AND is_for_staff = :is_for_staff AND created_at > now() - :patience
""")
_ADD = text(f"""
    INSERT INTO botworker.approvals AS a (turn_id, call_key, step, bot_id, activity, event, person,
        username, place, place_name, quota, tool, arguments, rule, is_for_staff, expires_at)
    VALUES (:turn_id, :key, :step, :bot_id, :activity, nullif(CAST(:event AS jsonb), 'null'),
        :person, :username, :place, :place_name, :quota, :tool, :arguments, :rule, :is_for_staff,
        now() + :patience)
    RETURNING {COLUMNS}
""")
_CLOSE = text("""
    UPDATE botworker.approvals a SET state = :state, reason = :reason
    WHERE id = :id AND (state = 'pending' OR (state = 'approved' AND :state = 'cancelled'))
        AND NOT EXISTS (SELECT FROM botworker.steps WHERE turn_id = a.turn_id AND number = a.step)
""")
_IS_DEACTIVATED = text("SELECT NOT is_active FROM users WHERE id = :id")


class CannotAsk(Exception):
    """Nobody is asked for a yes. The message is for the model."""


@dataclass(frozen=True)
class Wish:
    """A call that the model has made, and what its tool needs now."""

    key: str
    step: int
    tool: str
    arguments: str
    rule: Approval


def hold(db: Connection, turn: Turn) -> None:
    """The first statement of a transaction that asks or closes."""
    if not db.scalar(_HOLD, {"id": turn.id, "token": turn.token}):
        raise Wait("the turn was stopped, or given to another worker", 0)


def ask(db: Connection, turn: Turn, wish: Wish) -> Request:
    """Store the request and post it. Raises `CannotAsk`."""
    if len(wish.arguments) > MAX_CHARS:
        raise CannotAsk(f"A person must read the arguments. Keep to {MAX_CHARS} characters.")
    is_for_staff = _is_for_staff(turn, wish.rule)
    values = origin_columns(turn) | vars(wish)
    values |= {"turn_id": turn.id, "is_for_staff": is_for_staff, "quota": _quota_of(turn)}
    values |= {"place_name": storable(_place_name(turn)), "patience": PATIENCE}
    _check_limits(db, values)
    if turn.is_dry_run:
        values |= {"event": json.dumps(None), "patience": PATIENCE_IN_A_TRIAL}
    request = Request(**db.execute(_ADD, values).mappings().one())
    with speaking(turn.settings.language):
        notices.announce_request(db, request, is_private=turn.is_private)
    if request.origin:
        chats_by_type()[turn.activity].announce_pause(db, turn, is_shared=is_for_staff)
    return request


def brought_up_to_date(db: Connection, request: Request, wish: Wish | None) -> Request:
    """Closes a request that has expired, or whose yes would not be one to the call as it is now."""
    if reason := _why_void(db, request, wish):
        state = State.CANCELLED
    elif request.seconds_left <= 0:
        state = State.EXPIRED
    else:
        return request
    is_closed = db.execute(_CLOSE, {"id": request.id, "state": state, "reason": reason}).rowcount
    request = get_request(db, request.id)
    if is_closed:
        notices.announce_outcome(db, request)
    return request


def _why_void(db: Connection, request: Request, wish: Wish | None) -> str | None:
    if wish is None or (wish.tool, wish.arguments) != (request.tool, request.arguments):
        return "the bot can no longer use the tool"
    if (request.rule, wish.rule) == ("member", "moderator"):
        return "the tool now needs a moderator"
    platform, _, id = (request.person or "").partition(":")
    if platform == "local" and id.isdecimal() and db.scalar(_IS_DEACTIVATED, {"id": int(id)}):
        return "the asker's account was deactivated"
    return None


def _is_for_staff(turn: Turn, rule: Approval) -> bool:
    """False if the asker confirms it."""
    if turn.is_dry_run and turn.event.get("is_watched"):
        return False
    if turn.is_dry_run or turn.is_rehearsal:
        raise CannotAsk("This tool needs a person's yes, which a test run does not ask for.")
    if turn.in_crisis:
        raise CannotAsk("This tool needs a person's yes, and this reply must not wait for one.")
    chat = chats_by_type().get(turn.activity)
    if chat and chat.can_post_unasked and turn.person and origin_of(turn):
        return rule == "moderator" and not turn.person.role.is_staff
    # Private words go to the staff only if their author can be told so.
    if chat or turn.is_private or (turn.sender and not turn.place):
        raise CannotAsk(
            "This tool needs a person's yes, which cannot be asked for from here. "
            "Tell the user to ask in the community's chat, while logged in."
        )
    return True  # Nobody is there to confirm it, as in a schedule.


def _quota_of(turn: Turn) -> str:
    if turn.person and turn.person.is_anonymous:  # They could take a new name for each request.
        return f"anonymous:{turn.person.platform}:{turn.bot.id}"
    return turn.sender or f"{turn.bot.id}:{turn.conversation}"


def _check_limits(db: Connection, values: dict[str, object]) -> None:
    db.execute(_LOCK_QUOTA, values)
    used, is_for_staff = db.execute(_USED, values).one(), values["is_for_staff"]
    if used.open >= (MAX_OPEN_FOR_STAFF if is_for_staff else MAX_OPEN_TO_CONFIRM):
        raise CannotAsk(
            f"This tool needs a yes, and {used.open} requests of this user are waiting already. "
            "Tell them to wait for those, or to withdraw one."
        )
    if is_for_staff and used.lately >= MAX_FOR_STAFF_AN_HOUR:
        raise CannotAsk(
            f"This tool needs a moderator's yes, and this user has asked {used.lately} times "
            "within an hour. Tell them to try again later."
        )


# What the last line of `_place_name` may give, for the catalogues.
_PLACES = (
    N_("the room {name} ({place})"),
    N_("the channel {name} ({place})"),
    N_("a channel ({place})"),
)


def _place_name(turn: Turn) -> str:
    if turn.is_dry_run:
        return "the playground"
    if "schedule" in turn.event:
        return N_("the schedule {name}").format(name=turn.event["schedule"])
    if turn.place is None:
        return installed_activities()[turn.activity].label
    if turn.is_private:
        return N_("a private chat ({platform})").format(platform=turn.place.platform)
    return f"{turn.place.description} ({turn.place})"
