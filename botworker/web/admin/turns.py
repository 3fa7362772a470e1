"""The list of turns, and one turn's story."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from botworker import database
from botworker.accounts.once import once as do_once
from botworker.bots.store import list_bots
from botworker.core.turn import RETRYABLE, Mode, Outcome
from botworker.engine import records
from botworker.web.access import Admin
from botworker.web.admin.parameters import Before, BotFilter, OutcomeFilter, TurnId
from botworker.web.pages import redirect, render

router = APIRouter(prefix="/admin/turns", include_in_schema=False)

PAGE = 50


@router.get("")
def turn_list(
    request: Request,
    _: Admin,
    bot_id: BotFilter = None,
    outcome: OutcomeFilter = None,
    before: Before = None,
    q: str = "",
) -> Response:
    with database.connect() as db:
        turns = records.list_turns(
            db, bot_id=bot_id, outcome=outcome, before=before, limit=PAGE + 1, containing=q
        )
        bots = list_bots(db)
    return render(
        request,
        "admin/turns.html",
        turns=turns[:PAGE],
        has_older=len(turns) > PAGE,
        before=before,
        bots=bots,
        outcomes=["pending", *Outcome],
        chosen={"bot_id": bot_id or "", "outcome": outcome or "", "q": q},
    )


@router.get("/{turn_id}")
def turn_page(request: Request, _: Admin, turn_id: TurnId) -> Response:
    with database.connect() as db:
        turn = records.get_turn(db, turn_id)
        turn["in_flight"] = records.calls_in_flight(db, turn_id)
    can_retry = turn["outcome"] in RETRYABLE and turn["mode"] == Mode.NORMAL
    return render(request, "admin/turn.html", turn=turn, can_retry=can_retry)


@router.post("/{turn_id}/retry")
def retry(viewer: Admin, turn_id: TurnId, once: Annotated[str, Form()] = "") -> Response:
    with database.transaction() as db:
        do_once(db, viewer.id, once and f"retry {once}", partial(records.retry_turn, db, turn_id))
    return redirect(f"/admin/turns/{turn_id}", "The turn will run again.")
