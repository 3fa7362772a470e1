"""Storing threads. Every change is made in the transaction that ends a turn."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.core.bot import Bot
from botworker.core.chat import Address, Thread
from botworker.core.text import storable
from config.settings import settings

_LOAD = database.Statement("""
    SELECT mode, notes, memory_enabled, care_turns, ARRAY(
        SELECT json_strip_nulls(
            json_build_object('role', role, 'content', content, 'attachments', attachments)
        ) FROM (
            SELECT *, sum(length(content)) OVER (ORDER BY position DESC) AS chars_from_here
            FROM botworker.thread_messages WHERE thread_id = t.id
            ORDER BY position DESC LIMIT :limit
        ) latest WHERE chars_from_here - length(content) <= :chars ORDER BY position
    ) AS history
    FROM botworker.threads t WHERE conversation = :conversation AND bot_user_id = :bot_user_id
""")

_OPEN = database.Statement("""
    INSERT INTO botworker.threads (bot_user_id, conversation, person)
    VALUES (:bot_user_id, :conversation, :person)
    ON CONFLICT (conversation, bot_user_id) DO UPDATE SET updated_at = now() RETURNING id
""")

_APPEND = database.Statement("""
    WITH last AS (
        SELECT coalesce(max(position), 0) AS position
        FROM botworker.thread_messages WHERE thread_id = :id
    ), trimmed AS (
        DELETE FROM botworker.thread_messages
        WHERE thread_id = :id AND position <= (SELECT position FROM last) + 2 - :keep
    )
    INSERT INTO botworker.thread_messages (thread_id, position, role, content, attachments)
    SELECT :id, last.position + new.step, new.role, new.content, new.attachments
    FROM last, (
        VALUES (1, 'user', :said, nullif(:attachments, '')), (2, 'assistant', :replied, NULL)
    ) new (step, role, content, attachments)
    WHERE new.step > 2 - :keep
""")

# A file in the web chat stays with its message. One from another platform is kept only for this.
_CLEAR = text("""
    WITH gone AS (DELETE FROM botworker.thread_messages WHERE thread_id = :id RETURNING attachments)
    DELETE FROM botworker.attachments WHERE message_id IS NULL
        AND id IN (SELECT unnest(string_to_array(attachments, ' ')) FROM gone)
""")


def load(db: Connection, bot: Bot, address: Address) -> Thread:
    values = {"conversation": address.conversation, "bot_user_id": bot.user_id}
    limits = {"limit": max(bot.context_messages, 0), "chars": settings().max_history_chars}
    return Thread(bot, address, *_LOAD.first(db, values | limits) or ())


def append(
    db: Connection, thread: Thread, said: str, replied: str, attachments: Sequence[str] = ()
) -> None:
    """Add a message and its reply, and delete what the model will no longer see."""
    pair = {"said": storable(said), "replied": storable(replied)}
    pair["attachments"] = " ".join(attachments)
    _APPEND.all(db, pair | {"id": _change(db, thread), "keep": thread.bot.context_messages})


def set_mode(db: Connection, thread: Thread, mode: str) -> None:
    _change(db, thread, "mode = :mode", mode=mode)


def set_care_turns(db: Connection, thread: Thread, turns: int) -> None:
    _change(db, thread, "care_turns = :turns", turns=turns)


def remember(db: Connection, thread: Thread, notes: list[str]) -> None:
    _change(db, thread, "memory_enabled = true, notes = notes || :notes", notes=notes)


def forget(db: Connection, thread: Thread) -> None:
    _change(db, thread, "memory_enabled = false, notes = '{}'")
    _drop_traces(db, thread)


def clear(db: Connection, thread: Thread) -> None:
    """The opt-out from memory stays."""
    thread_id = _change(db, thread, "mode = NULL, notes = '{}', care_turns = 0")
    db.execute(_CLEAR, {"id": thread_id})
    questions = text("DELETE FROM botworker.knowledge_gaps WHERE person = :person")
    db.execute(questions, {"person": thread.address.person})
    _drop_traces(db, thread)


def open_thread(db: Connection, bot_user_id: int, address: Address) -> int:
    """The thread's id. It is created if need be, and locked until the transaction ends."""
    names = {"conversation": address.conversation, "person": address.person}
    return int(_OPEN.first(db, names | {"bot_user_id": bot_user_id}).id)


def _change(db: Connection, thread: Thread, assignments: str = "", **values: Any) -> int:
    thread_id = open_thread(db, thread.bot.user_id, thread.address)
    if assignments:
        update = text(f"UPDATE botworker.threads SET {assignments} WHERE id = :id")
        db.execute(update, values | {"id": thread_id})
    return thread_id


def _drop_traces(db: Connection, thread: Thread) -> None:
    db.execute(
        text("DELETE FROM botworker.traces WHERE conversation = :name AND bot_id = :bot_id"),
        {"name": thread.address.conversation, "bot_id": thread.bot.id},
    )
