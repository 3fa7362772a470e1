"""Storing threads. Every change is made in the transaction that ends a turn.

A member can talk to a bot in a channel so that nobody else sees it. What such a turn adds to the
thread is marked as hidden, and only another hidden turn reads it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.core.chat import Thread
from botworker.core.event import Person, Place
from botworker.core.text import storable
from config.settings import settings

_LOAD = database.Statement("""
    SELECT mode, CASE WHEN :is_hidden THEN notes || hidden_notes ELSE notes END AS notes,
        memory_enabled,
        CASE WHEN :is_hidden OR NOT care_is_hidden THEN care_turns ELSE 0 END AS care_turns, ARRAY(
        SELECT json_strip_nulls(
            json_build_object('role', role, 'content', content, 'attachments', attachments)
        ) FROM (
            SELECT *, sum(length(content)) OVER (ORDER BY position DESC) AS chars_from_here
            FROM botworker.thread_messages WHERE thread_id = t.id AND (:is_hidden OR NOT is_hidden)
                AND turn_id IS DISTINCT FROM :turn_id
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

# A turn that is retried replaces the question that it left when it failed.
_APPEND = database.Statement("""
    WITH last AS (
        SELECT coalesce(max(position), 0) AS position
        FROM botworker.thread_messages WHERE thread_id = :id
    ), new (step, role, content, attachments, quoted_from) AS (
        SELECT * FROM (VALUES
            (1, 'user', :said, nullif(:attachments, ''), CAST(:quoted_from AS integer)),
            (2, 'assistant', :replied, NULL, NULL)
        ) pair WHERE column3 IS NOT NULL ORDER BY 1 DESC LIMIT :keep
    ), trimmed AS (
        DELETE FROM botworker.thread_messages
        WHERE thread_id = :id AND is_hidden = :is_hidden AND position <> ALL(ARRAY(
            SELECT position FROM botworker.thread_messages
            WHERE thread_id = :id AND is_hidden = :is_hidden AND turn_id IS DISTINCT FROM :turn_id
            ORDER BY position DESC LIMIT :keep - (SELECT count(*) FROM new)
        ))
    )
    INSERT INTO botworker.thread_messages
        (thread_id, position, role, content, attachments, quoted_from, turn_id, is_hidden)
    SELECT :id, last.position + step, role, content, attachments, quoted_from, :turn_id, :is_hidden
    FROM last, new
""")

# A file in the web chat stays with its message. One from another platform is kept only for this.
_CLEAR = text("""
    WITH gone AS (DELETE FROM botworker.thread_messages WHERE thread_id = :id RETURNING attachments)
    DELETE FROM botworker.attachments WHERE message_id IS NULL
        AND id IN (SELECT unnest(string_to_array(attachments, ' ')) FROM gone)
""")
# A rating down keeps a copy of the exchange. The rating still counts without it.
FORGET_RATED_WORDS = "UPDATE botworker.ratings SET asked_by = NULL, question = NULL, answer = NULL"


@dataclass(frozen=True)
class Exchange:
    turn_id: int
    said: str
    replied: str | None
    """None if the message got no answer."""
    attachments: Sequence[str] = ()
    quoted_from: int | None = None
    """How many characters of `said` come before someone else's words."""


def is_kept_for(person: Person, place: Place) -> bool:
    """The next sender under an anonymous name could read it. A channel is public anyway."""
    return not (person.is_anonymous and place.is_dm)


def load(db: Connection, thread: Thread, turn_id: int) -> Thread:
    """With what is stored of it, except for what an earlier run of this turn has added."""
    values = {"conversation": thread.conversation, "bot_user_id": thread.bot.user_id}
    values |= {"turn_id": turn_id, "is_hidden": thread.is_hidden}
    limits = {"limit": max(thread.bot.context_messages, 0), "chars": settings().max_history_chars}
    stored = _LOAD.first(db, values | limits)
    return replace(thread, **stored._asdict()) if stored else thread


def append(db: Connection, thread: Thread, exchange: Exchange) -> None:
    """Add a message and its reply, and delete what the model will no longer see."""
    values = vars(exchange) | {
        "said": storable(exchange.said),
        "replied": exchange.replied and storable(exchange.replied),
        "attachments": " ".join(exchange.attachments),
        "is_hidden": thread.is_hidden,
        "keep": max(thread.bot.context_messages, 0),
    }
    _APPEND.all(db, values | {"id": _change(db, thread)})


def set_mode(db: Connection, thread: Thread, mode: str) -> None:
    _change(db, thread, "mode = :mode", mode=mode)


def begin_care(db: Connection, thread: Thread, turns: int) -> None:
    assignments = "care_turns = :turns, care_is_hidden = :is_hidden"
    _change(db, thread, assignments, turns=turns, is_hidden=thread.is_hidden)


def count_down_care(db: Connection, thread: Thread) -> None:
    _change(db, thread, "care_turns = greatest(care_turns - 1, 0)")


def remember(db: Connection, thread: Thread, notes: list[str]) -> None:
    column = "hidden_notes" if thread.is_hidden else "notes"
    _change(db, thread, f"memory_enabled = true, {column} = {column} || :notes", notes=notes)


def forget(db: Connection, thread: Thread) -> None:
    _change(db, thread, "memory_enabled = false, notes = '{}', hidden_notes = '{}'")
    _drop(db, thread, "traces")


def clear(db: Connection, thread: Thread) -> None:
    """The opt-out from memory stays."""
    emptied = "mode = NULL, notes = '{}', hidden_notes = '{}', care_turns = 0"
    db.execute(_CLEAR, {"id": _change(db, thread, emptied)})
    questions = text("DELETE FROM botworker.knowledge_gaps WHERE person = :person")
    for statement in (questions, text(f"{FORGET_RATED_WORDS} WHERE asked_by = :person")):
        db.execute(statement, {"person": thread.person})
    _drop(db, thread, "traces")
    _drop(db, thread, "tool_notes")


def open_thread(db: Connection, bot_user_id: int, person: str, conversation: str) -> int:
    """The thread's id. It is created if need be, and locked until the transaction ends."""
    names = {"conversation": conversation, "person": person, "bot_user_id": bot_user_id}
    return int(_OPEN.first(db, names).id)


def _change(db: Connection, thread: Thread, assignments: str = "", **values: Any) -> int:
    thread_id = open_thread(db, thread.bot.user_id, thread.person, thread.conversation)
    if assignments:
        update = text(f"UPDATE botworker.threads SET {assignments} WHERE id = :id")
        db.execute(update, values | {"id": thread_id})
    return thread_id


def _drop(db: Connection, thread: Thread, table: str) -> None:
    db.execute(
        text(f"DELETE FROM botworker.{table} WHERE conversation = :name AND bot_id = :bot_id"),
        {"name": thread.conversation, "bot_id": thread.bot.id},
    )
