"""The moderators' pages of gaps and saved answers. Their forms are sent to the API."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from botworker import database
from botworker.knowledge.bases.store import base_names
from botworker.knowledge.gap_groups import count_only_private
from botworker.staff import saving_handovers
from botworker.web.access import Staff
from botworker.web.knowledge import answers_api
from botworker.web.pages import RowId, render

router = APIRouter(prefix="/admin/answers", include_in_schema=False)

SHOWN_ANSWERS = 100


@router.get("")
def answers_page(
    request: Request,
    viewer: Staff,
    base: Annotated[str, Query(max_length=100)] = "",
    q: Annotated[str, Query(max_length=500)] = "",
) -> Response:
    with database.connect() as db:
        bases = base_names(db)
    if not (base := base.lower() or next(iter(bases), "")):
        return render(request, "knowledge/answers.html", bases=[])
    gaps, answers = (
        answers_api.list_unanswered(viewer, base),
        answers_api.list_answers(viewer, base),
    )
    fitting = [one for one in answers if q.lower() in f"{one.question} {one.answer}".lower()]
    with database.connect() as db:
        hidden = 0 if viewer.is_admin else count_only_private(db, base)
    return render(
        request,
        "knowledge/answers.html",
        bases=bases,
        base=base,
        gaps=gaps,
        hidden=hidden,
        answers=fitting[:SHOWN_ANSWERS],
        total=len(fitting),
        q=q,
    )


@router.get("/from-handover/{id}")
def from_handover_page(request: Request, _: Staff, id: RowId) -> Response:
    with database.connect() as db:
        proposal = saving_handovers.proposal_from(db, id)
    return render(request, "knowledge/from_handover.html", id=id, proposal=proposal)
