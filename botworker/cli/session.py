"""The database, for one operator command."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from botworker import database
from botworker.operations.services import check_postgres


@contextmanager
def session() -> Iterator[Connection]:
    """One transaction, so that a command that fails changes nothing."""
    check_postgres()
    with database.transaction() as db:
        yield db
