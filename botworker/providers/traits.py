"""What a model's server has taught us about itself. All workers share it."""

import time
from collections import defaultdict
from datetime import timedelta
from enum import StrEnum, auto

import structlog
from sqlalchemy import text

from botworker import database

log = structlog.get_logger()

RELOAD_SECONDS = 2
# An operator may give a server more context or upgrade it, and relearning costs one rejected call.
MEMORY = timedelta(days=1)

_ALL = text("SELECT model, trait, value FROM botworker.model_traits WHERE expires_at > now()")
_LEARN = text("""
    INSERT INTO botworker.model_traits VALUES (:model, :trait, :value, now() + :memory)
    ON CONFLICT (model, trait) DO UPDATE SET value = :value, expires_at = excluded.expires_at
""")


class Trait(StrEnum):
    """A request is fitted to them in this order."""

    CANNOT_SEE_IMAGES = auto()
    CONTEXT = auto()
    """The largest prompt to send, as `Prompt.most_tokens` counts it."""
    NEEDS_MORE_CONTEXT = auto()
    """The tokens of context to ask Ollama for."""
    CANNOT_STREAM = auto()
    SPEAKS_ONLY_CHAT = auto()
    NEEDS_RESPONSES = auto()
    ALWAYS_REASONS = auto()
    REJECTS_EFFORT = auto()
    REJECTS_MAX_TOKENS = auto()
    REJECTS_MAX_COMPLETION_TOKENS = auto()
    REJECTS_STREAM_OPTIONS = auto()
    REJECTS_TOOL_CHOICE = auto()
    """Or it ignores that field. Either way, a turn's last call is not told of the tools."""
    REJECTS_CACHE_CONTROL = auto()
    REJECTS_INCLUDE = auto()
    REJECTS_PHASE = auto()
    REASONS_WITHOUT_OPENING_TAG = auto()
    STARTS_PLAINLY = auto()
    """It has given a whole answer that did not start inside reasoning."""
    STARTS_PLAINLY_WITHOUT_REASONING = auto()
    """The same, but it had been told not to reason, which says nothing of other calls."""


# The fields that we add of our own accord, and that a request can do without.
REJECTED_FIELDS = {
    Trait.REJECTS_STREAM_OPTIONS: "stream_options",
    Trait.REJECTS_TOOL_CHOICE: "tool_choice",
    Trait.REJECTS_CACHE_CONTROL: "cache_control",
    Trait.REJECTS_INCLUDE: "include",
    Trait.REJECTS_PHASE: "phase",
}
# Relearning these would cost a member a preview, or show them reasoning.
_KEPT_FOR_GOOD = (
    Trait.REASONS_WITHOUT_OPENING_TAG,
    Trait.STARTS_PLAINLY,
    Trait.STARTS_PLAINLY_WITHOUT_REASONING,
)


class _Cache:
    def __init__(self) -> None:
        self.by_model: dict[str, dict[str, int]] = {}
        self.fresh_until = 0.0


_cache = _Cache()


def traits_of(model: str) -> dict[str, int]:
    # A model that is new to this worker may have been met by another a moment ago.
    if time.monotonic() > _cache.fresh_until or model not in _cache.by_model:
        found: defaultdict[str, dict[str, int]] = defaultdict(dict)
        with database.connect() as db:
            for row in db.execute(_ALL):
                found[row.model][row.trait] = row.value
        _cache.by_model = {name: {} for name in (*_cache.by_model, model)} | found
        _cache.fresh_until = time.monotonic() + RELOAD_SECONDS
    return dict(_cache.by_model.get(model, {}))


def learn(model: str, trait: str, value: int = 1) -> None:
    log.info("model_trait_learned", model=model, trait=str(trait), value=value)
    memory = timedelta(days=36_500) if trait in _KEPT_FOR_GOOD else MEMORY
    with database.outage_logged(), database.connect() as db:
        db.execute(_LEARN, {"model": model, "trait": str(trait), "value": value, "memory": memory})
    _cache.fresh_until = 0
