"""A bot's earlier states. A trigger keeps one for each commit that changes the bot."""

import difflib
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker.bots import store
from botworker.bots.consequences import consequences
from botworker.bots.directory import Directory
from botworker.bots.files import as_yaml
from botworker.bots.masking import masked
from botworker.bots.references import with_names
from botworker.bots.spec import BotSpec
from botworker.core.bot import BotSettings
from botworker.core.errors import NotFound

_LATEST = text("""
    SELECT v.*, rated.* FROM botworker.bot_versions v, LATERAL (
        SELECT count(*) FILTER (WHERE is_good) AS good, count(*) FILTER (WHERE NOT is_good) AS poor
        FROM botworker.ratings WHERE bot_id = v.bot_id AND version = v.number
    ) rated WHERE bot_id = :id ORDER BY number DESC LIMIT :limit
""")
_ONE = text("SELECT fields FROM botworker.bot_versions WHERE bot_id = :id AND number = :number")


class Version(BaseModel):
    number: int
    author: str
    created_at: datetime
    diff: str = Field(description="Against the version before, with secrets masked.")
    good: int = Field(description="How many of its answers were rated up.")
    poor: int


@dataclass(frozen=True)
class Difference:
    diff: str
    consequences: list[str]

    def __str__(self) -> str:
        return "\n".join([*self.consequences, self.diff]).strip()


def sign_as(db: Connection, author: str) -> None:
    """Name the author of the changes to bots that this transaction makes."""
    db.execute(text("SELECT set_config('botworker.author', :author, true)"), {"author": author})


def list_versions(db: Connection, bot: store.Record, limit: int = 50) -> list[Version]:
    """The newest first."""
    rows: list[Any] = list(db.execute(_LATEST, {"id": bot["id"], "limit": limit + 1}))
    versions, directory = [], Directory.load(db)
    for row, before in zip(rows, [*rows[1:], None], strict=False):
        earlier = _as_bot(bot, before.fields) if before else None
        changes = diff_of(earlier, _as_bot(bot, row.fields), directory)
        versions.append(Version(**row._asdict(), diff=changes))
    return versions[:limit]


def as_it_was(db: Connection, bot: store.Record, number: int) -> store.Record:
    if (fields := db.scalar(_ONE, {"id": bot["id"], "number": number})) is None:
        raise NotFound(f"@{bot['username']} has no version {number}.")
    return _as_bot(bot, fields)


def roll_back(
    db: Connection, bot: store.Record, number: int, version: str | None = None
) -> store.Record:
    """Saved as a new version, so that it can be undone in turn. `version` is the one last seen."""
    fields = store.editable_fields(as_it_was(db, bot, number))
    return store.update_bot(db, bot["username"], fields, version)


def difference(db: Connection, before: store.Record, after: store.Record) -> Difference:
    """With rooms and users by name."""
    directory = Directory.load(db)
    said = consequences(with_names(before, directory), with_names(after, directory))
    return Difference(diff_of(before, after, directory), said)


def diff_of(before: store.Record | None, after: store.Record, directory: Directory) -> str:
    return diff_of_lines(*(_lines(bot, directory) if bot else [] for bot in (before, after)))


def diff_of_lines(old: list[str], new: list[str]) -> str:
    changes = list(difflib.unified_diff(old, new, lineterm="", n=2))[3:]
    return "\n".join("…" if line.startswith("@@") else line for line in changes)


def _as_bot(bot: store.Record, fields: dict[str, Any]) -> store.Record:
    return bot | fields | BotSettings.model_validate(fields).model_dump()


def _lines(bot: store.Record, directory: Directory) -> list[str]:
    shown = with_names(masked(bot), directory)
    # A version has its activities in one order and a bot in another, and its amounts as floats.
    shown["activities"] = {
        k: dict(sorted(v.items())) for k, v in sorted(shown["activities"].items())
    }
    shown["weekly_budget_usd"] = float(shown["weekly_budget_usd"])
    return as_yaml([{name: shown[name] for name in BotSpec.model_fields}]).splitlines()
