"""Turns and metrics for scripts."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from pydantic import BaseModel, Field

from botworker import database
from botworker.engine import records
from botworker.operations.metrics import Metrics
from botworker.web.access import Admin
from botworker.web.admin.parameters import Before, BotFilter, OutcomeFilter, TurnId

router = APIRouter()


class Turn(BaseModel):
    id: int
    bot_id: int
    bot: str | None
    activity: str
    conversation: str
    member: str | None
    room: str | None
    mode: str = Field(description="`normal`, or `dry_run` or `trial` if it posts nothing.")
    state: str
    outcome: str | None
    reason: str | None
    cost_usd: float
    created_at: datetime
    finished_at: datetime | None
    reply_id: int | None
    next_try_at: datetime | None = Field(description="When the turn's wait ends at the latest.")
    waits_because: str | None = Field(description="Why an unfinished turn is not running.")


class TurnPage(BaseModel):
    turns: list[Turn]
    next_before: int | None


class Attempt(BaseModel):
    created_at: datetime
    provider: str
    model: str
    status: str
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    duration_ms: int
    cost_usd: float
    http_status: int | None
    error_message: str | None


class TurnInFull(Turn):
    event: Any
    worker: str | None
    crashes: int
    attempts: list[Attempt]
    trace: dict[str, Any] | None


@router.get("/admin/api/turns", tags=["Turns"])
def list_turns(
    _: Admin,
    bot_id: BotFilter = None,
    outcome: OutcomeFilter = None,
    before: Before = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> TurnPage:
    """Turns, the newest first, without message text. `next_before` is null on the last page."""
    with database.connect() as db:
        turns = records.list_turns(
            db, bot_id=bot_id, outcome=outcome, before=before, limit=limit + 1
        )
    next_before = turns[limit - 1]["id"] if len(turns) > limit else None
    return TurnPage.model_validate({"turns": turns[:limit], "next_before": next_before})


@router.get("/admin/api/turns/{turn_id}", tags=["Turns"])
def get_turn(_: Admin, turn_id: TurnId) -> TurnInFull:
    """One turn with its model calls and its trace, which holds message text."""
    with database.connect() as db:
        return TurnInFull.model_validate(records.get_turn(db, turn_id))


@router.post("/admin/api/turns/{turn_id}/retry", tags=["Turns"])
def retry_turn(_: Admin, turn_id: TurnId) -> Turn:
    """Run a failed, expired, over-budget or missed turn again, or a waiting one now.

    Any other gives 409.
    """
    with database.transaction() as db:
        records.retry_turn(db, turn_id)
        return Turn.model_validate(records.get_turn(db, turn_id))


@router.get("/metrics", tags=["Monitoring"], response_class=PlainTextResponse)
def metrics(_: Admin) -> PlainTextResponse:
    """Turns, latency, backlog, tokens and spend, in Prometheus's text format."""
    return PlainTextResponse(generate_latest(Metrics()), media_type=CONTENT_TYPE_PLAIN_0_0_4)
