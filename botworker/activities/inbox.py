"""Putting an event into the inbox from Python. Chat messages get there by a trigger."""

import json

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities.activity import Event

_SUBMIT = text(f"""
    INSERT INTO botworker.inbox (activity, key, payload, text)
    VALUES (:activity, :key, CAST(:payload AS jsonb), :text)
    RETURNING pg_notify('{database.CHANNEL}', '')
""")


def submit(db: Connection, activity: str, event: Event) -> None:
    """An event whose key has been seen before makes no second turn."""
    payload = json.dumps(event.payload)
    db.execute(
        _SUBMIT, {"activity": activity, "key": event.key, "payload": payload, "text": event.text}
    )
