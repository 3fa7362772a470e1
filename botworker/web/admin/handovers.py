"""Conversations in which a bot has called for a person: the pages, and the same for scripts."""

import hashlib
from datetime import datetime
from uuid import uuid4

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from botworker import database
from botworker.core.errors import BotworkerError
from botworker.staff.handovers import answering, notices, records
from botworker.web.access import Staff
from botworker.web.chat.attachments import as_response
from botworker.web.pages import Form, RowId, redirect, render

router = APIRouter()


class Line(BaseModel):
    speaker: str | None
    text: str
    is_admin: bool = Field(description="A moderator or an admin wrote it.")
    files: list[str] = Field([], description="Ids, for `/admin/handovers/ID/files/FILE_ID`.")


class Handover(BaseModel, from_attributes=True):
    id: int
    bot: str | None
    person: str
    username: str | None
    reason: str
    state: records.State
    is_open: bool = Field(description="The bot keeps quiet.")
    created_at: datetime
    ends_at: datetime
    transcript: list[Line] = Field(description="The newest line first.")


class HandoverAnswer(BaseModel):
    text: str
    key: str | None = Field(None, max_length=100, description="The same key posts only once.")


@router.get("/admin/api/handovers", tags=["Handovers"])
def list_handovers(_: Staff) -> list[Handover]:
    """All that have not ended, and then the latest 100 that have."""
    with database.connect() as db:
        return [Handover.model_validate(row) for row in records.list_handovers(db)]


@router.post("/admin/api/handovers/{id}/answers", tags=["Handovers"], status_code=204)
def answer_handover(viewer: Staff, id: RowId, answer: HandoverAnswer) -> None:
    """Post to the member, under the bot's account and with your name."""
    with database.transaction() as db:
        answering.answer(db, id, viewer.person, answer.text, answer.key or uuid4().hex)


@router.post("/admin/api/handovers/{id}/end", tags=["Handovers"], status_code=204)
def end_handover(_: Staff, id: RowId) -> None:
    """Let the bot answer that member again, or close a handover that nobody has answered."""
    with database.transaction() as db:
        answering.hand_back(db, id)


@router.get("/admin/handovers", include_in_schema=False)
def handovers_page(request: Request, viewer: Staff) -> Response:
    return render(request, "admin/handovers.html", handovers=list_handovers(viewer))


@router.get("/admin/handovers/{id}", include_in_schema=False)
def handover_page(request: Request, _: Staff, id: RowId) -> Response:
    return _page(request, id)


@router.get("/admin/handovers/{id}/files/{file_id}", include_in_schema=False)
def handover_file(_: Staff, id: RowId, file_id: str) -> Response:
    with database.connect() as db:
        return as_response(records.file_of(db, id, file_id))


@router.post("/admin/handovers/{id}", include_in_schema=False)
def answer_by_form(request: Request, viewer: Staff, id: RowId, sent: Form) -> Response:
    words = str(sent.get("text", "")).replace("\r\n", "\n")
    # A double click posts once. Other words from a page reached with Back are a new answer.
    key = hashlib.sha256(f"{sent.get('once') or uuid4()} {words}".encode()).hexdigest()
    try:
        answer_handover(viewer, id, HandoverAnswer(text=words, key=key))
    except BotworkerError as error:
        return _page(request, id, words, str(error).removeprefix("text: "))
    return redirect(f"/admin/handovers/{id}", "Your answer is on its way.")


@router.post("/admin/handovers/{id}/end", include_in_schema=False)
def end_by_form(viewer: Staff, id: RowId) -> Response:
    end_handover(viewer, id)
    return redirect(f"/admin/handovers/{id}", "The handover has ended.")


def _page(request: Request, id: int, typed: str = "", problem: str = "") -> Response:
    with database.connect() as db:
        handover = records.get_handover(db, id)
        values = {"handover": handover, "files": records.files_of(db, handover)}
        values |= {"place": notices.place_name(db, handover)}
    origin = notices.origin_of(handover).event
    values |= {"link": origin.link, "platform": origin.place.platform}
    status = 422 if problem else 200
    return render(
        request, "admin/handover.html", status=status, typed=typed, problem=problem, **values
    )
