"""A message that came over HTTP, as a turn, and the reply that its sender is waiting for."""

import hashlib
import json
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, text

from botworker import database, turns
from botworker.activities.chat import ChatActivity
from botworker.activities.door import PLAIN, Extras
from botworker.core.bot import Bot
from botworker.core.chat import ChatMessage
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.event import ChatEvent, Place
from botworker.core.turn import Ending, Turn

_OPEN = text("""
    INSERT INTO botworker.exchanges (turn_id, request, address)
    VALUES (:id, CAST(:request AS jsonb), :address)
""")
_FIND = text("""
    SELECT t.id, e.request FROM botworker.turns t JOIN botworker.exchanges e ON e.turn_id = t.id
    WHERE (event_key, activity, bot_id) = (:key, :activity, :bot_id)
""")
_REQUEST = text("SELECT request FROM botworker.exchanges WHERE turn_id = :id")
_REPLY = text("UPDATE botworker.exchanges SET reply = :reply WHERE turn_id = :id")
_CUT_OFF = text("UPDATE botworker.exchanges SET is_cut_off = true WHERE turn_id = :id")
_UNFINISHED = text("""
    SELECT count(*) FROM botworker.turns
    WHERE (sender, bot_id, activity) = (:sender, :bot_id, :activity) AND state <> 'done'
        AND created_at > now() - interval '1 hour'
""")
_RESULT = database.Statement("""
    SELECT t.outcome, t.reason, t.failing_since IS NOT NULL AS is_retrying,
        t.state = 'done' AS is_done, e.reply, e.is_cut_off, used.*
    FROM botworker.turns t JOIN botworker.exchanges e ON e.turn_id = t.id, LATERAL (
        SELECT coalesce(sum(input_tokens), 0) AS input, coalesce(sum(output_tokens), 0) AS output,
            count(*) FILTER (WHERE r.status = 'success') AS answered_calls,
            count(*) FILTER (WHERE r.status <> 'success') AS failed_calls
        FROM botworker.attempts a JOIN ai_requests r ON r.id = a.request_id
        WHERE a.turn_id = t.id
    ) used WHERE t.id = :id
""")


class KeyReused(BotworkerError):
    """The sender has used the key before, for another request."""


class DirectChat(ChatActivity):
    """Its event has `user_id` and `username`. Nothing can be posted to its sender unasked."""

    can_post_unasked = False

    def conversation_of(self, event: ChatEvent, key: str) -> str:
        return event.conversation

    def find(self, db: Connection, bot_id: int, user_id: object, key: str) -> Any:
        """The `id` and `request` of the turn that this sender's key has made, if any."""
        values = {"bot_id": bot_id, "activity": self.type, "key": _own_key(user_id, key)}
        return db.execute(_FIND, values).first()

    def open(
        self,
        db: Connection,
        bot_id: int,
        event: dict[str, Any],
        request: dict[str, Any],
        key: str,
        network_address: str | None = None,
    ) -> int:
        """Call it in a transaction. The same key and request give the same turn's id."""
        sent, own_key = self.event_of(event), _own_key(event["user_id"], key)
        conversation = self.conversation_of(sent, own_key)
        new = turns.NewTurn(bot_id, self.type, own_key, event, conversation, str(sent.person))
        for turn in turns.create(db, new):
            values = {"id": turn.id, "request": json.dumps(request), "address": network_address}
            db.execute(_OPEN, values)
            return int(turn.id)
        earlier = self.find(db, bot_id, event["user_id"], key)
        if earlier is None or earlier.request != request:
            raise KeyReused("This idempotency key has been used for another request.")
        return int(earlier.id)

    def count_unfinished(self, db: Connection, bot_id: int, sender: str) -> int:
        values = {"sender": sender, "bot_id": bot_id, "activity": self.type}
        return int(db.scalar(_UNFINISHED, values))

    def request_of(self, db: Connection, turn: Turn) -> Any:
        return db.scalar(_REQUEST, {"id": turn.id})

    def ids_for_steps(self, turn: Turn) -> dict[str, Any]:
        return {}

    def conclude(self, turn: Turn, ending: Ending) -> Ending:
        def note_cut_off(db: Connection) -> None:
            db.execute(_CUT_OFF, {"id": turn.id})

        if ending.is_cut_off:
            ending = ending.writing(note_cut_off)
        return replace(ending, once=None)  # Every request gets an answer of its own.

    def write(
        self, db: Connection, turn: Turn, place: Place, text: str, extras: Extras = PLAIN
    ) -> None:
        db.execute(_REPLY, {"id": turn.id, "reply": text})

    def find_place(self, db: Connection, place: Place) -> Place:
        raise Invalid({"": f"nothing can be posted to {self.label} unasked"})

    def reason_not_to_post(
        self, db: Connection, bot: Bot, place: Place, origin: ChatEvent | None = None
    ) -> str | None:
        return f"nothing can be posted to {self.label} unasked"

    def said_since(
        self, db: Connection, bot: Bot, channel: str, since: int, limit: int
    ) -> list[ChatMessage]:
        return []


def result_of(turn_id: int) -> Any:
    """None if the turn is gone, as after an erasure."""
    with database.connect() as db:
        return _RESULT.first(db, {"id": turn_id})


def _own_key(user_id: object, key: str) -> str:
    return hashlib.sha256(f"{user_id} {key}".encode()).hexdigest()[:32]
