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
from botworker.conversations.wording import wording
from botworker.core.chat import Address
from botworker.core.errors import BotworkerError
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
        notes = CASE WHEN memory_enabled THEN CAST(:notes AS text[]) || notes ELSE notes END
    WHERE id = :id
    RETURNING
        (SELECT coalesce(min(position), 1) FROM botworker.thread_messages WHERE thread_id = id)
""")
_ADD_MESSAGE = text("""
    INSERT INTO botworker.thread_messages (thread_id, position, role, content, created_at)
    VALUES (:id, :position, :role, :content, :created_at)
""")


@dataclass
class OldThread:
    messages: list[dict[str, Any]] = field(default_factory=list)
    mode: str | None = None
    notes: list[str] = field(default_factory=list)
    memory_enabled: bool = True


def read_omegabot(file: Path) -> dict[Address, OldThread]:
    if not file.is_file():
        raise BotworkerError(f"There is no file {file}.")
    threads: dict[Address, OldThread] = defaultdict(OldThread)
    try:
        with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as source:
            source.text_factory = lambda raw: storable(raw.decode(errors="replace"))
            for row_id, key, role, content, created_at in source.execute(_MESSAGES):
                message = _message(row_id, role, content, created_at)
                threads[_address(key)].messages.append(message)
            if source.execute("PRAGMA table_info(chat_profiles)").fetchall():
                for key, mode, summary, enabled in source.execute(_PROFILES):
                    thread = threads[_address(key)]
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
    db: Connection, bot_user_id: int, threads: dict[Address, OldThread]
) -> dict[str, int]:
    """Each thread is imported once, so a second run cannot bring back what a user has cleared."""
    counts = Counter(threads=0, messages=0, notes=0, already_imported=0, unknown_modes=0)
    for address, old in threads.items():
        if db.scalar(_IMPORTED, {"conversation": address.conversation, "bot_user_id": bot_user_id}):
            counts["already_imported"] += 1
            continue
        thread_id = open_thread(db, bot_user_id, address)
        first = db.execute(_MERGE_PROFILE, vars(old) | {"id": thread_id}).scalar_one()
        # They go before any that the thread has already.
        numbered = enumerate(old.messages, first - len(old.messages))
        if rows := [message | {"id": thread_id, "position": n} for n, message in numbered]:
            db.execute(_ADD_MESSAGE, rows)
        counts.update(threads=1, messages=len(rows), notes=len(old.notes))
        counts["unknown_modes"] += old.mode not in (None, *wording().modes)
    return dict(counts)


def _address(key: object) -> Address:
    if match := _KEY.fullmatch(str(key)):
        return Address("discord", match["user"], match["channel"])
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
