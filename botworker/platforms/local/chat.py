"""Reading and posting messages in the chat tables, ours or a BinktermPHP board's."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.accounts.roles import role_sql
from botworker.attachments.store import OF_MESSAGE
from botworker.core.chat import ONLY_FILES, ChatMessage
from botworker.core.language import N_
from botworker.core.text import storable
from botworker.core.turn import Turn, Undeliverable
from botworker.platforms.local.markup import safe_html
from config.settings import settings


@dataclass(frozen=True)
class Target:
    """The columns that say where a message goes: to a room, or to one user."""

    room_id: int | None = None
    to_user_id: int | None = None


# What `_why_not` may tell a member, for the catalogues.
_REFUSALS = (N_("the room is closed or deleted"), N_("the author is banned from the room"))


def _why_not(user: str, room: str, who: str) -> str:
    """SQL for why a user may not post in a room, or NULL."""
    return f"""CASE
        WHEN {room} IS NULL THEN NULL
        WHEN NOT EXISTS (SELECT FROM chat_rooms WHERE id = {room} AND is_active)
            THEN 'the room is closed or deleted'
        WHEN EXISTS (SELECT FROM chat_room_bans WHERE room_id = {room} AND user_id = {user}
                     AND (expires_at IS NULL OR expires_at > now()))
            THEN '{who} is banned from the room'
    END"""


def _about(user: str, room: str) -> str:
    """SQL for the columns that say who a sender is, and in which room."""
    return f"""(SELECT username FROM users WHERE id = {user}),
        {role_sql(user)} AS role,
        (SELECT name FROM chat_rooms WHERE id = {room}) AS room_name"""


def _latest(column: str, value: str, also: str = "true") -> str:
    """SQL for the ids of the last messages before this one.

    The range, in place of `=`, ties the plan to the (column, id) index. Otherwise Postgres may
    walk every message of the bot to find the few of one user.
    """
    return f"""(
        SELECT id FROM chat_messages
        WHERE {column} >= {value} AND {column} <= {value} AND id < :message_id AND {also}
        ORDER BY {column} DESC, id DESC LIMIT :limit
    )"""


def _conversation(earlier: str, room: str) -> str:
    # In a burst, replies are posted after later questions. Each is put back behind its question.
    # The answer to a question that a filter dropped goes too, since it may quote the question.
    return f"""
        WITH replies AS (
            SELECT reply_id AS id, CAST(event ->> 'message_id' AS bigint) AS question_id
            FROM botworker.turns
            WHERE conversation = :conversation AND bot_id = :bot_id AND id < :turn_id
                AND reply_id IS NOT NULL
            ORDER BY turns.id DESC LIMIT :limit
        ), found AS (
            SELECT m.id, m.from_user_id, m.room_id, m.id = :message_id AS is_the_turns,
                coalesce(r.question_id, m.id) AS place, f.body IS NOT NULL AS is_filtered,
                left(CASE WHEN m.id = :message_id THEN m.body ELSE coalesce(f.body, m.body) END,
                    :max_chars + 1) AS body
            FROM chat_messages m LEFT JOIN replies r ON r.id = m.id
            LEFT JOIN LATERAL (
                SELECT body FROM botworker.filtered_messages
                WHERE message_id = coalesce(r.question_id, m.id) AND bot_id = :bot_id
                    AND (r.id IS NULL OR body = '') LIMIT 1
            ) f ON true
            WHERE m.id = ANY(ARRAY(
                {earlier} UNION ALL SELECT id FROM replies UNION ALL SELECT :message_id
            )) AND (m.room_id IS NOT NULL OR :keep_old_dms OR m.id > coalesce(
                (SELECT last_message_id FROM botworker.inheritances WHERE bot_id = :bot_id), 0))
        ), usable AS (
            SELECT *, sum(length(body)) FILTER (WHERE NOT is_the_turns)
                OVER (ORDER BY place DESC, id DESC) AS chars_from_here
            FROM found WHERE is_the_turns
                OR (length(body) <= :max_chars AND from_user_id <> ALL(CAST(:blocked AS bigint[])))
        )
        SELECT id, from_user_id, {_about("m.from_user_id", room)},
            body, is_filtered, ARRAY(SELECT id {OF_MESSAGE}) AS attachments,
            CASE WHEN is_the_turns THEN coalesce(
                {_why_not(":bot_user_id", room, "the bot")},
                {_why_not("m.from_user_id", room, "the sender")}
            ) END AS why_not
        FROM usable m WHERE is_the_turns OR chars_from_here <= :history_chars
        ORDER BY is_the_turns, place, id
    """


_ROOM = database.Statement(_conversation(_latest("room_id", ":room_id"), "m.room_id"))
_DM = database.Statement(
    _conversation(
        _latest("from_user_id", ":to_user_id", also="to_user_id + 0 = :bot_user_id")
        + " UNION ALL "
        + _latest("to_user_id", ":to_user_id", also="from_user_id + 0 = :bot_user_id"),
        "CAST(NULL AS integer)",  # As a constant, it takes every check of a room out of the plan.
    )
)

_VERDICT = f"""
    SELECT room, recipient, CASE
        WHEN NOT EXISTS (SELECT FROM users WHERE id = :user_id)
            THEN 'the author''s account was deleted'
        WHEN room IS NULL AND NOT EXISTS (SELECT FROM users WHERE id = recipient)
            THEN 'the recipient''s account was deleted'
        ELSE {_why_not(":user_id", "room", "the author")}
    END AS why_not
    FROM (SELECT CAST(:room_id AS integer) AS room, CAST(:to_user_id AS integer) AS recipient) place
