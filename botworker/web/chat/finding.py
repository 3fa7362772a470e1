"""The chat's routes for finding messages and people, for unread marks, and for ratings."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from botworker import database
from botworker.platforms.local.chat import Target
from botworker.web.access import Member
from botworker.web.chat import messages, presence, ratings, reading

router = APIRouter(prefix="/api/chat", tags=["Chat"])


class Found(BaseModel):
    users: list[presence.User]
    messages: list[messages.Message]


@router.get("/search")
def search(viewer: Member, q: Annotated[str, Query(min_length=1, max_length=200)]) -> Found:
    """Up to 10 people by name, and up to 30 messages that you can read, the newest first."""
    with database.connect() as db:
        return Found(users=presence.named(db, q), messages=messages.search(db, viewer.id, q))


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
