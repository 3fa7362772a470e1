"""Whether a database has the tables of this release."""

from importlib.resources import files

from sqlalchemy import Connection, text

from botworker import database
from botworker.core.errors import BotworkerError


def require_current_schema() -> None:
    with database.connect() as db:
        if revision_of(db) != latest_revision():
            raise BotworkerError(
                "The database is not set up for this release. Run `botworker migrate`."
            )
        if is_fresh_from_backup(db):
            raise BotworkerError(
                "The database was restored from a backup. Run `botworker migrate`."
            )


def is_fresh_from_backup(db: Connection) -> bool:
    """A restore creates every table anew, so this one's oid is no longer the one that it holds."""
    return bool(db.scalar(text("SELECT own_oid <> tableoid FROM botworker.original")))


def latest_revision() -> str:
    return max(_known_revisions())


def _known_revisions() -> set[str]:
    """A migration's file name begins with its revision."""
    names = (file.name for file in (files("migrations") / "versions").iterdir())
    return {name.partition("_")[0] for name in names if name[0].isdigit()}


def revision_of(db: Connection) -> str | None:
    if db.scalar(text("SELECT to_regclass('botworker.alembic_version')")) is None:
        return None
    revision: str | None = db.scalar(text("SELECT version_num FROM botworker.alembic_version"))
    if revision and revision not in _known_revisions():
        raise BotworkerError(
            f"The database was migrated by a newer release (revision {revision}). "
            "Upgrade botworker."
        )
    return revision
