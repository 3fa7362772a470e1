"""What happens to a message after it was posted: a deletion, a stop, or settled choices."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, Self

from sqlalchemy import Connection, text

from botworker.core.turn import STOPPED
from botworker.operations import deleting

_STOPS = "botworker_stops"
_SETTLED = "botworker_settled"  # Triggers send the number of what a post may have offered.

Kind = Literal["deleted", "stopped", "settled"]

CHANNELS: dict[str, Kind] = {deleting.CHANNEL: "deleted", _STOPS: "stopped", _SETTLED: "settled"}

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
_POSTS_WITH_CHOICES = """
    SELECT m.id, m.room_id, m.from_user_id, m.to_user_id, choices FROM botworker.offers o
    JOIN botworker.turns t ON t.id = o.turn_id JOIN chat_messages m ON m.id = t.reply_id
"""
_SETTLED_ABOUT = text(f"""
    SELECT id, room_id, from_user_id, to_user_id FROM ({_POSTS_WITH_CHOICES}) posts
    WHERE choices #>> '{{0,subject}}' = :subject AND NOT botworker.is_on_offer(choices)
""")
_SETTLED_LATELY = text(f"""
    SELECT id FROM (
        {_POSTS_WITH_CHOICES} WHERE choices #>> '{{0,subject}}' <> '0' AND o.place = ANY(ARRAY(
            SELECT 'local:' || id FROM chat_rooms WHERE is_active
            UNION ALL SELECT 'local:@' || CAST(:reader AS integer)
        )) ORDER BY o.turn_id DESC LIMIT 200
    ) latest WHERE NOT botworker.is_on_offer(choices)
""")


@dataclass(frozen=True)
class Change:
    kind: Kind
    id: int
    room_id: int | None
    from_user_id: int
    to_user_id: int | None

    @classmethod
    def notified(cls, db: Connection, channel: str, payload: str) -> list[Self]:
        if channel == _SETTLED:
            return [
                cls("settled", *row) for row in db.execute(_SETTLED_ABOUT, {"subject": payload})
            ]
        return [cls(CHANNELS[channel], *json.loads(payload))]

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


def settled_lately(db: Connection, reader: int) -> list[int]:
    """For a page that was not listening: those of the latest posts whose buttons must go."""
    return list(db.scalars(_SETTLED_LATELY, {"reader": reader}))
