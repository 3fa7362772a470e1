"""`/v1`: a bot as a model, for any client of OpenAI's Chat Completions API."""

import json
import time
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Annotated, Any
from uuid import uuid4

import anyio
from fastapi import APIRouter, Depends, Header, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import JSONResponse, StreamingResponse

from botworker import database, turns
from botworker.accounts.credentials import Viewer
from botworker.bots.store import Record, find_bot, list_bots
from botworker.core.event import Role, local_person
from botworker.core.turn import Outcome
from botworker.network.previews import Preview
from botworker.platforms.direct.api import ApiChat
from botworker.platforms.direct.exchanges import KeyReused
from botworker.web.access import Bearer, identify
from botworker.web.direct.chat_request import ChatRequest
from botworker.web.direct.errors import openai_error
from botworker.web.direct.sent_text import SentText, StartedAnew
from botworker.web.direct.waiting import progress_of
from botworker.web.lines import Lines
from botworker.web.uploads import reading_files

router = APIRouter(prefix="/v1", tags=["OpenAI clients"])

# Until then a stream's headers wait for its first text, so that a failure gets its own status.
HEADERS_SECONDS = 20
# A member's further requests to the same bot wait here, where they hold no thread and no money.
MAX_UNFINISHED = 16
LOOK_SECONDS = 0.1

BROKE_OFF = "The model broke off in mid-answer, so the text so far is incomplete. Please ask again."

_lines = Lines("Too many of your requests are waiting. Send fewer at once.", patience_seconds=120)

# The turn has ended, so a client that asked again by itself would only pay again.
_FINAL = {"x-should-retry": "false"}


async def _caller(request: Request, bearer: Bearer) -> Viewer:
    if bearer is None or (viewer := await run_in_threadpool(identify, request)) is None:
        raise HTTPException(401, "Send a botworker token as the API key.")
    return viewer


Caller = Annotated[Viewer, Depends(_caller)]


@router.get("/models")
def list_models(caller: Caller) -> dict[str, Any]:
    """The bots that the token may talk to: the active ones that have local chat."""
    with database.connect() as db:
        return {"object": "list", "data": [_model(b) for b in list_bots(db) if _may_use(caller, b)]}


@router.get("/models/{name}")
def get_model(caller: Caller, name: str) -> dict[str, Any]:
    """One bot, by its username."""
    return _model(_bot_named(caller, name))


@router.post("/chat/completions")
async def create_completion(
    request: Request,
    caller: Caller,
    asked: ChatRequest,
    idempotency_key: Annotated[str | None, Header(max_length=255)] = None,
) -> Response:
    """The bot's answer to the last of `messages`. The bot's own settings decide how it answers.

    A request that repeats an `Idempotency-Key` gets the same answer, and costs nothing more.
    """
    asked.check_tool_choice()
    turn_id = await _admitted(request, caller, asked, idempotency_key or uuid4().hex)
    progress = _watched(request, caller, turn_id, stops=idempotency_key is None)
    head = {"id": f"chatcmpl-{turn_id}", "created": int(time.time()), "model": asked.model}
    news, started, sent = None, time.monotonic(), SentText(turn_id)
    async for news in progress:
        if not isinstance(news, Preview):
            sent.saw(news)
        if isinstance(news, Preview) or not news.is_done:
            has_text = isinstance(news, Preview) and news.text and not news.is_status
            if asked.stream and (has_text or time.monotonic() > started + HEADERS_SECONDS):
                break
    else:
        if failure := _failure(news):
            raise failure
    if asked.stream:
        events = _events(head, news, progress, sent, with_usage=asked.wants_usage)
        return StreamingResponse(events, 200, {"X-Accel-Buffering": "no"}, "text/event-stream")
    assert news
    choice = {"index": 0, "message": {"role": "assistant", "content": news.reply or ""}}
    choice["finish_reason"] = _finish_reason(news)
    whole = {"object": "chat.completion", "choices": [choice]}
    return JSONResponse(head | whole | {"usage": _usage(news)})


async def _admitted(request: Request, caller: Viewer, asked: ChatRequest, key: str) -> int:
    """Makes the turn, once the member has few enough of them. Returns its id."""
    async with _lines.first_in((caller.id, asked.model.lower())):
        while not await request.is_disconnected():
            if bot := await run_in_threadpool(_bot_with_room, caller, asked.model, key):
                limiter = reading_files if asked.has_images else None
                return await anyio.to_thread.run_sync(
                    _open, caller, bot, asked, key, limiter=limiter
                )
            await anyio.sleep(LOOK_SECONDS)
    raise HTTPException(400, "The request was cut off.")


