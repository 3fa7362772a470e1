"""The models whose failures matter to the site just now."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, text

from botworker.bots.store import Record, list_bots
from botworker.core.bot import bot_in
from botworker.core.errors import BotworkerError
from botworker.providers.circuits import failing_models, wake_key
from botworker.providers.selection import choices_of, select_model, workers_settings
from botworker.turns import UNFINISHED
from config.models import ModelSettings

_IS_AWAITED = text(
    f"SELECT EXISTS (SELECT FROM botworker.turns WHERE {UNFINISHED} AND wake_key = :key)"
)


def failing_models_in_use(db: Connection) -> list[dict[str, Any]]:
    """Only an answer clears a failure, so a model that bots have given up would stay for a day."""
    if not (circuits := failing_models(db)):
        return []
    in_use = _models_of((bot for bot in list_bots(db) if bot["is_active"]), workers_settings(db))
    return [
        circuit
        for circuit in circuits
        if circuit["model"] in in_use or db.scalar(_IS_AWAITED, {"key": wake_key(circuit["model"])})
    ]


def _models_of(bots: Iterable[Record], models: ModelSettings) -> set[str]:
    keys = set()
    for record in bots:
        for choice in choices_of(*bot_in(record)):
            with suppress(BotworkerError):
                keys.add(select_model(choice, models).key)
    return keys
