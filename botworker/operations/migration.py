"""Bringing a database up to this release."""

from importlib.resources import files

from sqlalchemy import Connection, text

from botworker import database
from botworker.accounts.names import is_standalone
from botworker.bots.starter import seed_starter_bots
from botworker.core.errors import BotworkerError
from botworker.database.heartbeats import live_processes
from botworker.database.revision import is_fresh_from_backup, latest_revision, revision_of

CHAT_TABLES = (
    "users",
    "chat_rooms",
    "chat_messages",
    "chat_room_bans",
    "sse_events",
    "ai_bots",
    "ai_bot_activities",
    "ai_requests",
)


def migrate(*, is_restored: bool = False) -> None:
    with database.transaction() as db:
        upgrade(db, is_restored=is_restored)


def upgrade(db: Connection, *, is_restored: bool = False) -> None:
    """Apply what is missing, all or nothing. Several callers at once take turns."""
    db.execute(text("SET LOCAL idle_in_transaction_session_timeout = '5min'"))
    db.execute(text("SELECT pg_advisory_xact_lock(hashtext('botworker.migrate'))"))
    if revision_of(db) is None:
        _check_chat_tables(db)
        db.execute(text("CREATE SCHEMA IF NOT EXISTS botworker"))
    if revision_of(db) != latest_revision():
        _run_migrations(db)
    seed_starter_bots(db)
    if is_restored or is_fresh_from_backup(db):
        from botworker.operations.restoring import settle

        settle(db)


def _run_migrations(db: Connection) -> None:
    # Imported here, since most starts have nothing to migrate and Alembic would stay in memory.
    from alembic import command
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(files("migrations")).replace("%", "%%"))
    config.attributes["connection"] = db
    command.upgrade(config, "head")


def uninstall() -> None:
    """Drop our schema from a board's database. Our triggers go with their functions."""
    with database.transaction() as db:
        if is_standalone(db):
            raise BotworkerError("This database is botworker's own, not a board's. Drop it whole.")
        if roles := sorted({process["role"] for process in live_processes(db)}):
            raise BotworkerError(f"Stop botworker first. Still running: {', '.join(roles)}.")
        db.execute(text("DROP SCHEMA botworker CASCADE"))


def _check_chat_tables(db: Connection) -> None:
    missing = [
        table
        for table in CHAT_TABLES
        if db.scalar(text("SELECT to_regclass(:name)"), {"name": f"public.{table}"}) is None
    ]
    if 0 < len(missing) < len(CHAT_TABLES):
        raise BotworkerError(
            f"The database has some chat tables but lacks {', '.join(missing)}. "
            "Use an empty database, or a BinktermPHP board that has the AI Bots tables."
        )
