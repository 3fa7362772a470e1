"""Posting a fixed text to a member later, by a turn of the chat activity that they wrote through.

As a turn, the text is posted exactly as often as any reply is, on any platform.
"""

import json
from typing import Any

from sqlalchemy import Connection

from botworker import turns
from botworker.activities import installed_activities
from botworker.activities.chat import ChatActivity
from botworker.core.turn import SCHEDULED_QUEUE
from botworker.tools.tool import ToolContext


def relay(db: Connection, origin: Any, key: str, reason: str, words: str) -> bool:
    """`origin` is a row with `bot_id`, `person`, `activity` and `event`. A key works only once."""
    event = origin.event | {"relayed": reason}
    new = turns.NewTurn(
        origin.bot_id,
        origin.activity,
        key,
        event,
        f"relay:{origin.person}",
        origin.person,
        SCHEDULED_QUEUE,
        words,
    )
    return bool(turns.create(db, new))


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
