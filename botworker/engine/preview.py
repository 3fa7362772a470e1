"""Showing an answer while the model writes it.

A turn's thread only collects the pieces. One thread for the whole worker decides what is safe to
show and publishes it, so that a slow Redis never holds up a call.
"""

import math
import threading
import time
from collections.abc import Sequence
from functools import cache

from botworker.core.turn import Turn
from botworker.network import previews
from botworker.providers.answer import previewable

# An answer that is complete by then needs no preview.
FIRST_DELAY_SECONDS = 0.04
INTERVAL_SECONDS = 0.25
MAX_CHARS = 20_000

_due: dict["Previewer", float] = {}
_changed = threading.Condition()


class Previewer:
    def __init__(self, turn: Turn, own_names: Sequence[str]) -> None:
        """`own_names` are those under which the model might imitate a room's history."""
        self.reasons_untagged = False
        self._turn, self._own_names = turn, own_names
        self._pieces: list[str] = []
        self._status = ""
        self._shown = ""

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        if self not in _due:
            soonest = time.monotonic() + FIRST_DELAY_SECONDS
            self._schedule(_beat_after(soonest) if self._shown else soonest)

    def show_status(self, status: str) -> None:
        """In place of the text so far, and until the model writes more."""
        with _changed:
            self._pieces, self._status = [], status
            self.add("")

    def hold(self) -> None:
        """The answer is complete, so the reply is about to show what viewers have yet to see."""
        with _changed:
            _due.pop(self, None)

    def take_back(self) -> None:
        with _changed:
            self._pieces, self._status = [], ""
            _due.pop(self, None)
            if self._shown:
                self._schedule(time.monotonic())

    def _schedule(self, at: float) -> None:
        with _changed:
            _start_publishing()
            if at < min(_due.values(), default=math.inf):
                _changed.notify()
            _due[self] = at

    def next_preview(self) -> previews.Preview | None:
        """None if viewers have seen all that can be shown."""
        text = previewable(
            "".join(self._pieces), self._own_names, reasons_untagged=self.reasons_untagged
        )
        if (text := text[:MAX_CHARS] or self._status) == self._shown:
            return None
        turn, self._shown = self._turn, text
        activity = "trial" if turn.is_dry_run else turn.activity
        bot = {"id": turn.bot.id, "user_id": turn.bot.user_id, "username": turn.bot.username}
        return previews.Preview(
            turn.id, activity, text, bot, dict(turn.event), text == self._status != ""
        )


def _beat_after(moment: float) -> float:
    """All of a worker's previews grow on the same beat, so one trip to Redis serves them all."""
    return math.ceil(moment / INTERVAL_SECONDS) * INTERVAL_SECONDS


@cache
def _start_publishing() -> None:
    threading.Thread(target=_publish_forever, name="previews", daemon=True).start()


def _publish_forever() -> None:
    while True:
        with _changed:
            while (first := min(_due.values(), default=math.inf)) > (now := time.monotonic()):
                _changed.wait(first - now if _due else None)
            ready = [one for one, at in _due.items() if at <= now]
            for one in ready:
                del _due[one]
            changed = [preview for one in ready if (preview := one.next_preview())]
        if changed:
            previews.publish(changed)
