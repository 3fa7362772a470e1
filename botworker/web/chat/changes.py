"""What happens to a message after it was posted: it is deleted, or its answer is stopped."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, Self

from sqlalchemy import Connection, text

from botworker.core.turn import STOPPED
from botworker.operations import deleting

_STOPS = "botworker_stops"
CHANNELS: dict[str, Literal["deleted", "stopped"]] = {
    deleting.CHANNEL: "deleted",
    _STOPS: "stopped",
}

_ANNOUNCE_STOP = text(f"""
    SELECT pg_notify('{_STOPS}', CAST(json_build_array(event -> 'message_id', event -> 'room_id',
        event -> 'from_user_id', event -> 'to_user_id') AS text))
    FROM botworker.turns WHERE id = :id AND activity = 'local_chat'
""")
_STOPPED = text("""
    SELECT CAST(event_key AS bigint) FROM botworker.turns
    WHERE event_key = ANY(:keys) AND activity = 'local_chat' AND outcome = 'stopped'
        AND reason = :reason
""")
_DELETED_LATELY = text("""
    SELECT id FROM botworker.deleted_messages
    WHERE deleted_at > now() - interval '14 days' AND CASE
        WHEN room_id IS NULL THEN :reader IN (from_user_id, to_user_id)
        ELSE room_id IN (SELECT id FROM chat_rooms WHERE is_active) END
    ORDER BY deleted_at DESC LIMIT 1000
""")


@dataclass(frozen=True)
class Change:
    kind: Literal["deleted", "stopped"]
    id: int
    room_id: int | None
    from_user_id: int
    to_user_id: int | None

    @classmethod
    def notified(cls, channel: str, payload: str) -> Self:
        return cls(CHANNELS[channel], *json.loads(payload))

    def is_for(self, user_id: int, open_rooms: Collection[int]) -> bool:
        if self.room_id is None:
            return user_id in (self.from_user_id, self.to_user_id)
        return self.room_id in open_rooms


def announce_stop(db: Connection, turn_id: int) -> None:
    db.execute(_ANNOUNCE_STOP, {"id": turn_id})


def stopped_among(db: Connection, ids: list[int]) -> set[int]:
    """Those of the messages whose sender has stopped an answer."""
    return set(db.scalars(_STOPPED, {"keys": list(map(str, ids)), "reason": STOPPED.reason}))


def deleted_lately(db: Connection, reader: int) -> list[int]:
    """For a page that was not listening. No login lasts longer than this looks back."""
    return list(db.scalars(_DELETED_LATELY, {"reader": reader}))
