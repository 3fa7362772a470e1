"""Trying the editor's unsaved draft on a worker."""

from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import PlainTextResponse

from botworker import database
from botworker.bots import store
from botworker.bots.directory import Directory
from botworker.engine.records import get_turn
from botworker.network import previews
from botworker.operations.playground import try_draft
from botworker.web.access import Admin
from botworker.web.bots import form, steps
from botworker.web.pages import render

router = APIRouter(include_in_schema=False)


class Trial(form.Draft):
    message: str
    live: bool = False
    activity: str = "local_chat"


@router.post("/admin/api/bot-editor/playground")
def start_trial(viewer: Admin, trial: Trial) -> dict[str, str]:
    with database.transaction() as db:
        saved = store.bot_with_id(db, trial.bot_id) if trial.bot_id else None
        fields = {"username": "draft"} | form.read_form(trial, saved, Directory.load(db))
        turn_id = try_draft(
            db, fields, saved, viewer.id, trial.message, live=trial.live, kind=trial.activity
        )
    return {"url": f"/admin/api/bot-editor/playground/{turn_id}"}


@router.get("/admin/api/bot-editor/playground/{turn_id}")
def trial_result(
    request: Request, _: Admin, turn_id: Annotated[int, Path(ge=1, lt=2**63)]
) -> Response:
    """A piece of the page, or 202 with the answer so far until the turn has ended."""
    with database.connect() as db:
        turn = get_turn(db, turn_id)
    if turn["state"] != "done":
        return PlainTextResponse(previews.text_so_far(turn_id), 202)
    trace = turn["trace"] or {}
    return render(request, "bots/result.html", turn=turn, trace=trace, titles=steps.TITLES)
