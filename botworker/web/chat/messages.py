"""Messages as people read and send them. Only its two parties can read a DM."""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise
from typing import Any

from pydantic import BaseModel, Field, model_validator
from sqlalchemy import Connection, Row, text

from botworker.accounts import names
from botworker.attachments import store
from botworker.core.errors import BotworkerError, Invalid, NotFound
from botworker.core.event import Choice, local_person
from botworker.core.language import N_, retold, tr
from botworker.core.turn import Undeliverable
from botworker.insights.ratings import Verdict
from botworker.platforms.local import chat
from botworker.platforms.local.markup import page_html
from botworker.web.chat import changes, choices, ratings
from botworker.web.chat.cursor import LAST_ID, MAX_GAPS, Cursor
from botworker.web.chat.presence import IS_BOT
from config.settings import settings

SENDS_PER_MINUTE = 30
MAX_SHOWN_CHARS = 100_000  # Plain SQL can insert a message of any length.
_LOOK_BACK = 1000
_TERM = re.compile(r'["“„]([^"“”]+)["“”]|(\S+)')  # A phone's keyboard curls the quotes.

_COLUMNS = f"""m.id, m.room_id, m.from_user_id, m.to_user_id,
    (SELECT username FROM users WHERE id = m.from_user_id) AS from_username,
    (SELECT name FROM ai_bots WHERE user_id = m.from_user_id LIMIT 1) AS from_name,
    (SELECT {IS_BOT} FROM users u WHERE id = m.from_user_id),
    left(m.body, {MAX_SHOWN_CHARS}) AS body, CAST(m.created_at AS timestamptz) AS created_at,
    (SELECT CAST(coalesce(event #>> '{{post,reply_to,message_id}}', event ->> 'message_id')
        AS bigint) FROM botworker.turns WHERE reply_id = m.id AND (activity = 'local_chat'
            OR event #> '{{post,reply_to,room_id}}' = to_jsonb(m.room_id)
            OR event ->> 'via' = 'local_chat' AND event -> 'room_id' = to_jsonb(m.room_id))
     LIMIT 1) AS reply_to,
    {choices.OF_MESSAGE} AS choices,
    ARRAY(SELECT {store.DESCRIPTION} {store.OF_MESSAGE}) AS attachments"""

_UNREAD = text(f"""
    SELECT {_COLUMNS} FROM (
        SELECT found.* FROM unnest(CAST(:firsts AS bigint[]), CAST(:lasts AS bigint[])) span (a, b),
        LATERAL (
            SELECT * FROM chat_messages c WHERE id BETWEEN a AND b AND (
                CAST(:reader AS integer) IS NULL OR room_id IS NOT NULL
                OR :reader IN (from_user_id, to_user_id)
            ) ORDER BY id LIMIT :limit
        ) found ORDER BY id LIMIT :limit
    ) m ORDER BY m.id
""")

_PATTERNS = "SELECT lower(unnest(CAST(:patterns AS text[])))"
# A board owns the table and has no index for this, so only its latest rows are read.
_SEARCH = text(f"""
    SELECT {_COLUMNS} FROM (
        SELECT * FROM chat_messages WHERE id > (SELECT max(id) - 200000 FROM chat_messages)
            AND CASE WHEN room_id IS NULL THEN :reader IN (from_user_id, to_user_id)
                ELSE room_id IN (SELECT id FROM chat_rooms WHERE is_active) END
            AND id < :before AND (lower(body) LIKE ALL(ARRAY({_PATTERNS})) OR id = ANY(ARRAY(
                SELECT message_id FROM botworker.attachments
                JOIN chat_messages with_files ON with_files.id = message_id
                WHERE message_id IN (SELECT message_id FROM botworker.attachments
                    WHERE lower(name) LIKE ANY(ARRAY({_PATTERNS})))
                GROUP BY 1
                HAVING lower(min(body) || ' ' || string_agg(name, ' ')) LIKE ALL(ARRAY({_PATTERNS}))
            )))
        ORDER BY id DESC LIMIT :limit
    ) m ORDER BY m.id DESC
""")

_SENT_LATELY = text("""
    SELECT count(*) + (
        SELECT count(*) FROM botworker.deleted_messages WHERE from_user_id = :id
            AND deleted_at > now() - interval '1 minute' AND sent_at > now() - interval '1 minute'
    ) FROM (
        SELECT created_at FROM chat_messages WHERE from_user_id = :id ORDER BY id DESC LIMIT :limit
    ) latest WHERE created_at > now() - interval '1 minute'
""")


class TooFast(BotworkerError):
    """The sender is over the rate limit."""


class Message(BaseModel):
    id: int
    room_id: int | None
    from_user_id: int
    to_user_id: int | None
    from_username: str
    from_name: str | None = Field(None, description="A bot's display name.")
    is_bot: bool
    body: str
    markup_html: str = Field(description="The body's Markdown as safe HTML.")
    created_at: datetime | None
    reply_to: int | None = Field(
        None, description="The message that a bot's reply answers, while its turn is kept."
    )
    attachments: list[store.StoredFile] = Field(
        default_factory=list, description="Fetch each at `/api/chat/attachments/{id}`."
    )
    choices: list[Choice] = Field(
        default_factory=list, description="Buttons. Press one with `POST /api/chat/choices`."
    )
    is_settled: bool = Field(False, description="It had choices, and they are no longer open.")
    rating: Verdict | None = Field(None, description="Your own, in a page of history.")
    rating_comment: str = Field("", description="What you wrote with your rating.")
    is_stopped: bool = Field(
        False, description="In a page of history: its sender has stopped a bot's answer to it."
    )

    @model_validator(mode="before")
    @classmethod
    def _settled(cls, row: Any) -> Any:
        is_settled = isinstance(row, dict) and row.get("choices", ()) is None
        return row | {"choices": [], "is_settled": True} if is_settled else row

    def is_for(self, user_id: int, open_rooms: frozenset[int]) -> bool:
        if self.room_id is None:
            return user_id in (self.from_user_id, self.to_user_id)
        return self.room_id in open_rooms


