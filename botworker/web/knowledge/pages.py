"""The pages of the knowledge bases. Their forms are sent to the API."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from botworker import database
from botworker.attachments.intake import MAX_BYTES
from botworker.bots.knowledge_use import bots_using, deletion_question
from botworker.core.errors import NotFound
from botworker.database.heartbeats import live_processes
from botworker.web.access import Admin
from botworker.web.knowledge import answers_api, api
from botworker.web.pages import render

router = APIRouter(prefix="/admin/knowledge", include_in_schema=False)

SHOWN_DOCUMENTS = 300
SHOWN_GAPS = 10


@router.get("")
def bases_page(request: Request, viewer: Admin) -> Response:
    return render(request, "knowledge/list.html", bases=api.list_bases(viewer))


@router.get("/{name}")
def base_page(
    request: Request, viewer: Admin, name: str, q: Annotated[str, Query(max_length=2000)] = ""
) -> Response:
    base = api.get_base(viewer, name)
    with database.connect() as db:
        has_beat = any(process["role"] == "beat" for process in live_processes(db))
        bots, question = bots_using(db, base.name), deletion_question(db, base.name)
    try:
        passages = api.search_base(viewer, name, q) if q.strip() else []
    except NotFound:
        passages = []
    return render(
        request,
        "knowledge/base.html",
        base=base,
        has_beat=has_beat,
        bots=bots,
        deletion_question=question,
        max_bytes=MAX_BYTES,
        documents=api.list_documents(viewer, name, SHOWN_DOCUMENTS),
        gaps=answers_api.list_unanswered(viewer, name)[:SHOWN_GAPS],
        q=q,
        passages=passages,
    )
