"""Trying a draft of a bot on a worker. Nothing is posted or remembered."""

import json
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities.local_chat import LocalChat, dry_run_payload
from botworker.bots.spec import ActivitySpec, check_activity, parse_spec
from botworker.bots.store import Record
from botworker.errors import Invalid
from botworker.transports.chat import Place
from botworker.turns.turn import CHAT_QUEUE

_CREATE = text(f"""
    INSERT INTO botworker.turns
        (bot_id, activity, event_key, event, conversation, sender, queue, created_at)
    VALUES (:bot_id, '{LocalChat.type}', 'playground:' || gen_random_uuid(),
        CAST(:event AS jsonb), 'playground:' || :user, 'local:' || :user, '{CHAT_QUEUE}', now())
    RETURNING id, pg_notify('{database.CHANNEL}', '')
""")


def start_rehearsal(
    db: Connection, fields: Any, saved: Record | None, user_id: int, message: str, *, live: bool
) -> int:
    """Returns the turn's id. `live` calls the model, within the saved bot's budget."""
    spec = parse_spec(fields)
    activity = spec.activities.get(LocalChat.type, ActivitySpec())
    check_activity(db, LocalChat.type, activity)
    if not message.strip():
        raise Invalid({"message": "write a message to try"})
    if live and saved is None:
        raise Invalid(
            {"message": "save the bot first: a real call needs a budget to count against"}
        )
    ids = {"id": saved["id"], "user_id": saved["user_id"]} if saved else {"id": 0, "user_id": 0}
    bot = spec.model_dump(mode="json", exclude={"activities"}) | ids | {"is_active": True}
    event = dry_run_payload(db, user_id, Place(to_user_id=ids["user_id"]), message)
    event |= {"live": live, "botworker_draft": {"bot": bot, "config": activity.config_json}}
    values = {"bot_id": ids["id"], "user": str(user_id), "event": json.dumps(event)}
    return int(db.execute(_CREATE, values).scalar_one())