async def _watched(
    request: Request, caller: Viewer, turn_id: int, *, stops: bool
) -> AsyncGenerator[Any]:
    """With `stops`, an answer that nobody waits for any more is not written on."""
    news = None
    try:
        async for news in progress_of(ApiChat.type, turn_id):
            if await request.is_disconnected():
                return
            yield news
    finally:
        if stops and not getattr(news, "is_done", False):
            with anyio.CancelScope(shield=True), database.outage_logged():
                await run_in_threadpool(_stop, caller, turn_id)


async def _events(
    head: dict[str, Any],
    first: Any,
    progress: AsyncGenerator[Any],
    sent: SentText,
    *,
    with_usage: bool,
) -> AsyncIterator[str]:
    def chunk(delta: dict[str, str], finish_reason: str | None = None, **more: Any) -> str:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
        body = head | {"object": "chat.completion.chunk", "choices": choices} | more
        return f"data: {json.dumps(body)}\n\n"

    def error(failure: HTTPException) -> str:
        return f"data: {json.dumps(openai_error(failure.status_code, failure.detail))}\n\n"

    yield chunk({"role": "assistant", "content": ""})
    news = last = first
    try:
        while news is not None:
            last = news
            if not isinstance(news, Preview):
                sent.saw(news)
                yield ": waiting\n\n"
            elif not news.is_status and (more := await sent.rest_of(news.text.rstrip())):
                yield chunk({"content": more})
            news = await anext(progress, None)
        if failure := _failure(last):
            yield error(failure)
            return
        if more := await sent.rest_of(last.reply or "", is_whole=True):
            yield chunk({"content": more})
    except StartedAnew:
        await progress.aclose()
        yield error(HTTPException(502, (BROKE_OFF, "stream_interrupted")))
        return
    yield chunk({}, _finish_reason(last))
    if with_usage:
        yield chunk({}, choices=[], usage=_usage(last))
    yield "data: [DONE]\n\n"


def _failure(result: Any) -> HTTPException | None:
    """The reason is for the operator, so the caller gets what a member would be told."""
    if not getattr(result, "is_done", False):
        return HTTPException(504, "The bot did not answer in time.", _FINAL)
    is_care = result.reason.startswith("sent the fixed supportive reply")
    if is_care or result.outcome in (Outcome.REPLIED, Outcome.SILENT):
        return None
    if result.outcome == Outcome.REFUSED and "a minute" in result.reason:
        return HTTPException(429, result.reply, {"Retry-After": "60"})
    status = {Outcome.REFUSED: 400, Outcome.SKIPPED: 403, Outcome.OVER_BUDGET: 429}
    said = result.reply or "The bot did not answer this request."
    detail = (said, "insufficient_quota") if result.outcome == Outcome.OVER_BUDGET else said
    return HTTPException(status.get(result.outcome, 502), detail, _FINAL)


def _finish_reason(result: Any) -> str:
    return "length" if result.is_cut_off else "stop"


def _bot_with_room(caller: Viewer, name: str, key: str) -> Record | None:
    bot, chat = _bot_named(caller, name), ApiChat()
    with database.connect() as db:
        unfinished = chat.count_unfinished(db, bot["id"], str(local_person(caller.id)))
        has_room = unfinished < MAX_UNFINISHED or chat.find(db, bot["id"], caller.id, key)
    return bot if has_room else None


def _open(caller: Viewer, bot: Record, asked: ChatRequest, key: str) -> int:
    person = str(local_person(caller.id))
    role = caller.role if caller.bot_ids is None else Role.MEMBER
    event = {"user_id": caller.id, "username": caller.username, "role": role}
    messages = asked.stored_messages(person)
    with database.transaction() as db:
        try:
            return ApiChat().open(db, bot["id"], event, {"messages": messages}, key)
        except KeyReused as error:
            raise HTTPException(409, str(error), _FINAL) from None


def _stop(caller: Viewer, turn_id: int) -> None:
    with database.connect() as db:
        turns.stop(db, turn_id, str(local_person(caller.id)))


def _bot_named(caller: Viewer, name: str) -> Record:
    with database.connect() as db:
        if (bot := find_bot(db, name)) and _may_use(caller, bot):
            return bot
    said = f"There is no bot named {name[:100]!r} that this token may use. See /v1/models."
    raise HTTPException(404, (said, "model_not_found"))


def _may_use(caller: Viewer, bot: Record) -> bool:
    is_on = bot["is_active"] and bot["activities"].get(ApiChat.config_from, {}).get("is_enabled")
    return bool(is_on) and (caller.bot_ids is None or bot["id"] in caller.bot_ids)


def _model(bot: Record) -> dict[str, Any]:
    created = int(bot["created_at"].timestamp()) if bot["created_at"] else 0
    return {"id": bot["username"], "object": "model", "created": created, "owned_by": "botworker"}


def _usage(result: Any) -> dict[str, int]:
    read, written = int(result.input), int(result.output)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
