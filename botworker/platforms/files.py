"""Fetching the files of a message from its platform. Workers do it, so no gateway waits for one.

An event lists them under `files`, each with a `name`, a `size` and the platform's `reference`.
"""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import structlog
from sqlalchemy import Connection

from botworker import database
from botworker.attachments import intake, store
from botworker.attachments.intake import Prepared, Unusable
from botworker.core.bot import Bot
from botworker.core.errors import BotworkerError
from botworker.core.event import ChatEvent
from botworker.core.language import N_
from botworker.core.turn import Turn
from botworker.engine.slots import slot_for
from botworker.platforms.platform import Platform

log = structlog.get_logger()


def ids_of(turn: Turn) -> list[str]:
    return _ids_for(turn.activity, turn.bot.id, turn.event)


def fetch_missing(platform: Platform, turn: Turn) -> None:
    config = platform.Config.parse(turn.config)
    _fetch_all(platform, config, turn.sender or "", turn.event, ids_of(turn))


def fetch_overheard(
    platform: Platform, turn: Turn, message: ChatEvent, config_of: Callable[[Connection, Bot], Any]
) -> list[str]:
    """Returns their ids."""
    ids = _ids_for(f"{platform.name}_chat", turn.bot.id, message.payload)
    with database.connect() as db:
        config = config_of(db, turn.bot)
    _fetch_all(platform, config, str(message.person), message.payload, ids)
    return ids


def _ids_for(activity: str, bot_id: int, event: Mapping[str, Any]) -> list[str]:
    """The same in each run of the turn. One past the limit is kept, to say that there were more."""
    count = min(len(event.get("files", ())), intake.MAX_FILES + 1)
    names = (f"{activity} {bot_id} {event['id']} {n}" for n in range(count))
    return [hashlib.sha256(name.encode()).hexdigest()[:32] for name in names]


def _fetch_all(
    platform: Platform, config: Any, person: str, event: Mapping[str, Any], ids: list[str]
) -> None:
    with database.connect() as db:
        stored = store.known(db, ids)
    for number, (id, file) in enumerate(zip(ids, event["files"], strict=False)):
        if id not in stored:
            fetched: Prepared | Unusable
            try:
                if number == intake.MAX_FILES:
                    raise Unusable(intake.TOO_MANY)
                fetched = _fetch(platform, config, person, file)
            except Unusable as error:
                fetched = error
            with database.connect() as db:
                store.add(db, person, file["name"], fetched, id=id, event_key=event["id"])


def _fetch(platform: Platform, config: Any, person: str, file: dict[str, Any]) -> Prepared:
    if (file["size"] or 0) > intake.MAX_BYTES:
        raise Unusable(intake.TOO_LARGE)
    with database.connect() as db:
        store.check_allowance(db, person)
    with slot_for(f"{platform.label}'s files"):
        try:
            content = platform.download(config, file["reference"], intake.MAX_BYTES)
        except BotworkerError as error:
            log.warning("download_failed", cause=str(error))
            cause = N_("it could not be fetched from {platform}")
            raise Unusable(cause.format(platform=platform.label)) from None
        return intake.prepare(content)
