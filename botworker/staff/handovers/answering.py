"""The moderators' side of a handover: answering the member, and handing back to the bot."""

from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities.posts import require_way_back
from botworker.bots.store import get_bot
from botworker.conversations.tool_notes import note_of
from botworker.core.bot import bot_in
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.event import LOCAL, Person
from botworker.core.language import N_, retold, tr
from botworker.core.turn import Undeliverable
from botworker.staff import blocks
from botworker.staff.commands import StaffCommand
from botworker.staff.handovers import notices, records
from botworker.staff.handovers.records import HOLDS_BOT, IS_QUIET, State
from config.settings import settings

HOW_TO_ANSWER = N_("Type `!answer {id}` and your words, and I will pass them on with your name.")
WHICH = N_("Name the handover by its number, as in `!{command} 12`.")
ONLY_STAFF = N_("Only a moderator can do that.")
NOT_MINE = N_("I have no handover {id}.")
PASSED_ON = N_("Your answer is on its way.")
NOT_SENT = N_("Nothing was sent, because {cause}.")
IS_BLOCKED = N_("this member is blocked")
ONLY_TEXT = N_("I can pass on only text, and no files")
ALREADY_ENDED = N_("Handover {id} has already ended.")

# What the staff are told of an end, and what the member is in private and in a room.
_NOTICES = {
    State.ENDED: (notices.ENDED, notices.BACK, notices.BACK_IN_ROOM),
    State.MISSED: (notices.MISSED, notices.NOBODY_CAME, notices.NOBODY_CAME_IN_ROOM),
    State.RESTORED: (notices.IN_DOUBT, notices.RESTORED, notices.RESTORED_IN_ROOM),
}

_OVERDUE = f"{HOLDS_BOT} AND ends_at <= now()"
_USER_ID = "CAST(substring(h.person FROM '^local:([0-9]{1,9})$') AS integer)"
# A block can come from a command, the editor, a file or a board, so we look for its result.
# The notice of a crisis stays until a moderator has seen it.
_SHUT_OUT = f"""state <> '{State.ENDED}' AND state <> '{State.CRISIS}' AND (
    (SELECT true FROM ai_bot_activities a,
        jsonb_path_query(a.config_json, '$.{blocks.KEY}[*]') AS blocked
     WHERE a.bot_id = h.bot_id AND a.activity_type = h.activity
        AND lower(blocked #>> '{{}}') = lower(substring(h.person FROM ':(.*)')) LIMIT 1)
    OR (SELECT NOT is_active FROM users WHERE id = {_USER_ID})
    OR (SELECT true FROM chat_room_bans ban
        WHERE ban.user_id = {_USER_ID} AND h.place = 'local:ch:' || ban.room_id
            AND coalesce(ban.expires_at > now(), true) LIMIT 1)
)"""
ANY_HANDOVER_OVERDUE = f"""(EXISTS (SELECT FROM botworker.handovers WHERE {_OVERDUE})
    OR EXISTS (SELECT FROM botworker.handovers h WHERE {_SHUT_OUT}))"""
_BATCH = "LIMIT 500 FOR NO KEY UPDATE SKIP LOCKED"
_TELL_THE_MODEL = text("""
    INSERT INTO botworker.tool_notes (bot_id, conversation, person, turn_id, is_hidden, note)
    SELECT bot_id, conversation, sender, id, :is_hidden, :note FROM botworker.turns
    WHERE id = :turn_id AND sender IS NOT NULL
""")


def answer(db: Connection, id: int, moderator: Person, words: str, key: str) -> None:
    """Post a person's words where the member wrote. The same `key` posts them only once."""
    if not words.strip():
        raise Invalid({"text": tr("Write an answer first.")})
    if len(words) > (most := settings().max_message_chars):
        raise Invalid({"text": tr("Keep the answer within {most:,} characters.", most=most)})
    handover = records.get_handover(db, id, lock=True)
    if handover.bot is None:
        raise BotworkerError(tr("The bot has been deleted, so nothing was sent."))
    if handover.state == State.ENDED:
        raise BotworkerError(tr("This conversation is back with the bot, so nothing was sent."))
    try:
        require_way_back(db, bot_in(get_bot(db, handover.bot))[0], notices.origin_of(handover))
    except Undeliverable as refusal:
        cause = IS_BLOCKED if str(refusal).endswith(blocks.KEY) else str(refusal)
        raise BotworkerError(tr(NOT_SENT, cause=retold(cause))) from None
    if not handover.is_open:
        notices.tell_what_is_shared(db, handover, key, is_call=False)
    signed = {"name": moderator.name or moderator.id, "words": words}
    if notices.tell_member(db, handover, f"from:{moderator}:{key}", notices.SIGNED, values=signed):
        take_over(db, handover, moderator, words)


