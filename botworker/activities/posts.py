"""Posting a fixed text from outside a turn: a reminder, a person's answer, or a program's notice.

Each post is a turn of its own, so it is made exactly as often as a reply is, on any platform.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from typing import Any, Literal

from sqlalchemy import Connection, text

from botworker import database, turns
from botworker.activities import door
from botworker.activities.activity import Activity
from botworker.bots.store import get_bot
from botworker.core.bot import Bot, bot_in
from botworker.core.chat import Incoming
from botworker.core.errors import Invalid, NotFound
from botworker.core.event import LOCAL, ChatEvent, Choice, Place
from botworker.core.language import N_
from botworker.core.registry import chat_activities, chats_by_type
from botworker.core.text import storable
from botworker.core.turn import (
    SCHEDULED_QUEUE,
    Ending,
    Outcome,
    Respond,
    Turn,
    Undeliverable,
    Wait,
)
from config.settings import settings

MAX_CHARS = 16_000
MAX_KEY_CHARS = 100
# Switching a bot on wakes its turns. This is for a switch that coincides with the start of a wait.
LOOK_AGAIN_SECONDS = 300

_SETUP = text("""
    SELECT b.is_active, a.is_enabled, a.config_json, strpos(concat(
        (SELECT jsonb_agg(config_json) FROM ai_bot_activities WHERE bot_id = b.id),
        (SELECT settings FROM botworker.bot_settings WHERE bot_id = b.id)
    ), CAST(to_jsonb(CAST(:place AS text)) AS text)) > 0 AS names_place
    FROM ai_bots b LEFT JOIN ai_bot_activities a ON a.bot_id = b.id AND a.activity_type = :activity
    WHERE b.id = :bot_id
""")
_POSTS = """
    SELECT id, outcome, reason, reply_id, event -> 'post' ->> 'place' AS place,
        state <> 'done' OR EXISTS (
            SELECT FROM botworker.outbox WHERE turn_id = t.id AND parked_at IS NULL
        ) AS is_pending,
        (SELECT message_id FROM botworker.sent_messages WHERE turn_id = t.id AND part = 0 LIMIT 1)
    FROM botworker.turns t WHERE activity = 'post'
"""
_BY_ID = text(f"{_POSTS} AND id = :id")
_BY_KEY = text(f"{_POSTS} AND event_key = :key AND bot_id = :bot_id")


@dataclass(frozen=True)
class Post:
    """What has become of a post so far."""

    id: int
    """That of its turn."""
    status: Literal["pending", "posted", "failed"]
    reason: str | None
    """Why it failed, or what it waits for."""
    message_id: str | None
    """The id of the message on its platform."""


@dataclass(frozen=True)
class Origin:
    """Where a member wrote to a bot, stored so that they can be reached there later."""

    bot_id: int
    activity: str
    payload: Mapping[str, Any]

    @property
    def event(self) -> ChatEvent:
        return chats_by_type()[self.activity].event_of(self.payload)


class SwitchedOff(Undeliverable):
    """The bot cannot post until an operator switches it, or its activity, on again."""


class PostActivity(Activity):
    """Its event is the origin's payload, if there is one, with `post` added."""

    type = "post"
    label = "Posts"

    def read(self, turn: Turn) -> Incoming | Ending:
        origin = _origin_of(turn)
        place = origin.place if origin else Place.parse(turn.event["post"]["place"])
        try:
            with database.connect() as db:
                _require_way(db, turn.bot, place, origin)
        except SwitchedOff as off:
            if turn.age_seconds < settings().turn_expiry_seconds:
                raise Wait(str(off), LOOK_AGAIN_SECONDS) from None
            return Ending(Outcome.EXPIRED, str(off))
        except Undeliverable as refusal:
            return Ending(Outcome.SKIPPED, str(refusal))
        return Incoming(turn.text, place=place)

    def handle(self, turn: Turn, respond: Respond) -> Ending:
        return Ending(Outcome.REPLIED, turn.event["post"]["why"], turn.text)

    def deliver(self, db: Connection, turn: Turn, text: str) -> int | None:
        assert turn.place
        post, chat = turn.event["post"], chat_activities()[turn.place.platform]
        extras = door.Extras(
            chat.event_of(post["reply_to"]) if post.get("reply_to") else None,
            [Choice(**one) for one in post.get("choices", ())],
            post.get("pings", ()),
        )
        return door.say(db, turn, turn.place, text, _origin_of(turn), extras)


def post(
    bot: Bot | str, place: Place | str, text: str, *, key: str, db: Connection | None = None
) -> Post:
    """Have a bot post a text. A key that it has used before posts nothing, and gives that post.

    With `db`, the post commits together with the caller's transaction. Raises `Invalid` for a
    mistake in the arguments, and `Undeliverable` if the bot may not post there.
    """
    _check_lengths(text=(text, MAX_CHARS), key=(key, MAX_KEY_CHARS))
    with nullcontext(db) if db else database.transaction() as connection:
        bot = bot if isinstance(bot, Bot) else bot_in(get_bot(connection, bot))[0]
        named = {"bot_id": bot.id, "key": f"key:{storable(key)}"}
        if not connection.execute(_BY_KEY, named).first():
            try:
                place = door.find_place(connection, place)
            except Invalid as error:
                raise error.within("place") from None
            _require_way(connection, bot, place, None)
            post_to(connection, bot.id, place, text, key=str(named["key"]), why="it was asked to")
        return _post_of(connection.execute(_BY_KEY, named).one())


