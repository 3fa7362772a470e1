"""Showing a draft to the moderators, and their decision to post, edit or drop it."""

from sqlalchemy import Connection, text

from botworker import turns
from botworker.core.errors import BotworkerError, Invalid, NotFound
from botworker.core.event import LOCAL, Choice, Person
from botworker.core.language import N_, tr
from botworker.core.text import storable
from botworker.core.turn import Passing, Turn, Wait
from botworker.knowledge.citations import sources_heading, without_sources
from botworker.open_questions import records
from botworker.open_questions.records import Question, State
from botworker.staff.approvals.arguments import code_span
from botworker.staff.commands import StaffCommand
from botworker.staff.place import staff_place_of, tell_staff
from config.settings import public_url

MAX_ANSWER_CHARS = 16_000
QUOTED_CHARS = 500
# This often the turn looks whether a person has answered, which takes its draft off the list.
LOOK_AGAIN_SECONDS = 300

DRAFT = N_("""Draft {id}: nobody has answered {asker} in {place}, who asked: {question}

{answer}

To post other words, type `!edit {id} YOUR TEXT`, or edit it at <{page}>.""")
TO_OPEN_ROOM = N_(
    "Draft {id} waits at <{page}>. It is not shown here, where every member can read."
)
ASKED_AT = N_("The message: <{link}>")
POST, DROP = N_("Post"), N_("Drop")
APPROVED = N_("Draft {id} will be posted, unless its question has been answered meanwhile.")
DROPPED = N_("Draft {id} was dropped.")
NOT_POSTED = N_("Draft {id} was not posted, because its question is no longer open.")
NO_SUCH_DRAFT = N_("There is no draft {id}.")
WHICH_DRAFT = N_("Which draft? Add its number, as in `!{command} 12`.")
ONLY_MODERATORS = N_("Only a moderator can decide on a draft.")
NOT_HERE = N_("Draft {id} can be decided only in the staff place.")
TOO_LATE = N_("Nothing has changed, because draft {id} is already closed.")
NO_TEXT = N_("Write the answer that is to be posted.")
TOO_LONG = N_("Keep the answer within {limit} characters.")

_DECIDE = text("""
    UPDATE botworker.open_questions
    SET state = :state, answer = :answer, decided_by = :person, decider = :name
    WHERE id = :id AND state = 'in_review'
""")


class AlreadyClosed(BotworkerError):
    """Someone else was quicker, or the question is no longer open."""


def ask_moderators(db: Connection, turn: Turn, question: str, answer: str) -> Question:
    records.keep_draft(db, turn, question, answer)
    draft = records.of_turn(db, turn.id)
    assert draft
    place, page = staff_place_of(db, turn.bot.id), f"{public_url()}/admin/drafts"
    is_open_room = place and place.platform == LOCAL and not place.is_dm
    if is_open_room and not draft.place.startswith(f"{LOCAL}:"):  # Its channel may be private.
        words, choices = tr(TO_OPEN_ROOM, id=draft.id, page=page), []
    else:
        words = _shown(draft, page)
        choices = [
            Choice(tr(POST), "post", draft.id, "✅"),
            Choice(tr(DROP), "drop", draft.id, "❌"),
        ]
    key, why = f"draft:{draft.id}", f"draft {draft.id} needs a review"
    tell_staff(db, turn.bot.id, words, key=key, why=why, choices=choices, about=turn.sender)
    return draft


def _shown(draft: Question, page: str) -> str:
    line = " ".join((draft.question or "").split())
    words = tr(
        DRAFT,
        id=draft.id,
        asker=code_span(draft.asker or "?"),
        place=code_span(draft.place),
        question=code_span(line if len(line) <= QUOTED_CHARS else f"{line[:QUOTED_CHARS]}…"),
        answer=draft.answer,
        page=page,
    )
    return f"{words}\n{tr(ASKED_AT, link=draft.link)}" if draft.link else words


def wait_for(draft: Question) -> Wait:
    reason = f"draft {draft.id} waits for a moderator"
    return Wait(reason, LOOK_AGAIN_SECONDS, _wake_key(draft), Passing.EVERYBODY)


def tell_not_posted(db: Connection, draft: Question) -> None:
    key, why = f"draft:{draft.id}:closed", f"draft {draft.id} came too late"
    tell_staff(db, draft.bot_id, tr(NOT_POSTED, id=draft.id), key=key, why=why)


def decide(db: Connection, id: int, person: Person, state: State, edited: str | None = None) -> str:
    """Call it in a transaction, for a moderator. Returns what to tell them."""
    if (draft := records.draft(db, id)) is None:
        raise NotFound(tr(NO_SUCH_DRAFT, id=id))
    answer = draft.answer if edited is None else _checked(edited)
    # The turn's row is locked before the draft's, as it is when the draft is made.
    turns.wake(db, _wake_key(draft))
    values = {"id": id, "state": state, "answer": answer, "person": str(person)}
    name = {"name": storable(person.name or str(person))}
    if not (draft.is_pending and db.execute(_DECIDE, values | name).rowcount):
        raise AlreadyClosed(tr(TOO_LATE, id=id))
    return tr(APPROVED if state is State.APPROVED else DROPPED, id=id)


def post(db: Connection, command: StaffCommand) -> str:
    return decide(db, _draft_of(db, command).id, command.person, State.APPROVED)


def drop(db: Connection, command: StaffCommand) -> str:
    return decide(db, _draft_of(db, command).id, command.person, State.DROPPED)


def edit(db: Connection, command: StaffCommand) -> str:
    """Nobody wants to type the sources again, so they stay."""
    draft, words = _draft_of(db, command), _checked(command.text)
    sources = (draft.answer or "").removeprefix(without_sources(draft.answer or ""))
    edited = words if sources_heading() in words else words + sources
    return decide(db, draft.id, command.person, State.APPROVED, edited)


def _draft_of(db: Connection, command: StaffCommand) -> Question:
    if not command.person.role.is_staff:
        raise BotworkerError(tr(ONLY_MODERATORS))
    if command.subject is None:
        raise BotworkerError(tr(WHICH_DRAFT, command=command.name))
    draft, place = records.draft(db, command.subject), command.place
    if draft is None or draft.bot_id != command.bot.id:
        raise NotFound(tr(NO_SUCH_DRAFT, id=command.subject))
    # Someone who moderates only one channel could otherwise decide what they have never seen.
    if not (place.is_dm or place.platform == LOCAL or place == staff_place_of(db, draft.bot_id)):
        raise BotworkerError(tr(NOT_HERE, id=draft.id))
    return draft


def _checked(edited: str) -> str:
    if not (words := storable(edited).replace("\r\n", "\n").strip()):
        raise Invalid({"": tr(NO_TEXT)})
    if len(words) > MAX_ANSWER_CHARS:
        raise Invalid({"": tr(TOO_LONG, limit=MAX_ANSWER_CHARS)})
    return words


def _wake_key(draft: Question) -> str:
    return f"draft:{draft.turn_id}"
