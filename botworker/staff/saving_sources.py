"""Whose words the post of a saved answer's draft shows.

The post itself records that, since it outlives a draft that is reworded, discarded or saved.
"""

from typing import Any, Literal

from sqlalchemy import Connection, text

from botworker import turns

Source = dict[str, Any]

KEY = "shows"

_POSTS = "botworker.turns WHERE activity = 'post' AND event_key ^@ 'saving:'"
_OF_DRAFT = text(f"SELECT event -> '{KEY}' FROM {_POSTS} AND event_key = :key AND bot_id = :bot_id")
_SHOWING_PERSON = f"""{_POSTS} AND event -> '{KEY}'
    @> jsonb_build_array(jsonb_build_object('person', CAST(:person AS text)))"""


def source(
    part: Literal["question", "answer"],
    person: object,
    *,
    message_id: str | None = None,
    turn_id: int | None = None,
) -> Source:
    """The message is known either by its own id, or by a turn that it got."""
    return {"part": part, "person": str(person), "message_id": message_id, "turn_id": turn_id}


def key_of(draft_id: int) -> str:
    """Drafts of open questions have numbers of their own, under "draft"."""
    return f"saving:{draft_id}"


def of_draft(db: Connection, bot_id: int, draft_id: int) -> list[Source]:
    return list(db.scalar(_OF_DRAFT, {"bot_id": bot_id, "key": key_of(draft_id)}) or ())


def showing_message(part: str = "%") -> str:
    """SQL for the posts that show `:person`'s message `:key`, whose turns are `:own`."""
    return f"""{_POSTS} AND EXISTS (
        SELECT FROM jsonb_to_recordset(event -> '{KEY}')
            AS shown (part text, person text, message_id text, turn_id bigint)
        WHERE shown.person = :person AND part LIKE '{part}'
            AND (message_id = :key OR turn_id = ANY(:own)))"""


def erase_posts(db: Connection, person: str) -> list[int]:
    """End the posts that show the person's words. Returns their messages in the web chat."""
    ids = list(db.scalars(text(f"SELECT id FROM {_SHOWING_PERSON}"), {"person": person}))
    replies = turns.take_back(db, ids)
    for table in ("outbox", "traces"):
        db.execute(text(f"DELETE FROM botworker.{table} WHERE turn_id = ANY(:ids)"), {"ids": ids})
    for id in ids:
        turns.drop_from_event(db, id, KEY)
    return replies
