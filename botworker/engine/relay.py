"""Posting a fixed text to a member later, by a turn of the chat activity that they wrote through.

As a turn, the text is posted exactly as often as any reply is, on any platform.
"""

import json
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities import installed_activities
from botworker.activities.chat import ChatActivity
from botworker.core.turn import SCHEDULED_QUEUE
from botworker.tools.tool import ToolContext

# It has a conversation of its own, so that it neither waits for a slow answer nor gives way to one.
_RELAY = text(f"""
    INSERT INTO botworker.turns
        (bot_id, activity, event_key, event, conversation, sender, queue, created_at, text)
    VALUES (:bot_id, :activity, :key, CAST(:event AS jsonb), 'relay:' || :person, :person,
        '{SCHEDULED_QUEUE}', now(), :text)
    ON CONFLICT ON CONSTRAINT once DO NOTHING
    RETURNING pg_notify('{database.CHANNEL}', '')
""")


def relay(db: Connection, origin: Any, key: str, reason: str, words: str) -> bool:
    """`origin` is a row with `bot_id`, `person`, `activity` and `event`. A key works only once."""
    values = {name: getattr(origin, name) for name in ("bot_id", "person", "activity")}
    values["event"] = json.dumps(origin.event | {"relayed": reason})
    return bool(db.execute(_RELAY, values | {"key": key, "text": words}).rowcount)


def origin_of(context: ToolContext) -> dict[str, Any] | None:
    """Where a tool's caller can be reached later, as the columns of a row. None if nowhere."""
    turn = context.turn
    activity = installed_activities().get(turn.activity) if turn else None
    if not (turn and context.person and isinstance(activity, ChatActivity)):
        return None
    if (event := activity.return_address(turn)) is None:
        return None
    return {
        "bot_id": turn.bot.id,
        "person": context.person,
        "username": context.username,
        "place": activity.audience_of(turn),
        "activity": turn.activity,
        "event": json.dumps(event),
    }
