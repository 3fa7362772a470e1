"""Sharing a worker's threads, so that a model that hangs cannot hold them all."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from random import uniform

from botworker.core.turn import Wait
from config.settings import settings

# A model may have this many calls in flight for each thread that stays free. One model alone gets
# nine tenths of the threads, and a second one nine tenths of the rest.
CALLS_PER_FREE_THREAD = 9
# With a healthy model, a call ends sooner than this, and the turn need not go back to the database.
WAIT_SECONDS = 1

_in_flight: Counter[str] = Counter()
_changed = threading.Condition()


@contextmanager
def slot_for(model: str) -> Iterator[None]:
    with _changed:
        if not _changed.wait_for(lambda: _has_room(model), WAIT_SECONDS):
            raise Wait(f"calls to {model} hold their share of the worker", uniform(1, 4))
        _in_flight[model] += 1
    try:
        yield
    finally:
        with _changed:
            _in_flight[model] -= 1
            _changed.notify_all()


def _has_room(model: str) -> bool:
    free_afterwards = settings().concurrency - _in_flight.total() - 1
    return _in_flight[model] == 0 or _in_flight[model] < CALLS_PER_FREE_THREAD * free_afterwards
