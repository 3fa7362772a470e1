"""Telling a bot's moderators something, in the chat where they already are."""

from collections.abc import Sequence

from sqlalchemy import Connection, text

from botworker.activities import door
from botworker.activities.posts import post_to
from botworker.core.errors import Invalid
from botworker.core.event import LOCAL, Choice, Place

_WRITTEN = text("SELECT settings ->> 'staff_place' FROM botworker.bot_settings WHERE bot_id = :id")


def staff_place_of(db: Connection, bot_id: int) -> Place | None:
    """None if the bot has none, or if it no longer exists."""
    written = db.scalar(_WRITTEN, {"id": bot_id})
    try:
        return door.find_place(db, written) if written else None
    except Invalid:
        return None


def is_open_room(place: Place | None) -> bool:
    """Every member of the web chat can read its rooms, so such a staff place is no secret."""
    return bool(place and place.platform == LOCAL and not place.is_dm)


def tell_staff(
    db: Connection,
    bot_id: int,
    words: str,
    *,
    key: str,
    why: str,
    choices: Sequence[Choice] = (),
    about: str | None = None,
) -> bool:
    """Posts once for each key. False if the bot has no staff place.

    `about` is the person whose words the post holds, so that their erasure finds it.
    """
    if place := staff_place_of(db, bot_id):
        post_to(db, bot_id, place, words, key=key, why=why, choices=choices, about=about)
    return place is not None
