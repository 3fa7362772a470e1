"""Trying the editor's unsaved form on a worker."""

from typing import Annotated, Literal
from urllib.parse import urlencode

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, Field

from botworker import database
from botworker.bots import store
from botworker.bots.directory import Directory
from botworker.bots.labels import STEP_TITLES
from botworker.engine.records import get_turn
from botworker.middleware.steps.regex_filter import RegexFilterConfig, RegexFilterMiddleware
from botworker.network import previews
from botworker.operations import questions
from botworker.operations.playground import try_draft
from botworker.staff.approvals.records import State, requests_of_turn
from botworker.web.access import Admin
from botworker.web.bots import form
from botworker.web.bots.typed_steps import meant_pattern
from botworker.web.pages import RowId, render

router = APIRouter(include_in_schema=False)


class Said(BaseModel):
    role: Literal["user", "assistant"]
    content: str


class Trial(form.SentForm):
    message: str
    live: bool = False
    activity: str = "local_chat"
    room_id: int | None = Field(None, ge=1, lt=2**31)
    history: list[Said] = Field(default_factory=list, max_length=100)


class Comparison(form.SentForm):
    live: bool = False


class PatternTrial(RegexFilterConfig):
    message: str = Field("", max_length=16_000)
    before: str | None = None
    """The pattern that the page was loaded with."""


@router.post("/admin/api/bot-editor/playground")
def start_trial(viewer: Admin, trial: Trial) -> dict[str, str]:
    with database.transaction() as db:
        saved = store.bot_with_id(db, trial.bot_id) if trial.bot_id else None
        fields = {"username": "draft"} | form.read_form(trial, saved, Directory.load(db))
        turn_id = try_draft(
            db,
            fields,
            saved,
            viewer.id,
            trial.message,
            live=trial.live,
            kind=trial.activity,
            history=[vars(said) for said in trial.history],
            room_id=trial.room_id,
            is_watched=True,
        )
    return {"url": f"/admin/api/bot-editor/playground/{turn_id}"}


@router.get("/admin/api/bot-editor/playground/{turn_id}")
def trial_result(
    request: Request, _: Admin, turn_id: Annotated[int, Path(ge=1, lt=2**63)]
) -> Response:
    """A piece of the page, or 202 until then, with the answer so far or the calls to decide."""
    with database.connect() as db:
        turn = get_turn(db, turn_id)
        asked = requests_of_turn(db, turn_id) if turn["state"] == "paused" else []
    if waiting := [one for one in asked if one.state == State.PENDING]:
        return render(request, "bots/asked.html", status=202, waiting=waiting)
    if turn["state"] != "done":
        return PlainTextResponse(previews.text_so_far(turn_id), 202)
    trace = turn["trace"] or {}
    return render(request, "bots/result.html", turn=turn, trace=trace, titles=STEP_TITLES)


@router.post("/admin/api/bot-editor/tests")
def start_test_run(viewer: Admin, run: Comparison) -> dict[str, str]:
    with database.transaction() as db:
        saved = store.bot_with_id(db, run.bot_id or 0)
        unsaved = form.read_form(run, saved, Directory.load(db))
        turns = questions.start_run(db, saved, unsaved, viewer.id, live=run.live)
    query = {"turn": turns, "live": run.live, "has_tools": bool(saved["tools"] or unsaved["tools"])}
    return {"url": f"/admin/api/bot-editor/tests/{saved['id']}?{urlencode(query, doseq=True)}"}


@router.get("/admin/api/bot-editor/tests/{bot_id}")
def trial_results(
    request: Request,
    _: Admin,
    bot_id: RowId,
    turn: Annotated[list[int], Query()],
    live: bool = False,
    has_tools: bool = False,
) -> Response:
    """A piece of the page, or 202 until every turn has ended."""
    with database.connect() as db:
        if (results := questions.results_of(db, bot_id, turn)) is None:
            return PlainTextResponse("", 202)
    estimate = None if live else questions.estimate_of(results, has_tools=has_tools)
    return render(request, "bots/comparison.html", results=results, estimate=estimate)


@router.post("/admin/api/bot-editor/pattern")
def try_pattern(_: Admin, trial: PatternTrial) -> dict[str, str]:
    step = trial.model_copy(update={"pattern": meant_pattern(trial.pattern, trial.before)})
    RegexFilterMiddleware.check(step)
    if (result := step.result_for(trial.message)) is None:
        return {"result": "It does not match, so the message passes unchanged."}
    if trial.action == "abort":
        return {"result": "It matches, so the bot stays silent."}
    what = "The model gets" if trial.action == "rewrite" else "The bot replies"
    return {"result": f"It matches. {what}: {result}"}
