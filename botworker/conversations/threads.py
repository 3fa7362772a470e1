"""Storing threads. Every change is made in the transaction that ends a turn."""

from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, text

from botworker.bots.bot import Bot
from botworker.text import storable
from config.settings import settings


@dataclass(frozen=True)
class Address:
    """One user in one place: a channel, or with none their DMs."""

    platform: str
    user: int | str
    channel: int | str | None = None

    @property
    def person(self) -> str:
        return f"{self.platform}:{self.user}"

    @property
    def conversation(self) -> str:
        place = "dm" if self.channel is None else f"ch:{self.channel}"
        return f"{self.platform}:{place}:{self.user}"


_LOAD = text("""
    SELECT mode, notes, memory_enabled, care_turns, ARRAY(
        SELECT json_build_object('role', role, 'content', content) FROM (
            SELECT *, sum(length(content)) OVER (ORDER BY position DESC) AS chars_from_here
            FROM botworker.thread_messages WHERE thread_id = t.id
            ORDER BY position DESC LIMIT :limit
        ) latest WHERE chars_from_here - length(content) <= :chars ORDER BY position
    ) AS history
    FROM botworker.threads t WHERE conversation = :conversation AND bot_user_id = :bot_user_id
""")

_APPEND = text("""
    WITH last AS (
        SELECT coalesce(max(position), 0) AS position
        FROM botworker.thread_messages WHERE thread_id = :id
    ), trimmed AS (
        DELETE FROM botworker.thread_messages
        WHERE thread_id = :id AND position <= (SELECT position FROM last) + 2 - :keep
    )
    INSERT INTO botworker.thread_messages (thread_id, position, role, content)
    SELECT :id, last.position + new.step, new.role, new.content
    FROM last, (VALUES (1, 'user', :said), (2, 'assistant', :replied)) new (step, role, content)
    WHERE new.step > 2 - :keep
""")


@dataclass(frozen=True)
class Thread:
    """A thread as its turn found it. One that is not stored yet has the defaults."""

    bot: Bot
    address: Address
    mode: str | None = None
    notes: list[str] = field(default_factory=list)
    memory_enabled: bool = True
    care_turns: int = 0
    history: list[dict[str, str]] = field(default_factory=list)
    default_mode: str | None = None

    @classmethod
    def load(
        cls, db: Connection, bot: Bot, address: Address, default_mode: str | None = None
    ) -> "Thread":
        values = {"conversation": address.conversation, "bot_user_id": bot.user_id}
        limits = {"limit": max(bot.context_messages, 0), "chars": settings().max_history_chars}
        row = db.execute(_LOAD, values | limits).mappings().first()
        return cls(bot, address, **row or {}, default_mode=default_mode)

    def append(self, db: Connection, said: str, replied: str) -> None:
        """Add a pair, and delete what the model will no longer see."""
        pair = {"said": storable(said), "replied": storable(replied)}
        db.execute(_APPEND, pair | {"id": self._change(db), "keep": self.bot.context_messages})

    def set_mode(self, db: Connection, mode: str) -> None:
        self._change(db, "mode = :mode", mode=mode)

    def set_care_turns(self, db: Connection, turns: int) -> None:
        self._change(db, "care_turns = :turns", turns=turns)

    def remember(self, db: Connection, notes: list[str]) -> None:
        self._change(db, "memory_enabled = true, notes = notes || :notes", notes=notes)

    def forget(self, db: Connection) -> None:
        self._change(db, "memory_enabled = false, notes = '{}'")
        self._drop_traces(db)

    def clear(self, db: Connection) -> None:
        """The opt-out from memory stays."""
        thread_id = self._change(db, "mode = NULL, notes = '{}', care_turns = 0")
        db.execute(
            text("DELETE FROM botworker.thread_messages WHERE thread_id = :id"), {"id": thread_id}
        )
        self._drop_traces(db)

    def _change(self, db: Connection, assignments: str = "", **values: Any) -> int:
        thread_id = open_thread(db, self.bot.user_id, self.address)
        if assignments:
            update = text(f"UPDATE botworker.threads SET {assignments} WHERE id = :id")
            db.execute(update, values | {"id": thread_id})
        return thread_id

    def _drop_traces(self, db: Connection) -> None:
        db.execute(
            text("DELETE FROM botworker.traces WHERE conversation = :name AND bot_id = :bot_id"),
            {"name": self.address.conversation, "bot_id": self.bot.id},
        )


def open_thread(db: Connection, bot_user_id: int, address: Address) -> int:
    """The thread's id. It is created if need be, and locked until the transaction ends."""
    upsert = text("""
        INSERT INTO botworker.threads (bot_user_id, conversation, person)
        VALUES (:bot_user_id, :conversation, :person)
        ON CONFLICT (conversation, bot_user_id) DO UPDATE SET updated_at = now() RETURNING id
    """)
    names = {"conversation": address.conversation, "person": address.person}
    return int(db.execute(upsert, names | {"bot_user_id": bot_user_id}).scalar_one())