def open_rooms(db: Connection) -> frozenset[int]:
    return frozenset(db.scalars(text("SELECT id FROM chat_rooms WHERE is_active")))


def history(
    db: Connection,
    reader: int,
    place: chat.Target,
    limit: int,
    *,
    before: int | None = None,
    after: int | None = None,
) -> list[Message]:
    """The first messages above the id `after`, or else the last below `before`. Oldest first."""
    require_place(db, place)
    sides = ["room_id = :room"]
    if place.room_id is None:
        sides = [
            "from_user_id = :reader AND to_user_id = :other AND room_id IS NULL",
            "from_user_id = :other AND to_user_id = :reader AND room_id IS NULL",
        ]
    span = "id <= :last ORDER BY id DESC" if after is None else "id > :after ORDER BY id"
    ids = " UNION ".join(
        f"(SELECT id FROM chat_messages WHERE {side} AND {span} LIMIT :limit)" for side in sides
    )
    query = f"SELECT {_COLUMNS} FROM chat_messages m WHERE id IN ({ids}) AND {span} LIMIT :limit"
    values = {"room": place.room_id, "other": place.to_user_id, "reader": reader, "limit": limit}
    values |= {"last": before - 1 if before else LAST_ID, "after": after}
    page = sorted(map(_message, db.execute(text(query), values)), key=lambda message: message.id)
    stopped = changes.stopped_among(db, [message.id for message in page if not message.is_bot])
    given = ratings.given_by(db, reader, [message.id for message in page if message.is_bot])
    for message in page:
        message.rating, message.rating_comment = given.get(message.id, (None, ""))
        message.is_stopped = message.id in stopped
    return page


def search(
    db: Connection, reader: int, words: str, before: int | None, limit: int
) -> list[Message]:
    """Newest first, those that have each of the words in their text or in a file's name."""
    terms = [phrase or word for phrase, word in _TERM.findall(words)]
    patterns = ["%" + re.sub(r"[%_\\]", r"\\\g<0>", term) + "%" for term in terms]
    values = {"reader": reader, "patterns": patterns, "before": before or LAST_ID, "limit": limit}
    return [_message(row) for row in db.execute(_SEARCH, values)] if terms else []


def unread(db: Connection, cursor: Cursor, limit: int, reader: int | None = None) -> list[Message]:
    """The first messages that the cursor lacks. Check `is_for` before showing one."""
    firsts, lasts = map(list, zip(*cursor.unread, strict=True))
    values = {"firsts": firsts, "lasts": lasts, "limit": limit, "reader": reader}
    return [_message(row) for row in db.execute(_UNREAD, values)]


def present_cursor(db: Connection) -> Cursor:
    """Everything that has been committed so far."""
    query = text("SELECT id FROM chat_messages ORDER BY id DESC LIMIT :limit")
    ids = list(db.scalars(query, {"limit": _LOOK_BACK}))
    if len(ids) < _LOOK_BACK:
        ids.append(0)
    gaps = [(lower + 1, upper - 1) for upper, lower in pairwise(ids) if upper - lower > 1]
    return Cursor(ids[0], tuple(reversed(gaps[:MAX_GAPS])))


def send(
    db: Connection, user_id: int, place: chat.Target, body: str, attachments: Sequence[str] = ()
) -> int:
    """Post as a person, and return the message's id. Call it in a transaction."""
    most = settings().max_message_chars
    if not (body.strip() or attachments):
        raise Invalid({"body": tr("The message is empty.")})
    if len(body) > most:
        problem = N_("The message has {total:,} characters. The limit is {most:,}.")
        raise Invalid({"body": tr(problem, total=len(body), most=most)})
    require_place(db, place)
    sender = {"id": user_id, "limit": SENDS_PER_MINUTE}
    # Without the lock, a burst would outrun the count.
    db.execute(text("SELECT pg_advisory_xact_lock(hashtext('botworker.send'), :id)"), sender)
    if db.scalar(_SENT_LATELY, sender) >= SENDS_PER_MINUTE:
        raise TooFast(
            tr("You can send {most} messages a minute. Wait a moment.", most=SENDS_PER_MINUTE)
        )
    try:
        message_id = chat.post(db, user_id, place, body)
    except Undeliverable as refusal:
        raise BotworkerError(tr("Not sent: {cause}.", cause=retold(str(refusal)))) from None
    store.send_with(db, message_id, str(local_person(user_id)), attachments)
    return message_id


def by_id(db: Connection, id: int | None) -> Message:
    query = text(f"SELECT {_COLUMNS} FROM chat_messages m WHERE id = :id")
    if row := db.execute(query, {"id": id}).first():
        return _message(row)
    raise NotFound(tr("That message has been deleted."))


def require_place(db: Connection, place: chat.Target) -> None:
    if (place.room_id is None) == (place.to_user_id is None):
        raise Invalid({"room_id": "give either room_id or to_user_id"})
    if place.room_id is not None and place.room_id not in open_rooms(db):
        raise NotFound(tr("This room is closed, or no longer exists. Choose another."))
    if place.to_user_id is not None and not names.user_exists(db, place.to_user_id):
        raise NotFound(tr("This person no longer has an account."))


def _message(row: Row[Any]) -> Message:
    return Message(**row._asdict(), markup_html=page_html(row.body))
