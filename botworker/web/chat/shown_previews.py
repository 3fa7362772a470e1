"""The answers that bots are writing just now, and who may watch them."""

import json
import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from botworker.network import previews
from botworker.platforms.local.markup import page_html


@dataclass(frozen=True, eq=False)
class Shown:
    preview: previews.Preview
    first_seen: float
    last_seen: float

    def is_for(self, user_id: int, open_rooms: Collection[int]) -> bool:
        room_id, asker_id = self.preview.event["room_id"], self.preview.event["from_user_id"]
        return asker_id == user_id if room_id is None else room_id in open_rooms

    @cached_property
    def event(self) -> str:
        """Rendered when the first viewer needs it, and then once for all of them."""
        return self._event(self.preview.text)

    @property
    def last_event(self) -> str:
        return self._event("")

    def _event(self, body: str) -> str:
        bot, question = self.preview.bot, self.preview.event
        return json.dumps(
            {
                "turn_id": self.preview.turn_id,
                "reply_to": question["message_id"],
                "from_user_id": bot["user_id"],
                "from_username": bot["username"],
                "room_id": question["room_id"],
                "to_user_id": None if question["room_id"] else question["from_user_id"],
                "body": body,
                "markup_html": page_html(body) if body else "",
            }
        )


class ShownPreviews:
    def __init__(self) -> None:
        self._by_turn: dict[int, Shown] = {}
        self._running: Collection[int] = ()
        self._looked_at = 0.0

    def receive(self, preview: previews.Preview) -> Shown:
        now, earlier = time.monotonic(), self._by_turn.pop(preview.turn_id, None)
        shown = Shown(preview, earlier.first_seen if earlier else now, now)
        if preview.text:
            self._by_turn[preview.turn_id] = shown
        # The first is the one silent for longest. A worker that dies takes nothing back.
        oldest = next(iter(self._by_turn.values()), shown)
        if oldest.last_seen < now - previews.KEEP_SECONDS:
            del self._by_turn[oldest.preview.turn_id]
        return shown

    def keep_only(self, running: Collection[int], looked_at: float) -> None:
        """Hide the previews of turns that have ended. A worker learns of a stop only later."""
        self._running, self._looked_at = running, looked_at

    def seen_by(self, user_id: int, open_rooms: Collection[int]) -> dict[int, Shown]:
        return {
            turn_id: shown
            for turn_id, shown in self._by_turn.items()
            if shown.is_for(user_id, open_rooms)
            and (turn_id in self._running or shown.first_seen > self._looked_at)
        }
