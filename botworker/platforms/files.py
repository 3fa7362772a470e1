"""Fetching the files of a message from its platform. Workers do it, so no gateway waits for one.

An event lists them under `files`, each with a `name`, a `size` and the platform's `reference`.
"""

import hashlib
from typing import Any

import structlog

from botworker import database
from botworker.attachments import intake, store
from botworker.attachments.intake import Prepared, Unusable
from botworker.core.errors import BotworkerError
from botworker.core.turn import Turn
from botworker.engine.slots import slot_for
from botworker.platforms.platform import Platform

log = structlog.get_logger()


def ids_of(turn: Turn) -> list[str]:
    """The same in each run of the turn. One past the limit is kept, to say that there were more."""
    count = min(len(turn.event.get("files", ())), intake.MAX_FILES + 1)
    names = (f"{turn.activity} {turn.bot.id} {turn.event['id']} {n}" for n in range(count))
    return [hashlib.sha256(name.encode()).hexdigest()[:32] for name in names]


def fetch_missing(platform: Platform, turn: Turn) -> None:
    ids, person = ids_of(turn), turn.sender or ""
    with database.connect() as db:
        stored = store.known(db, ids)
    for number, (id, file) in enumerate(zip(ids, turn.event["files"], strict=False)):
        if id not in stored:
            fetched: Prepared | Unusable
            try:
                if number == intake.MAX_FILES:
                    raise Unusable(intake.TOO_MANY)
                fetched = _fetch(platform, turn, file)
            except Unusable as error:
                fetched = error
            with database.connect() as db:
                store.add(db, person, file["name"], fetched, id=id, event_key=turn.event["id"])


def _fetch(platform: Platform, turn: Turn, file: dict[str, Any]) -> Prepared:
    if (file["size"] or 0) > intake.MAX_BYTES:
        raise Unusable(intake.TOO_LARGE)
    with database.connect() as db:
        store.check_allowance(db, turn.sender or "")
    config = platform.Config.parse(turn.config)
    with slot_for(f"{platform.label}'s files"):
        try:
            content = platform.download(config, file["reference"], intake.MAX_BYTES)
        except BotworkerError as error:
            log.warning("download_failed", cause=str(error))
            raise Unusable(f"it could not be fetched from {platform.label}") from None
        return intake.prepare(content)
