"""What the website widget calls. These routes take no login, and answer only listed origins.

A guest is known by a random secret that their browser keeps. We store only a hash of it.
"""

import hashlib
import hmac
import ipaddress
import json
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker import database
from botworker.bots.languages import speaking_as
from botworker.core.errors import Invalid
from botworker.core.event import Person
from botworker.core.language import N_, speaking, spoken, tr
from botworker.core.turn import Outcome
from botworker.insights.ratings import Verdict, rate_turn
from botworker.network.previews import Preview
from botworker.platforms.direct.widget import (
    GREETING,
    GUEST,
    MAX_MESSAGE_CHARS,
    WidgetChat,
    WidgetConfig,
)
from botworker.platforms.local.markup import page_html
from botworker.staff.handovers import answering, records
from botworker.staff.handovers.calling import WITH_A_PERSON
from botworker.web.direct.waiting import progress_of
from botworker.web.language import texts_for

router = APIRouter(prefix="/widget/{name}", include_in_schema=False)

NO_ANSWER = N_("I have no answer to that.")
NO_ANSWER_YET = N_("I could not answer in time. Please look here again later.")
SWITCHED_OFF = N_("This assistant is switched off, and cannot answer for now.")
WAS_SWITCHED_OFF = N_("I was switched off before I could answer that.")
TOO_MANY = N_(
    "That is all the messages that I can take from here this hour. Please try again later."
)
WRONG_LENGTH = N_("Please write between 1 and {limit:,} characters.")
PASSED_ON = N_("*Passed on to the team. Their answer will appear here.*")
RETRYING = N_("I'm having trouble reaching my model, and will keep trying…")

_WAS_OFF = re.compile(r"\b(the bot|widget_chat) (is|was) (inactive|disabled|deleted)")
_BOT = text(f"""
    SELECT b.id, b.name, a.config_json, (SELECT mask_key FROM botworker.installation),
        b.is_active AND a.is_enabled AS is_on,
        (SELECT settings ->> 'language' FROM botworker.bot_settings WHERE bot_id = b.id) AS language
    FROM ai_bots b JOIN users u ON u.id = b.user_id JOIN ai_bot_activities a ON a.bot_id = b.id
    WHERE lower(u.username) = lower(:name) AND a.activity_type = '{WidgetChat.type}'
""")
_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('botworker.widget'), :bot_id)")
_LAST_HOUR = text("""
    SELECT (SELECT count(*) FROM botworker.turns WHERE sender = :person AND bot_id = :bot_id
            AND activity <> 'post' AND created_at > now() - interval '1 hour'),
        (SELECT count(*) FROM botworker.exchanges
         WHERE address = :address AND created_at > now() - interval '1 hour')
""")
_HISTORY = text("""
    SELECT e.request ->> 'text' AS text, e.reply, t.state = 'done' AS is_done,
        t.event ->> 'key' AS key, t.id, t.reason, t.outcome,
        (SELECT CASE WHEN is_good THEN 'up' ELSE 'down' END FROM botworker.ratings
         WHERE turn_id = t.id AND person = :person) AS rating
    FROM botworker.turns t JOIN botworker.exchanges e ON e.turn_id = t.id
    WHERE sender = :person AND bot_id = :bot_id
        AND (e.request ->> 'text' <> '' OR e.request ? 'is_post')
    ORDER BY t.created_at DESC LIMIT 30
""")
# A handover's last notice is posted just after its end.
_MAY_GET_POSTS = text("""
    SELECT true FROM botworker.handovers WHERE person = :person AND bot_id = :bot_id
        AND (state <> 'ended' OR ends_at > now() - interval '1 minute') LIMIT 1
""")


class Visit(BaseModel):
    visitor: str = Field(pattern=r"^[0-9a-f]{32}$")

    @property
    def guest_id(self) -> str:
        return hashlib.sha256(self.visitor.encode()).hexdigest()[:24]


class Look(Visit):
    is_first: bool = False


class Question(Visit):
    text: str
    key: str = Field(pattern=r"^[0-9a-f]{32}$")


class Rating(Visit):
    key: str = Field(pattern=r"^[0-9a-f]{32}$")
    rating: Verdict | None


def _shown_here(request: Request, name: str) -> tuple[Any, WidgetConfig]:
    origin = request.headers.get("origin", "")
    with database.connect() as db:
        bot = db.execute(_BOT, {"name": name}).first()
    with suppress(Invalid):
        if (
            bot
            and origin.lower() in (config := WidgetConfig.parse(bot.config_json)).allowed_origins
        ):
            request.state.allowed_origin = (
                origin  # The guard tells the browser, also with an error.
            )
            return bot, config
    raise HTTPException(403, "This site may not show that bot.")


AllowedHere = Annotated[tuple[Any, WidgetConfig], Depends(_shown_here)]


async def _switched_on(shown: AllowedHere) -> AsyncIterator[tuple[Any, WidgetConfig]]:
    """Not for the preflight, whose refusal a browser reports only as a failed connection.

    The rest of the request speaks the bot's language. That would not carry over from a thread.
    """
    with speaking(shown[0].language):
        if not shown[0].is_on:
            raise HTTPException(403, tr(SWITCHED_OFF))
        yield shown


ShownHere = Annotated[tuple[Any, WidgetConfig], Depends(_switched_on)]