def get_post(db: Connection, id: int) -> Post:
    if row := db.execute(_BY_ID, {"id": id}).first():
        return _post_of(row)
    raise NotFound(f"There is no post {id}.")


def post_to(
    db: Connection,
    bot_id: int,
    place: Place,
    text: str,
    *,
    key: str,
    why: str,
    choices: Sequence[Choice] = (),
    reply_to: ChatEvent | None = None,
    pings: Sequence[str] = (),
    about: str | None = None,
    noting: Mapping[str, Any] | None = None,
) -> bool:
    """False if the key has been used. The post's turn records it if the door refuses.

    `noting` is added to the turn's event.
    """
    post: dict[str, Any] = {"place": str(place), "why": why, "choices": list(map(asdict, choices))}
    post |= {"pings": list(pings)} if pings else {}
    person = f"{place.platform}:{place.user}" if place.is_dm else None
    if reply_to:  # With them as its sender, their erasure finds the turn.
        post["reply_to"] = {
            k: v for k, v in reply_to.payload.items() if k not in ("files", "title")
        }
        person = person or str(reply_to.person)
    return _create(db, bot_id, key, {**(noting or {}), "post": post}, place, about or person, text)


def post_back(
    db: Connection, origin: Origin, text: str, *, key: str, why: str, choices: Sequence[Choice] = ()
) -> bool:
    """Like `post_to`, for a member, where they wrote."""
    post = {"via": origin.activity, "why": why, "choices": list(map(asdict, choices))}
    event, payload = origin.event, {**origin.payload, "post": post}
    return _create(db, origin.bot_id, key, payload, event.place, str(event.person), text)


def require_way_back(db: Connection, bot: Bot, origin: Origin) -> None:
    """Raises `Undeliverable` with the reason why `post_back` would not reach the member now."""
    _require_way(db, bot, origin.event.place, origin.event)


def origin_of(turn: Turn) -> Origin | None:
    """None if the turn's member cannot be reached later."""
    chat = chats_by_type().get(turn.activity)
    payload = chat and turn.person and chat.return_address(turn)
    return Origin(turn.bot.id, turn.activity, payload) if payload else None


def origin_columns(turn: Turn) -> dict[str, Any]:
    """For a row that is to reach the turn's member later, as `Origin(bot_id, activity, event)`."""
    origin = origin_of(turn)
    return {
        "bot_id": turn.bot.id,
        "activity": turn.activity,
        "event": json.dumps(origin and origin.payload),
        "person": turn.sender,
        "username": turn.incoming.username,
        "place": turn.audience,
    }


def _create(
    db: Connection,
    bot_id: int,
    key: str,
    event: Mapping[str, Any],
    place: Place,
    person: str | None,
    text: str,
) -> bool:
    # In a conversation of their own, posts keep their order and never wait for a slow answer.
    conversation, words = f"post:{place}", storable(text)
    new = turns.NewTurn(
        bot_id, PostActivity.type, key, event, conversation, person, SCHEDULED_QUEUE, words
    )
    return bool(turns.create(db, new))


def _require_way(db: Connection, bot: Bot, place: Place, origin: ChatEvent | None) -> None:
    chat = chat_activities()[place.platform]
    values = {"bot_id": bot.id, "activity": chat.type, "place": str(place)}
    setup = db.execute(_SETUP, values).one()
    if not setup.is_active:
        raise SwitchedOff(N_("the bot is switched off"))
    if not setup.is_enabled and (origin or place.platform != LOCAL):
        raise SwitchedOff(f"the bot needs the {chat.type} activity to post on {chat.label}")
    reason = chat.reason_not_to_post(db, bot, place, origin)
    if not (reason or origin or setup.names_place):
        reason = chat.Config.usable_part(setup.config_json).reason_to_avoid(place)
    if reason:
        raise Undeliverable(reason)


def _origin_of(turn: Turn) -> ChatEvent | None:
    via = turn.event["post"].get("via")
    return Origin(turn.bot.id, via, turn.event).event if via else None


def _check_lengths(**fields: tuple[str, int]) -> None:
    for name, (value, most) in fields.items():
        if not storable(value).strip():
            raise Invalid({name: "it is empty"})
        if len(value) > most:
            raise Invalid({name: f"it has {len(value):,} characters, and the limit is {most:,}"})


def _post_of(row: Any) -> Post:
    if row.is_pending:
        return Post(row.id, "pending", None if row.outcome else row.reason, None)
    if row.outcome != Outcome.REPLIED:
        return Post(row.id, "failed", row.reason, None)
    return Post(row.id, "posted", None, row.message_id or (row.reply_id and str(row.reply_id)))
