"""Bringing OmegaBot's history and profiles into a bot's Discord threads."""

import re
import sqlite3
from collections import Counter, defaultdict
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, text

from botworker.conversations.threads import open_thread
from botworker.conversations.wording import COMPANION_MODE, wording
from botworker.core.errors import BotworkerError
from botworker.core.event import Person, Place, conversation_of
from botworker.core.text import storable

_KEY = re.compile(r"(?:dm|ch:(?P<channel>[\w-]{1,64})):(?P<user>[\w-]{1,64})")
_MESSAGES = "SELECT id, conversation_key, role, content, created_at FROM chat_messages ORDER BY id"
_PROFILES = """
    SELECT conversation_key, preferred_mode, memory_summary, memory_enabled FROM chat_profiles
"""

_IMPORTED = text("""
    SELECT imported FROM botworker.threads
    WHERE conversation = :conversation AND bot_user_id = :bot_user_id FOR UPDATE
""")
# What the user has chosen since then wins, and so does an opt-out on either side.
_MERGE_PROFILE = text("""
    UPDATE botworker.threads SET imported = true, mode = coalesce(mode, :mode),
        memory_enabled = memory_enabled AND :memory_enabled,
        notes =
            CASE WHEN memory_enabled AND NOT :is_hidden THEN CAST(:notes AS text[]) END || notes,
        hidden_notes =
            CASE WHEN memory_enabled AND :is_hidden THEN CAST(:notes AS text[]) END || hidden_notes
    WHERE id = :id
    RETURNING
        (SELECT coalesce(min(position), 1) FROM botworker.thread_messages WHERE thread_id = id)
""")
_ADD_MESSAGE = text("""
    INSERT INTO botworker.thread_messages
        (thread_id, position, role, content, created_at, is_hidden)
    VALUES (:id, :position, :role, :content, :created_at, :is_hidden)
""")
# Its members know OmegaBot as a companion. A mode that the operator has chosen stays.
_MAKE_COMPANION = text(f"""
    UPDATE ai_bot_activities
    SET config_json = '{{"default_mode": "{COMPANION_MODE}"}}'
        || CASE WHEN jsonb_typeof(config_json) = 'object' THEN config_json ELSE '{{}}' END
    WHERE activity_type = 'discord_chat'
        AND bot_id = (SELECT id FROM ai_bots WHERE user_id = :bot_user_id)
""")


@dataclass
class OldThread:
    messages: list[dict[str, Any]] = field(default_factory=list)
    mode: str | None = None
    notes: list[str] = field(default_factory=list)
    memory_enabled: bool = True


def read_omegabot(file: Path) -> dict[tuple[Person, Place], OldThread]:
    if not file.is_file():
        raise BotworkerError(f"There is no file {file}.")
    threads: dict[tuple[Person, Place], OldThread] = defaultdict(OldThread)
    try:
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as source:
            source.text_factory = lambda raw: storable(raw.decode(errors="replace"))
            for row_id, key, role, content, created_at in source.execute(_MESSAGES):
                message = _message(row_id, role, content, created_at)
                threads[_whose(key)].messages.append(message)
            if source.execute("PRAGMA table_info(chat_profiles)").fetchall():
                for key, mode, summary, enabled in source.execute(_PROFILES):
                    thread = threads[_whose(key)]
                    thread.mode = str(mode).strip().lower() if mode else None
                    lines = (
                        line.strip().removeprefix("- ") for line in (summary or "").split("\n")
                    )
                    thread.notes = [line for line in lines if line]
                    thread.memory_enabled = enabled not in (0, "0")
    except sqlite3.Error as error:
        raise BotworkerError(f"{file} is not an OmegaBot database: {error}.") from None
    except ValueError as error:
        raise BotworkerError(f"{file}: {error}. Nothing was imported.") from None
    return threads


def import_threads(
    db: Connection, bot_user_id: int, threads: dict[tuple[Person, Place], OldThread]
) -> dict[str, int]:
    """Each thread is imported once, so a second run cannot bring back what a user has cleared."""
    counts = Counter(threads=0, messages=0, notes=0, already_imported=0, unknown_modes=0)
    for (person, place), old in threads.items():
        conversation = conversation_of(person, place)
        if db.scalar(_IMPORTED, {"conversation": conversation, "bot_user_id": bot_user_id}):
            counts["already_imported"] += 1
            continue
        # OmegaBot does not record what was said in a channel privately, so any of it may have been.
        thread = {"id": open_thread(db, bot_user_id, str(person), conversation)}
        thread["is_hidden"] = not place.is_dm
        first = db.execute(_MERGE_PROFILE, vars(old) | thread).scalar_one()
        # They go before any that the thread has already.
        numbered = enumerate(old.messages, first - len(old.messages))
        if rows := [message | thread | {"position": n} for n, message in numbered]:
            db.execute(_ADD_MESSAGE, rows)
        counts.update(threads=1, messages=len(rows), notes=len(old.notes))
        counts["unknown_modes"] += old.mode not in (None, *wording().modes)
    if counts["threads"]:
        db.execute(_MAKE_COMPANION, {"bot_user_id": bot_user_id})
    return dict(counts)


def _whose(key: object) -> tuple[Person, Place]:
    if match := _KEY.fullmatch(str(key)):
        user, channel = match["user"], match["channel"]
        return Person("discord", user), Place("discord", channel, None if channel else user)
    raise ValueError(f"the conversation_key {key!r} is neither dm:USER nor ch:CHANNEL:USER")


def _message(row_id: int, role: object, content: object, created_at: object) -> dict[str, Any]:
    if role not in ("user", "assistant"):
        raise ValueError(f"message {row_id} has the role {role!r}")
    try:
        moment = datetime.fromisoformat(str(created_at))
    except ValueError:
        raise ValueError(f"message {row_id} has the time {created_at!r}") from None
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return {"role": role, "content": str(content or ""), "created_at": moment}