@router.options("/{_route}")
def allow_calls(_: AllowedHere, _route: str) -> Response:
    allowed = {"Access-Control-Allow-Headers": "Content-Type", "Access-Control-Max-Age": "600"}
    return Response(status_code=204, headers=allowed)


@router.post("/history")
def read_history(shown: ShownHere, visit: Look) -> dict[str, Any]:
    bot, config = shown
    who = {"person": f"{GUEST}:{visit.guest_id}", "bot_id": bot.id}
    with database.connect() as db:
        rows, may_get_posts = db.execute(_HISTORY, who).all(), bool(db.scalar(_MAY_GET_POSTS, who))
        label = None
        if may_get_posts and _open_handovers(db, bot.id, visit):
            with speaking_as(db, bot.id):
                label = tr("Back to the bot")
    exchanges = [
        {"text": row.text, "key": row.key, "html": _html_of(row) if row.is_done else None}
        | ({"can_rate": _can_rate(row), "rating": row.rating} if row.text else {"post": row.id})
        for row in reversed(rows)
    ]
    greeting = tr(GREETING) if config.greeting == GREETING else config.greeting
    about = {"name": bot.name, "greeting": greeting, "may_get_posts": may_get_posts}
    if visit.is_first:
        about |= {"language": spoken(), "texts": texts_for("widget.js")}
    return about | {"exchanges": exchanges, "hand_back_label": label}


@router.post("/handback", status_code=204)
def hand_back(shown: ShownHere, visit: Visit) -> None:
    """A guest who has asked for a person would rather go on with the bot."""
    with database.transaction() as db:
        for handover in _open_handovers(db, shown[0].id, visit):
            answering.hand_back(db, handover.id)


def _open_handovers(db: Connection, bot_id: int, visit: Visit) -> list[Any]:
    theirs = f"person = :person AND bot_id = :bot_id AND {records.IS_QUIET}"
    return records.find(db, theirs, person=f"{GUEST}:{visit.guest_id}", bot_id=bot_id)


def _html_of(result: Any) -> str:
    if not result.reply and _WAS_OFF.search(result.reason or ""):
        return page_html(tr(WAS_SWITCHED_OFF))
    is_passed_on = (result.reason or "").startswith(WITH_A_PERSON)
    return page_html(result.reply or (tr(PASSED_ON) if is_passed_on else tr(NO_ANSWER)))


def _can_rate(result: Any) -> bool:
    return bool(result.outcome == Outcome.REPLIED)


@router.post("/ratings", status_code=204)
def rate_answer(shown: ShownHere, given: Rating) -> None:
    """The answer to the guest's own question with this key."""
    bot, config = shown
    with database.transaction() as db:
        turn = WidgetChat().find(db, bot.id, given.guest_id, given.key)
        if turn is None or config.blocks(given.guest_id):
            raise HTTPException(404, tr("That answer can no longer be rated."))
        rate_turn(db, turn.id, Person(GUEST, given.guest_id, "guest"), given.rating)


@router.post("/messages")
async def ask(request: Request, shown: ShownHere, question: Question) -> Response:
    """Lines of JSON with the answer so far. Sent again with the same key, it picks that up."""
    turn_id = await run_in_threadpool(_open, *shown, question, _network_of(request))
    return StreamingResponse(_lines(turn_id), 200, {"X-Accel-Buffering": "no"}, "application/jsonl")


async def _lines(turn_id: int) -> AsyncIterator[str]:
    last = {"html": page_html(tr(NO_ANSWER_YET)), "is_done": True}
    async for news in progress_of(WidgetChat.type, turn_id):
        if isinstance(news, Preview):
            yield json.dumps({"html": await run_in_threadpool(page_html, news.text)}) + "\n"
        elif news.is_done:
            last["html"] = await run_in_threadpool(_html_of, news)
            last["can_rate"] = _can_rate(news)
        else:
            yield json.dumps({"status": tr(RETRYING) if news.is_retrying else None}) + "\n"
    yield json.dumps(last) + "\n"


def _open(bot: Any, config: WidgetConfig, question: Question, network: str) -> int:
    if not 0 < len(question.text.strip()) <= MAX_MESSAGE_CHARS:
        raise HTTPException(422, tr(WRONG_LENGTH, limit=MAX_MESSAGE_CHARS))
    chat, guest = WidgetChat(), question.guest_id
    address = hmac.digest(f"{bot.mask_key} {bot.id}".encode(), network.encode(), "sha256").hex()[
        :24
    ]
    who = {"person": f"{GUEST}:{guest}", "bot_id": bot.id, "address": address}
    with database.transaction() as db:
        db.execute(_LOCK, who)  # Without it, a burst would outrun the counts.
        if not chat.find(db, bot.id, guest, question.key):
            own, nearby = db.execute(_LAST_HOUR, who).one()
            if (
                own >= config.visitor_messages_per_hour
                or nearby >= config.address_messages_per_hour
            ):
                raise HTTPException(429, tr(TOO_MANY), {"Retry-After": "600"})
        event = {"user_id": guest, "username": "guest", "key": question.key}
        return chat.open(db, bot.id, event, {"text": question.text}, question.key, address)


def _network_of(request: Request) -> str:
    """With IPv6, one household has a whole /64 to choose addresses from."""
    host = request.client.host if request.client else ""
    with suppress(ValueError):
        if (address := ipaddress.IPv6Address(host)).ipv4_mapped is None:
            return str(ipaddress.ip_network((address, 64), strict=False))
    return host
