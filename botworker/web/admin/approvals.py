"""Calls of tools that wait for a yes: the page for moderators, and the same for scripts."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Path, Query, Request, Response
from pydantic import BaseModel, Field

from botworker import database
from botworker.accounts.credentials import Viewer
from botworker.staff.approvals import deciding, records
from botworker.staff.approvals.notices import outcome_of
from botworker.staff.approvals.records import State
from botworker.web.access import Staff
from botworker.web.pages import redirect, render

router = APIRouter()

Id = Annotated[int, Path(ge=1, lt=2**63)]
PENDING_SHOWN, CLOSED_SHOWN = 50, 20


class ApprovalRequest(BaseModel):
    id: int
    state: State
    bot: str | None
    turn_id: int
    person: str | None = Field(description="Who asked, as `PLATFORM:ID`. None for a schedule.")
    username: str | None
    place: str
    tool: str
    arguments: dict[str, Any]
    approval: Literal["member", "moderator"] = Field(description="Who is asked.")
    reason: str | None = Field(description="Why it was denied or cancelled.")
    decided_by: str | None
    decider_name: str | None
    decided_at: datetime | None
    created_at: datetime
    expires_at: datetime


class Denial(BaseModel, extra="forbid"):
    reason: str = Field("", max_length=deciding.MAX_REASON_CHARS, description="For the asker.")


@router.get("/admin/api/approvals", tags=["Approvals"])
def list_approvals(
    viewer: Staff, closed: bool = False, limit: Annotated[int, Query(ge=1, le=10_000)] = 1000
) -> list[ApprovalRequest]:
    """Those that wait, the oldest first. With `closed`, past ones, the newest first."""
    with database.connect() as db:
        found = records.list_requests(db, viewer.person, closed=closed, limit=limit)
    return [ApprovalRequest(**one.described()) for one in found]


@router.get("/admin/api/approvals/{id}", tags=["Approvals"])
def get_approval(viewer: Staff, id: Id) -> ApprovalRequest:
    """One request, whatever has become of it."""
    with database.connect() as db:
        return ApprovalRequest(**records.get_request(db, id, viewer.person).described())


@router.post("/admin/api/approvals/{id}/approve", tags=["Approvals"])
def approve(viewer: Staff, id: Id) -> ApprovalRequest:
    """Let the call run once. A request that is no longer pending gives 409."""
    return ApprovalRequest(**_decide(viewer, id, State.APPROVED).described())


@router.post("/admin/api/approvals/{id}/deny", tags=["Approvals"])
def deny(viewer: Staff, id: Id, denial: Denial | None = None) -> ApprovalRequest:
    """Refuse the call. A request that is no longer pending gives 409."""
    decided = _decide(viewer, id, State.DENIED, denial.reason if denial else "")
    return ApprovalRequest(**decided.described())


@router.get("/admin/approvals", include_in_schema=False)
def approvals_page(request: Request, viewer: Staff) -> Response:
    person = viewer.person
    with database.connect() as db:
        pending = records.list_requests(db, person, limit=PENDING_SHOWN)
        closed = records.list_requests(db, person, closed=True, limit=CLOSED_SHOWN)
        more = records.count_pending(db, person) - len(pending)
    return render(request, "admin/approvals.html", pending=pending, closed=closed, more=more)


@router.get("/admin/approvals/{id}", include_in_schema=False)
def approval_page(request: Request, viewer: Staff, id: Id) -> Response:
    with database.connect() as db:
        one = records.get_request(db, id, viewer.person)
    return render(request, "admin/approval.html", one=one)


@router.post("/admin/approvals/{id}", include_in_schema=False)
def decide_by_form(
    viewer: Staff, id: Id, is_yes: Annotated[bool, Form()], reason: Annotated[str, Form()] = ""
) -> Response:
    try:
        said = outcome_of(_decide(viewer, id, State.APPROVED if is_yes else State.DENIED, reason))
    except deciding.AlreadyClosed as closed:
        said = str(closed)
    return redirect("/admin/approvals", said.replace("`", ""))


def _decide(viewer: Viewer, id: int, state: State, reason: str = "") -> records.Request:
    with database.transaction() as db:
        return deciding.decide(db, id, viewer.person, state, reason)