def take_over(
    db: Connection, handover: Any, moderator: Person, words: str, turn_id: int | None = None
) -> None:
    """The member has got these words."""
    records.add_line(db, handover.id, moderator, words, is_staff=True, turn_id=turn_id)
    records.set_state(db, handover, State.TAKEN)
    name = moderator.name or moderator.id
    notices.tell_moderators(db, handover, "taken", notices.TAKEN, moderator=name)


def hand_back(db: Connection, id: int) -> bool:
    """Also takes an unanswered one off the list. False if it had ended before."""
    handover = records.get_handover(db, id, lock=True)
    if handover.state != State.ENDED:
        _close(db, handover, State.ENDED)
    return bool(handover.state != State.ENDED)


def close_overdue() -> None:
    """Also those whose member can no longer be answered."""
    with database.transaction() as db:
        for handover in records.find(db, _SHUT_OUT, _BATCH):
            _close(db, handover, State.ENDED, is_shut_out=True)
        for handover in records.find(db, _OVERDUE, _BATCH):
            state = State.MISSED if handover.state == State.WAITING else State.ENDED
            _close(db, handover, State.RESTORED if handover.has_ended_by_restore else state)


def answer_command(db: Connection, command: StaffCommand) -> str:
    if not command.person.role.is_staff:
        raise BotworkerError(tr(ONLY_STAFF))
    handover = _named_in(db, command)
    if command.has_files:
        raise BotworkerError(tr(NOT_SENT, cause=tr(ONLY_TEXT)))
    if not command.text.strip():
        return tr(HOW_TO_ANSWER, id=handover.id)
    try:
        answer(db, handover.id, command.person, command.text, command.key)
    except Invalid as error:
        raise BotworkerError(error.problems["text"]) from None
    return tr(PASSED_ON)


def hand_back_command(db: Connection, command: StaffCommand) -> str | None:
    """A member may end their own."""
    handover = _named_in(db, command)
    return None if hand_back(db, handover.id) else tr(ALREADY_ENDED, id=handover.id)


def _named_in(db: Connection, command: StaffCommand) -> Any:
    if command.subject is None:
        raise BotworkerError(tr(WHICH, command=command.name))
    person = command.person
    for handover in records.find(db, "id = :id", id=command.subject):
        # A role on a platform comes from one bot's config. One in the web app holds for every bot.
        has_say = person.platform == LOCAL or handover.bot_id == command.bot.id
        is_own = handover.person == str(person) and not person.is_anonymous
        if is_own or (has_say and person.role.is_staff):
            return handover
    raise BotworkerError(tr(NOT_MINE, id=command.subject))


def _close(db: Connection, handover: Any, state: State, *, is_shut_out: bool = False) -> None:
    records.set_state(db, handover, state)
    if handover.bot is None:
        return
    to_staff, in_private, in_room = _NOTICES[state]
    notices.tell_moderators(db, handover, state, notices.SHUT_OUT if is_shut_out else to_staff)
    if handover.state not in (State.WAITING, State.TAKEN):
        return  # The bot was not quiet.
    _tell_the_model(db, handover)
    if is_shut_out:
        return
    same = f"(person, bot_id, place) = (:person, :bot_id, :place) AND {IS_QUIET}"
    if records.find(db, same, person=handover.person, bot_id=handover.bot_id, place=handover.place):
        return
    sentence = in_private if handover.is_private else in_room
    notices.tell_member(db, handover, state, sentence, values={"name": handover.username})


def _tell_the_model(db: Connection, handover: Any) -> None:
    """Otherwise it would go on as if the person it called were still to come."""
    said = "\n".join(line["text"] for line in reversed(handover.transcript) if line["is_admin"])
    result = f"A person took over and wrote: {said}" if said else "Nobody from the team answered."
    if handover.has_ended_by_restore and not said:
        result = "The site was restored from a backup, so it is unknown whether a person answered."
    note = note_of("handover", "{}", "ended, so you answer again", result)
    is_hidden = notices.origin_of(handover).event.is_hidden
    db.execute(_TELL_THE_MODEL, {"turn_id": handover.turn_id, "note": note, "is_hidden": is_hidden})
