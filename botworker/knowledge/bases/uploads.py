"""Storing the files that an operator uploads to a base."""

from collections.abc import Mapping

from sqlalchemy import text

from botworker import database
from botworker.core.errors import BotworkerError, Invalid
from botworker.knowledge.bases import store

_NAMES = text("""
    SELECT u.name FROM botworker.knowledge_uploads u
    JOIN botworker.knowledge_sources s ON s.id = u.source_id WHERE s.base_id = :id
""")


def upload_files(name: str, files: Mapping[str, bytes]) -> store.Base:
    """Stores all or none. A file replaces one of the same name only if it can be read."""
    with database.connect() as db:
        base = store.get_base(db, name)
        stored = set(db.scalars(_NAMES, {"id": base.id}))
    # With no connection held, since a long PDF takes minutes.
    for file_name in sorted(stored & files.keys()):
        check_replacement(file_name, files[file_name])
    with database.transaction() as db:
        for file_name, content in files.items():
            base = store.upload(db, name, file_name, content)
    return base


def check_replacement(file_name: str, content: bytes) -> None:
    from botworker.knowledge.formats import chunks_in  # Its parsers are slow to import.

    try:
        chunks_in(file_name, content)
    except BotworkerError as error:
        problem = f"{file_name} cannot be read, so the earlier one is kept: {error}"
        raise Invalid({"file": problem}) from None
