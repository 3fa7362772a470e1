"""What a model's server has taught us about itself. All workers share it."""

import time
from collections import defaultdict
from datetime import timedelta
from enum import StrEnum

from sqlalchemy import text

from botworker import database

RELOAD_SECONDS = 2
# An operator may give a server more context or upgrade it, and relearning costs one rejected call.
MEMORY = timedelta(days=1)

_ALL = text("SELECT model, trait, value FROM botworker.model_traits WHERE expires_at > now()")
_LEARN = text("""
    INSERT INTO botworker.model_traits VALUES (:model, :trait, :value, now() + :memory)
    ON CONFLICT (model, trait) DO UPDATE SET value = :value, expires_at = excluded.expires_at
""")


class Trait(StrEnum):
    CONTEXT = "context"
    """The largest prompt to send, as `Prompt.most_tokens` counts it."""
    CANNOT_SEE_IMAGES = "cannot_see_images"
    CANNOT_STREAM = "cannot_stream"
    REJECTS_STREAM_OPTIONS = "rejects_stream_options"
    REASONS_WITHOUT_OPENING_TAG = "reasons_without_opening_tag"


class _Cache:
    def __init__(self) -> None:
        self.by_model: dict[str, dict[str, int]] = {}
        self.fresh_until = 0.0


_cache = _Cache()


def traits_of(model: str) -> dict[str, int]:
    if time.monotonic() > _cache.fresh_until:
        found: defaultdict[str, dict[str, int]] = defaultdict(dict)
        with database.connect() as db:
            for row in db.execute(_ALL):
                found[row.model][row.trait] = row.value
        _cache.by_model, _cache.fresh_until = found, time.monotonic() + RELOAD_SECONDS
    return dict(_cache.by_model.get(model, {}))


def learn(model: str, trait: Trait, value: int = 1) -> None:
    # Relearning this one would show a member some reasoning, so it is kept for good.
    memory = timedelta(days=36_500) if trait is Trait.REASONS_WITHOUT_OPENING_TAG else MEMORY
    with database.outage_logged(), database.connect() as db:
        db.execute(_LEARN, {"model": model, "trait": str(trait), "value": value, "memory": memory})
    _cache.fresh_until = 0