"""

_ABOUT = text(f"""
    SELECT {_about(":from_user_id", "CAST(:room_id AS integer)")},
        {_why_not(":from_user_id", "CAST(:room_id AS integer)", "the member")} AS why_not,
        (SELECT left(body, 200000) FROM chat_messages WHERE id = CAST(:message_id AS bigint)) body
""")

_POST = database.Statement(f"""
    WITH verdict AS (
        {_VERDICT}
    ), posted AS (
        INSERT INTO chat_messages (room_id, to_user_id, from_user_id, body)
        SELECT room, recipient, :user_id, :body FROM verdict WHERE why_not IS NULL
        RETURNING id
    )
    SELECT (SELECT id FROM posted), why_not, NOT owns_chat_tables AS is_board
    FROM verdict, botworker.installation
""")

REPLY = f"""
    INSERT INTO chat_messages (room_id, to_user_id, from_user_id, body)
    SELECT room, recipient, :user_id, :body FROM ({_VERDICT}) verdict
    WHERE why_not IS NULL AND EXISTS (TABLE may_post)
    RETURNING id
"""

# The board's trigger has just added this event, so it is among the newest.
_ADD_MARKUP = database.Statement("""
    UPDATE sse_events
    SET payload = payload || jsonb_build_object('markup_html', CAST(:html AS text))
    WHERE id = (
        SELECT id FROM (SELECT * FROM sse_events ORDER BY id DESC LIMIT 10000) newest
        WHERE event_type = 'chat_message' AND payload ->> 'id' = :message_id LIMIT 1
    )
""")


def read_conversation(
    db: Connection, turn: Turn, target: Target, limit: int, blocked: Sequence[int] = ()
) -> tuple[Any, list[ChatMessage]]:
    """The row of the turn's message, or None if it is deleted, and the history before it."""
    rows = (_DM if target.room_id is None else _ROOM).all(
        db,
        vars(target)
        | {
            "message_id": turn.event["message_id"],
            "turn_id": turn.id,
            "conversation": turn.conversation,
            "bot_id": turn.bot.id,
            "bot_user_id": turn.bot.user_id,
            "limit": limit,
            "keep_old_dms": turn.settings.keep_old_dms,
            "blocked": list(blocked),
            "max_chars": settings().max_message_chars,
            "history_chars": settings().max_history_chars,
        },
    )
    message = rows.pop() if rows and rows[-1].id == turn.event["message_id"] else None
    history = [
        ChatMessage(row.id, row.from_user_id, row.username, words, row.is_filtered, row.attachments)
        for row in rows
        if (words := words_of(row))
    ]
    return message, history[max(len(history) - limit, 0) :]


def about(db: Connection, payload: Mapping[str, Any]) -> Any:
    """An event's sender and room, its `body` if it was posted, and `why_not` if they are banned."""
    return db.execute(_ABOUT, dict(payload)).one()


def words_of(row: Any) -> str:
    """Empty for a message that has nothing in it, or that a filter has dropped."""
    if row.body.strip():
        return str(row.body)
    return ONLY_FILES if row.attachments and not row.is_filtered else ""


def record_filtered(db: Connection, turn: Turn, body: str | None) -> None:
    """Keep what the steps left of the turn's message. None says that they left it as it was."""
    key = {"message_id": turn.event["message_id"], "bot_id": turn.bot.id}
    this = "(message_id, bot_id) = (:message_id, :bot_id)"
    db.execute(text(f"DELETE FROM botworker.filtered_messages WHERE {this}"), key)
    if body is not None:
        insert = "INSERT INTO botworker.filtered_messages VALUES (:message_id, :bot_id, :body)"
        db.execute(text(insert), key | {"body": storable(body).strip()})


def said_since(
    db: Connection, bot_id: int, room_id: int, since: int, limit: int
) -> list[ChatMessage]:
    """What people, not bots, have written in a room after the message `since`. Newest first."""
    query = text("""
        SELECT id, from_user_id, (SELECT username FROM users WHERE id = from_user_id),
            left(coalesce(f.body, m.body), :chars), f.body IS NOT NULL
        FROM chat_messages m
        LEFT JOIN botworker.filtered_messages f ON f.message_id = m.id AND f.bot_id = :bot_id
        WHERE room_id = :room_id AND id > :since
            AND NOT EXISTS (SELECT FROM ai_bots WHERE user_id = from_user_id)
        ORDER BY id DESC LIMIT :limit
    """)
    values = {"bot_id": bot_id, "room_id": room_id, "since": since, "limit": limit}
    values["chars"] = settings().max_message_chars
    return [ChatMessage(*row) for row in db.execute(query, values)]


def reason_not_to_post(db: Connection, user_id: int, target: Target) -> str | None:
    """Why a post would be refused, asked before paying for its text."""
    found: str | None = db.execute(text(_VERDICT), asdict(target) | {"user_id": user_id}).one()[-1]
    return found


def post(db: Connection, user_id: int, target: Target, body: str) -> int:
    """Post a message. Call it in a transaction, so that a board's pages get it with its markup."""
    posted = _POST.first(db, vars(target) | {"user_id": user_id, "body": body})
    if posted.why_not:
        raise Undeliverable(posted.why_not)
    if posted.is_board:
        _ADD_MARKUP.all(db, {"html": safe_html(body), "message_id": str(posted.id)})
    return int(posted.id)
