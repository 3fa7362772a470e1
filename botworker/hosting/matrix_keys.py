"""Carrying the Matrix bots' keys in a backup. Without them, encrypted rooms cannot be read."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import Connection, text

from botworker import database
from config.settings import home

_ADD = text("INSERT INTO botworker.backup_files VALUES (:name, :content)")
_CLEAR = text("DELETE FROM botworker.backup_files")
_OF_SQLITE = ("-journal", "-wal", "-shm")
_LOCK = "hashtext('botworker.backup')"


@contextmanager
def in_the_database() -> Iterator[None]:
    """Within the block, a dump of the database holds the keys."""
    files = [file for file in _folder().glob("*") if not file.name.endswith(_OF_SQLITE)]
    with database.connect() as db:
        if not (files and _has_table(db)):
            yield
            return
        db.execute(text(f"SELECT pg_advisory_lock({_LOCK})"))
        try:
            db.execute(_CLEAR)
            db.execute(_ADD, [{"name": file.name, "content": _read(file)} for file in files])
            yield
        finally:
            db.execute(_CLEAR)
            db.execute(text(f"SELECT pg_advisory_unlock({_LOCK})"))


def stored_in(db: Connection) -> dict[str, bytes]:
    rows = db.execute(text("TABLE botworker.backup_files")) if _has_table(db) else ()
    return {Path(name).name: bytes(content) for name, content in rows}


def put_back(files: dict[str, bytes]) -> None:
    """Keys that the home still has are newer, and a session cannot go back to an earlier state."""
    for name, content in files.items():
        _folder().mkdir(mode=0o700, exist_ok=True)
        if not (file := _folder() / name).exists():
            file.touch(mode=0o600)
            file.write_bytes(content)


def _folder() -> Path:
    return home().folder("secrets") / "matrix"


def _has_table(db: Connection) -> bool:
    """A database of an earlier release has none."""
    return bool(db.scalar(text("SELECT to_regclass('botworker.backup_files')")))


def _read(file: Path) -> bytes:
    if file.suffix != ".db":
        return file.read_bytes()
    with closing(sqlite3.connect(file)) as store:  # The gateway may be writing to it.
        return store.serialize()
