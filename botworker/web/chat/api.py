"""The chat's JSON routes and its event stream."""

from collections import Counter
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Path, Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel, Field

from botworker import database, turns
from botworker.accounts.once import once
from botworker.core.errors import Invalid
from botworker.core.event import local_person
from botworker.operations import deleting
from botworker.platforms.local.chat import Target
from botworker.web.access import Member
from botworker.web.chat import changes, choices, messages, presence
from botworker.web.chat.cursor import LAST_ID, Cursor
from botworker.web.chat.hub import hub
from botworker.web.chat.stream import Stream

router = APIRouter(prefix="/api/chat", tags=["Chat"])

MAX_STREAMS_PER_USER = 20

_open_streams: Counter[int] = Counter()

Id = Annotated[int | None, Query(ge=1, le=LAST_ID)]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=LAST_ID)]


class Rooms(BaseModel):
    rooms: list[presence.Room]


class Users(BaseModel):
    users: list[presence.User]


class History(BaseModel):
    messages: list[messages.Message]
    next_before: int | None = Field(description="Send it as `before` for the older page.")
    next_after: int | None = Field(None, description="Send it as `after` for the newer page.")


class Deleted(BaseModel):
    ids: list[int] = Field(description="The message, and the bots' posts that went with it.")


class NewMessage(BaseModel):
    room_id: int | None = Field(None, ge=1, le=LAST_ID)
    to_user_id: int | None = Field(None, ge=1, le=LAST_ID)
    body: str
    attachments: list[str] = Field(
        default_factory=list, description="Up to 4 ids from `POST /api/chat/attachments`."
    )


class StopRequest(BaseModel):
    turn_id: int = Field(ge=1, lt=2**63, description="From a `working` or `draft` event.")


class Stopped(BaseModel):
    stopped: bool = Field(description="False if the answer has ended already, or is not for you.")


@router.get("/rooms")
def list_rooms(viewer: Member, limit: Limit = 1000, offset: Offset = 0) -> Rooms:
    """The open rooms."""
    with database.connect() as db:
        return Rooms(rooms=presence.rooms(db, viewer.id, limit, offset))


@router.get("/online")
def list_online(viewer: Member, limit: Limit = 1000, offset: Offset = 0) -> Users:
    """Every active bot, then the people who had a page open in the last two minutes."""
    with database.connect() as db:
        found = presence.online(db, limit, offset)
        return Users(users=presence.with_availability(db, viewer.id, found))


@router.get("/dms", summary="List DMs")
def list_dms(viewer: Member, limit: Limit = 50, offset: Offset = 0) -> Users:
    """Those with whom you have lately exchanged DMs, newest first."""
    with database.connect() as db:
        found = presence.partners(db, viewer.id, limit, offset)
        return Users(users=presence.with_availability(db, viewer.id, found))


@router.get("/messages")
def read_messages(
    viewer: Member,
    room_id: Id = None,
    to_user_id: Id = None,
    before: Id = None,
    after: Annotated[int | None, Query(ge=0, le=LAST_ID)] = None,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> History:
    """The latest messages of a room, or between you and one user. A page is oldest first.

    With `before` it holds the last messages below that id, and with `after` the first above it.
    """
    if before and after is not None:
        raise Invalid({"after": "give either before or after"})
    with database.connect() as db:
        place = Target(room_id, to_user_id)
        found = messages.history(db, viewer.id, place, limit + 1, before=before, after=after)
    if after is not None:
        next_after = found[limit - 1].id if len(found) > limit else None
        return History(messages=found[:limit], next_before=None, next_after=next_after)
    page = found[-limit:]
    return History(messages=page, next_before=page[0].id if len(found) > limit else None)


@router.post("/messages", status_code=201)
def send_message(
    viewer: Member,
    new: NewMessage,
    idempotency_key: Annotated[str | None, Header(max_length=200)] = None,
) -> messages.Message:
    """Post to a room or to one user. Each user may send 30 messages a minute, then gets 429.

    A request that repeats an `Idempotency-Key` posts nothing, and gets the first one's message.
    """
    try:
        with database.transaction() as db:
            place = Target(new.room_id, new.to_user_id)
            send = partial(messages.send, db, viewer.id, place, new.body, new.attachments)
            key = idempotency_key and f"message {idempotency_key}"
            return messages.by_id(db, once(db, viewer.id, key, send))
    except messages.TooFast as refusal:
        raise HTTPException(429, str(refusal), {"Retry-After": "60"}) from None


@router.delete("/messages/{id}")
def delete_message(viewer: Member, id: Annotated[int, Path(ge=1, le=LAST_ID)]) -> Deleted:
    """Delete a message of yours, with its files, its copies and the bots' answers to it."""
    with database.transaction() as db:
        return Deleted(ids=deleting.delete_message(db, viewer.id, id))


@router.post("/choices")
def press_button(viewer: Member, given: choices.Press) -> choices.Pressed:
    """Choose one of a message's `choices`. Whether you may is checked now."""
    with database.transaction() as db:
        return choices.press(db, viewer.id, given)


@router.post("/stop")
def stop_answer(viewer: Member, answer: StopRequest) -> Stopped:
    """Stop a bot's answer to a message of yours. Nothing of it is posted."""
    with database.connect() as db:
        stopped = turns.stop(db, answer.turn_id, str(local_person(viewer.id)), winds_up=True)
        if stopped:
            changes.announce_stop(db, answer.turn_id)
    return Stopped(stopped=stopped)


async def _stream_slot(viewer: Member) -> AsyncIterator[None]:
    """Held until the response ends."""
    if _open_streams[viewer.id] >= MAX_STREAMS_PER_USER:
        refusal = f"You have {MAX_STREAMS_PER_USER} chats open already. Close one of them."
        raise HTTPException(429, refusal, {"Retry-After": "10"})
    _open_streams[viewer.id] += 1
    try:
        yield
    finally:
        _open_streams[viewer.id] -= 1


@router.get(
    "/stream",
    response_class=StreamingResponse,
    responses={200: {"content": {EventSourceResponse.media_type: {}}}},
    dependencies=[Depends(_stream_slot)],
)
async def stream_events(
    request: Request,
    viewer: Member,
    after: str | None = None,
    last_event_id: Annotated[str | None, Header()] = None,
) -> EventSourceResponse:
    """Server-sent events, without end: `ready`, each `message`, `working` when the list of
    bots that owe a reply changes, and `draft` with all of an answer so far. A draft with an empty
    `body` takes the preview away. Drafts may be skipped; the reply itself is a `message`.
    `deleted` has the `ids` of deleted messages, `stopped` those whose answer was stopped, and
    `settled` those whose choices are no longer open.

    To resume with nothing missing or doubled, send the last event's id as `Last-Event-ID` or
    `after`. A message's id works too, but misses a lower id that commits later. One user may
    have 20 streams open, then gets 429.
    """
    resumed = last_event_id or after
    asked = Cursor.parse(resumed) if resumed else None
    present = await run_in_threadpool(_present_cursor)
    hub.start(present)
    # An id from the future, as after a restore from backup, must not hide new messages.
    cursor = asked.up_to(present.high) if asked else present
    events = Stream(request, viewer.id, cursor).events()
    return EventSourceResponse(events, headers={"X-Accel-Buffering": "no"})


def _present_cursor() -> Cursor:
    with database.connect() as db:
        return messages.present_cursor(db)
