"""The chat's routes for finding messages and people, for unread marks, and for ratings."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from botworker import database
from botworker.platforms.local.chat import Target
from botworker.web.access import Member
from botworker.web.chat import messages, presence, ratings, reading
from botworker.web.chat.api import Id

router = APIRouter(prefix="/api/chat", tags=["Chat"])

PAGE = 30


class Found(BaseModel):
    users: list[presence.User]
    messages: list[messages.Message]
    next_before: int | None = Field(description="Send it as `before` for older messages.")


@router.get("/search")
def search(
    viewer: Member, q: Annotated[str, Query(min_length=1, max_length=200)], before: Id = None
) -> Found:
    """Up to 10 people by name, and a page of 30 messages that you can read, the newest first.

    A message is found if its text and its files' names have every word and "quoted phrase".
    """
    with database.connect() as db:
        users = [] if before else presence.named(db, q)
        found = messages.search(db, viewer.id, q, before, PAGE + 1)
    next_before = found[PAGE - 1].id if len(found) > PAGE else None
    return Found(users=users, messages=found[:PAGE], next_before=next_before)


@router.get("/unread")
def list_unread(viewer: Member) -> list[reading.Unread]:
    """The rooms and DMs in which there is something that you have not read."""
    with database.connect() as db:
        return reading.unread(db, viewer.id)


@router.post("/read", status_code=204)
def mark_read(viewer: Member, mark: reading.ReadMark) -> None:
    """Say that you have read a room or a DM up to a message."""
    with database.connect() as db:
        messages.require_place(db, Target(mark.room_id, mark.to_user_id))
        reading.mark_read(db, viewer.id, mark)


@router.post("/ratings", status_code=204)
def rate_answer(viewer: Member, rating: ratings.Rating) -> None:
    """Rate a bot's message up or down. A later rating replaces yours."""
    with database.transaction() as db:
        ratings.rate(db, viewer.id, rating)
