"""Whether an event that a gateway has received may be stored at all."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from botworker import database
from botworker.accounts.erasures import was_erased_since
from botworker.platforms.config import PlatformConfig
from botworker.platforms.places.acceptance import refusal

_RESTORED_SINCE = database.Statement(
    "SELECT true FROM botworker.installation WHERE restored_at >= :moment"
)


def is_past(db: Connection, person: str, sent_at: datetime | None) -> bool:
    """Whether a message is older than its sender's erasure, or than the last restore.

    A restored database does not know which of those were answered after its backup was taken.
    """
    return sent_at is not None and (
        bool(_RESTORED_SINCE.first(db, {"moment": sent_at}))
        or was_erased_since(db, person, sent_at)
    )


def reason_not_to_hear(
    db: Connection, platform: str, bot_id: int, config: PlatformConfig, event: Mapping[str, Any]
) -> str | None:
    """In a channel, the lists of whom and where the bot answers do not count. Blocks do."""
    if reason := config.reason_to_block(event):
        return reason
    refused = refusal(db, platform, bot_id, event if event["is_dm"] else without_person(event))
    return refused.reason if refused else None


def without_person(event: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in event.items() if key != "user_id"}
