"""Conversations in which a bot has called for a person: the pages, and the same for scripts."""

from datetime import datetime
from uuid import uuid4

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from botworker import database
from botworker.core.errors import BotworkerError
from botworker.staff import handovers
from botworker.web.access import Staff
from botworker.web.pages import Form, RowId, redirect, render

router = APIRouter()


class Line(BaseModel):
    speaker: str | None
    text: str
    is_admin: bool


class Handover(BaseModel, from_attributes=True):
    id: int
    bot: str | None
    person: str
    username: str | None
    reason: str
    is_open: bool
    created_at: datetime
    ends_at: datetime
    transcript: list[Line] = Field(description="The newest line first.")


class HandoverAnswer(BaseModel):
    text: str
    key: str | None = Field(None, max_length=100, description="The same key posts only once.")


@router.get("/admin/api/handovers", tags=["Handovers"])
def list_handovers(_: Staff) -> list[Handover]:
    """The latest 100, the open ones first."""
    with database.connect() as db:
        return [Handover.model_validate(row) for row in handovers.list_handovers(db)]


@router.post("/admin/api/handovers/{id}/answers", tags=["Handovers"], status_code=204)
def answer_handover(viewer: Staff, id: RowId, answer: HandoverAnswer) -> None:
    """Post to the member, under the bot's account and with your name."""
    with database.transaction() as db:
        handovers.answer(db, id, viewer.username, answer.text, answer.key or uuid4().hex)


@router.post("/admin/api/handovers/{id}/end", tags=["Handovers"], status_code=204)
def end_handover(_: Staff, id: RowId) -> None:
    """Let the bot answer that member again."""
    with database.connect() as db:
        handovers.hand_back(db, id)


@router.get("/admin/handovers", include_in_schema=False)
def handovers_page(request: Request, viewer: Staff) -> Response:
    return render(request, "admin/handovers.html", handovers=list_handovers(viewer))


@router.get("/admin/handovers/{id}", include_in_schema=False)
def handover_page(request: Request, _: Staff, id: RowId) -> Response:
    return _page(request, id)


@router.post("/admin/handovers/{id}", include_in_schema=False)
def answer_by_form(request: Request, viewer: Staff, id: RowId, sent: Form) -> Response:
    words = str(sent.get("text", "")).replace("\r\n", "\n")
    try:
        answer_handover(viewer, id, HandoverAnswer(text=words, key=str(sent.get("key"))[:100]))
    except BotworkerError as error:
        return _page(request, id, words, str(error).removeprefix("text: "))
    return redirect(f"/admin/handovers/{id}", "Your answer is on its way.")


@router.post("/admin/handovers/{id}/end", include_in_schema=False)
def end_by_form(viewer: Staff, id: RowId) -> Response:
    end_handover(viewer, id)
    return redirect(f"/admin/handovers/{id}", "The bot answers this member again.")


def _page(request: Request, id: int, typed: str = "", problem: str = "") -> Response:
    with database.connect() as db:
        values = {"handover": handovers.get_handover(db, id), "key": uuid4().hex}
    status = 422 if problem else 200
    return render(
        request, "admin/handover.html", status=status, typed=typed, problem=problem, **values
    )
