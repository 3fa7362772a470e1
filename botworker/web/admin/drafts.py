"""Answers to open questions that wait for a moderator: the page, and the same for scripts."""

from datetime import datetime
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from botworker import database
from botworker.accounts.rooms import list_rooms
from botworker.core.errors import BotworkerError
from botworker.core.event import LOCAL, Person
from botworker.open_questions import records, review
from botworker.open_questions.records import State
from botworker.web.access import Staff
from botworker.web.pages import Form, RowId, redirect, render

router = APIRouter()


class Draft(BaseModel, from_attributes=True):
    id: int
    bot: str | None
    place: str
    asker: str | None
    link: str | None
    question: str
    answer: str
    drafted_at: datetime
    is_pending: bool
    state: str = Field(description="`in_review`, `approved` or `dropped`.")
    decider: str | None
    outcome: str | None = Field(description="`replied` once the answer is posted.")
    reason: str | None


class Approval(BaseModel):
    text: str | None = Field(None, description="It is posted in place of the draft.")


@router.get("/admin/api/drafts", tags=["Drafts"])
def list_drafts(_: Staff) -> list[Draft]:
    """The oldest 100 that wait, and then the latest 20 that are closed."""
    with database.connect() as db:
        return [Draft.model_validate(one) for one in records.drafts(db)]


@router.post("/admin/api/drafts/{id}/post", tags=["Drafts"], status_code=204)
def post_draft(viewer: Staff, id: RowId, approval: Approval | None = None) -> None:
    """Have the answer posted, unless its question has been answered meanwhile."""
    _decide(viewer, id, State.APPROVED, approval.text if approval else None)


@router.post("/admin/api/drafts/{id}/drop", tags=["Drafts"], status_code=204)
def drop_draft(viewer: Staff, id: RowId) -> None:
    """The bot stays silent."""
    _decide(viewer, id, State.DROPPED, None)


@router.get("/admin/drafts", include_in_schema=False)
def drafts_page(request: Request, viewer: Staff) -> Response:
    return _page(request, viewer)


@router.post("/admin/drafts/{id}", include_in_schema=False)
def decide_by_form(request: Request, viewer: Staff, id: RowId, sent: Form) -> Response:
    typed, is_approved = str(sent.get("text", "")), sent.get("decision") == "post"
    state = State.APPROVED if is_approved else State.DROPPED
    try:
        return redirect("/admin/drafts", _decide(viewer, id, state, typed if is_approved else None))
    except BotworkerError as error:
        refused = {"id": id, "text": typed, "problem": str(error)}
    return _page(request, viewer, status=422, refused=refused)


def _page(request: Request, viewer: Staff, **values: Any) -> Response:
    with database.connect() as db:
        values["room_names"] = {f"{LOCAL}:{one['id']}": one["name"] for one in list_rooms(db)}
    return render(request, "admin/drafts.html", drafts=list_drafts(viewer), **values)


def _decide(viewer: Staff, id: int, state: State, edited: str | None) -> str:
    with database.transaction() as db:
        person = Person(LOCAL, str(viewer.id), viewer.username)
        return review.decide(db, id, person, state, edited)
