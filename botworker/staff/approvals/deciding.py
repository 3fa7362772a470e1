"""Saying yes or no to a request, from a chat, the web app or the command line."""

from sqlalchemy import Connection, text

from botworker import turns
from botworker.core.errors import BotworkerError, Invalid, NotFound
from botworker.core.event import LOCAL, Person, Role
from botworker.core.language import N_, tr
from botworker.core.text import storable
from botworker.staff.approvals import notices
from botworker.staff.approvals.records import Request, State, get_request
from botworker.staff.commands import How, StaffCommand
from botworker.staff.place import staff_place_of

MAX_REASON_CHARS = 500

NO_SUCH_REQUEST = N_("There is no request {id}.")
WHICH_REQUEST = N_("Which request? Add its number, as in `!{command} 12`.")
ONLY_MODERATORS = N_("Only a moderator can decide request {id}.")
ONLY_THE_ASKER = N_("Only the person who asked can do that with request {id}.")
NOT_HERE = N_("Request {id} can be decided only in the staff place, or where it was asked.")
TOO_LATE = N_("Nothing has changed. {outcome}")
REASON_TOO_LONG = N_("Keep the reason within {limit} characters.")

_DECIDE = text("""
    UPDATE botworker.approvals SET state = :state, reason = :reason, decided_by = :person,
        decider_name = :name, decided_at = now()
    WHERE id = :id AND state = 'pending' AND expires_at > now()
""")


class NotAllowed(BotworkerError):
    """The person may not decide this request."""


class AlreadyClosed(BotworkerError):
    """Someone else was quicker, or the request has ended by itself."""


def wake_key(turn_id: int) -> str:
    return f"approval:{turn_id}"


def decide(db: Connection, id: int, person: Person, state: State, reason: str = "") -> Request:
    """For the web app and the command line. `person` has the role that they hold at this moment."""
    request = get_request(db, id, person)
    if person.role is not Role.ADMIN:
        _check_rights(request, person, state)
    request = _record(db, request, person, state, reason)
    notices.announce_outcome(db, request)
    return request


def approve(db: Connection, command: StaffCommand) -> str:
    return _by_command(db, command, State.APPROVED)


def deny(db: Connection, command: StaffCommand) -> str:
    return _by_command(db, command, State.DENIED)


def withdraw(db: Connection, command: StaffCommand) -> str:
    return _by_command(db, command, State.WITHDRAWN)


def _by_command(db: Connection, command: StaffCommand, state: State) -> str:
    if command.subject is None:
        raise BotworkerError(tr(WHICH_REQUEST, command=command.name))
    request, person, place = get_request(db, command.subject), command.person, command.place
    if request.bot_id != command.bot.id:
        raise NotFound(tr(NO_SUCH_REQUEST, id=request.id))
    is_own = request.person == str(person)
    if is_own and state is State.DENIED:
        state = State.WITHDRAWN
    _check_rights(request, person, state)
    is_in_staff_place = place == staff_place_of(db, request.bot_id)
    is_at_origin = bool(request.origin and request.origin.event.place == place)
    # Someone who moderates only one channel could otherwise decide what they have never seen.
    if not (is_own or is_in_staff_place or is_at_origin or place.is_dm or place.platform == LOCAL):
        raise NotAllowed(tr(NOT_HERE, id=request.id))
    request = _record(db, request, person, state, command.text)
    # The whole staff place sees the answer to a command, unless that came from a button.
    is_heard = is_in_staff_place and command.how is not How.BUTTON
    notices.announce_outcome(db, request, to_asker=not is_own, to_staff=not is_heard)
    return notices.outcome_of(request)


def _check_rights(request: Request, person: Person, state: State) -> None:
    is_own = request.person == str(person)
    if not is_own and (state is State.WITHDRAWN or not request.is_for_staff):
        raise NotAllowed(tr(ONLY_THE_ASKER, id=request.id))
    is_open_to_asker = state is not State.APPROVED or request.rule == "member"
    if not (person.role.is_staff or (is_own and is_open_to_asker)):
        raise NotAllowed(tr(ONLY_MODERATORS, id=request.id))


def _record(db: Connection, request: Request, person: Person, state: State, reason: str) -> Request:
    reason = " ".join(storable(reason).split()) if state is State.DENIED else ""
    if len(reason) > MAX_REASON_CHARS:
        raise Invalid({"": tr(REASON_TOO_LONG, limit=MAX_REASON_CHARS)})
    # The turn's row is locked before the request's, as in the transaction that ends a turn.
    turns.wake(db, wake_key(request.turn_id))
    values = {"id": request.id, "state": state, "reason": reason or None}
    decider = {"person": str(person), "name": storable(person.name or str(person))}
    is_first = db.execute(_DECIDE, values | decider).rowcount
    request = get_request(db, request.id)
    if not is_first:
        raise AlreadyClosed(tr(TOO_LATE, outcome=notices.outcome_of(request)))
    return request
