"""What the member and the moderators are told about a handover. Each notice is posted once."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, text

from botworker.activities.posts import Origin, post_back
from botworker.bots.languages import speaking_as
from botworker.core.event import Choice
from botworker.core.language import N_, tr
from botworker.core.text import shortened
from botworker.staff.approvals.arguments import code_span
from botworker.staff.handovers.records import CRISIS_REASON, page_of
from botworker.staff.place import is_open_room, staff_place_of, tell_staff

QUOTE_CHARS = 1200

SHARED_ON_PAGE = N_(
    "I have called a person. The team can read your last message, my note of what you need, and "
    "what you send here until I am back. They see nothing else of this chat."
)
SHARED_IN_STAFF_PLACE = N_(
    "I have called a person. The team can read your last message and my note of what you need. "
    "What you send here until I am back is also posted in their own channel. "
    "They see nothing else of this chat."
)
JOINED_ON_PAGE = N_("A person has joined. Until I am back, the team can read what you send here.")
JOINED_FROM_STAFF_PLACE = N_(
    "A person has joined. Until I am back, what you send here is posted in the team's own channel."
)
CRISIS_TO_MEMBER = N_(
    "I have let this community's moderators know that you may need support. I did not show them "
    "what you wrote. They may not see it soon, so please do not wait for them to get help."
)
SIGNED = N_("From {name}, a person on the team:\n\n{words}")
BACK = N_("I am back, and will answer your messages again.")
BACK_IN_ROOM = N_("@{name} I am back, and will answer your messages again.")
NOBODY_CAME = N_(
    "Nobody from the team has come yet, so I will answer your messages again. "
    "They can still see your request, and may answer it later."
)
NOBODY_CAME_IN_ROOM = N_(
    "@{name} Nobody from the team has come yet, so I will answer your messages again. "
    "They can still see your request, and may answer it later."
)
RESTORED = N_(
    "This site was restored from a backup, so I cannot tell what became of your request for a "
    "person. I will answer your messages again, and the team can still see the request."
)
RESTORED_IN_ROOM = N_(
    "@{name} This site was restored from a backup, so I cannot tell what became of your request "
    "for a person. I will answer your messages again, and the team can still see the request."
)

CALLED_IN_PRIVATE = N_("Handover {id}: {name} needs a person, in a private chat with me.\n<{page}>")
CALLED_IN_ROOM = N_("Handover {id}: {name} needs a person, in {place}. My note:\n{words}\n<{page}>")
CRISIS_TO_STAFF = N_(
    "Handover {id}: {name} wrote something to me that suggests a crisis. I have told them where to "
    "find help, and that you were notified. Their words are not shown.\n<{page}>"
)
ASKED_AT = N_("The message: <{link}>")
WROTE = N_("Handover {id}: {name} writes:\n{words}")
WROTE_WITH_FILES = N_("Handover {id}: {name} writes:\n{words}\nWith files, which are at <{page}>")
TAKEN = N_("Handover {id}: {moderator} has answered {name}.")
MISSED = N_(
    "Handover {id}: nobody has answered {name}, so I am back. You can still answer.\n<{page}>"
)
IN_DOUBT = N_(
    "Handover {id} was open in the backup that was restored, so I cannot tell what became of it. "
    "I am back, and you can still answer.\n<{page}>"
)
SHUT_OUT = N_("Handover {id} has ended, because its member is blocked, banned or deactivated.")
ENDED = N_("Handover {id} with {name} has ended.")

# What an open room is told of a handover that began where its readers could not see it.
NEEDS_STAFF = N_(
    "Handover {id} needs a moderator. Every member can read this room, so the rest is only at "
    "<{page}>"
)
IS_URGENT = N_(
    "Handover {id} is urgent. Every member can read this room, so the rest is only at <{page}>"
)
HAS_NEWS = N_("Handover {id} has a new message at <{page}>")
_IN_AN_OPEN_ROOM = {
    CRISIS_TO_STAFF: IS_URGENT,
    IN_DOUBT: IN_DOUBT,
    SHUT_OUT: SHUT_OUT,
    WROTE: HAS_NEWS,
    WROTE_WITH_FILES: HAS_NEWS,
    TAKEN: N_("Handover {id}: {moderator} has answered."),
    ENDED: N_("Handover {id} has ended."),
}


def origin_of(handover: Any) -> Origin:
    return Origin(handover.bot_id, handover.activity, handover.event)


def tell_member(
    db: Connection,
    handover: Any,
    key: str,
    sentence: str,
    choices: Sequence[Choice] = (),
    values: Mapping[str, str] | None = None,
) -> bool:
    """False if the key has been used."""
    key, why = f"handover:{handover.id}:member:{key}", f"it spoke for handover {handover.id}"
    with speaking_as(db, handover.bot_id):
        words = tr(sentence, **values or {})
    return post_back(db, origin_of(handover), words, key=key, why=why, choices=choices)


def tell_what_is_shared(db: Connection, handover: Any, key: str, *, is_call: bool) -> None:
    """Only after this is anything that the member writes passed on to the staff place."""
    is_relayed = bool(staff_place_of(db, handover.bot_id)) and not _is_discreet(db, handover)
    update = text("UPDATE botworker.handovers SET is_relayed = :is_relayed WHERE id = :id")
    db.execute(update, {"id": handover.id, "is_relayed": is_relayed})
    if not handover.is_private:
        return
    if is_call:
        words = SHARED_IN_STAFF_PLACE if is_relayed else SHARED_ON_PAGE
    else:
        words = JOINED_FROM_STAFF_PLACE if is_relayed else JOINED_ON_PAGE
    with speaking_as(db, handover.bot_id):
        back = Choice(tr("Back to the bot"), "handback", handover.id, "🔙")
    tell_member(db, handover, f"shared:{key}", words, [back])


def tell_of_message(
    db: Connection, handover: Any, key: str, words: str, *, has_files: bool
) -> None:
    if handover.is_relayed or _is_discreet(db, handover):
        tell_moderators(db, handover, key, WROTE_WITH_FILES if has_files else WROTE, words)


def tell_moderators(
    db: Connection, handover: Any, key: str, sentence: str, words: str = "", moderator: str = ""
) -> None:
    origin, has_choices = origin_of(handover).event, sentence not in (TAKEN, ENDED, SHUT_OUT)
    if _is_discreet(db, handover):
        sentence = _IN_AN_OPEN_ROOM.get(sentence, NEEDS_STAFF)
    with speaking_as(db, handover.bot_id):
        post = tr(
            sentence,
            id=handover.id,
            name=code_span(f"{handover.username or '?'} ({handover.person})"),
            place=code_span(place_name(db, handover)),
            words="```\n{}\n```".format(shortened(words, QUOTE_CHARS).replace("```", "'''")),
            page=page_of(handover),
            moderator=code_span(moderator),
        )
        if sentence == CALLED_IN_ROOM and origin.link:
            post += "\n" + tr(ASKED_AT, link=origin.link)
        choices = [
            Choice(tr("Answer"), "answer", handover.id, "💬"),
            Choice(tr("Hand back"), "handback", handover.id, "🔙"),
        ]
    tell_staff(
        db,
        handover.bot_id,
        post,
        key=f"handover:{handover.id}:staff:{key}",
        why=f"it told the staff of handover {handover.id}",
        choices=choices if has_choices else (),
        about=handover.person,
    )


def _is_discreet(db: Connection, handover: Any) -> bool:
    """Whether the staff place has readers who must learn neither the name nor the words."""
    is_public = is_open_room(origin_of(handover).event.place)
    # A sign of a crisis is nothing to point other members to, wherever it was written.
    is_for_staff_only = not is_public or handover.reason == CRISIS_REASON
    return is_for_staff_only and is_open_room(staff_place_of(db, handover.bot_id))


def place_name(db: Connection, handover: Any) -> str:
    name = handover.event.get("channel_name")
    if room := handover.event.get("room_id"):
        name = db.scalar(text("SELECT name FROM chat_rooms WHERE id = :id"), {"id": room})
    return f"#{name.lstrip('#')}" if name else str(handover.place).replace(":ch:", ":", 1)
