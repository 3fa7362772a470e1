"""The database, for one operator command."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from botworker import database
from botworker.bots.versions import sign_as
from botworker.operations.services import check_postgres


@contextmanager
def session() -> Iterator[Connection]:
    """One transaction, so that a command that fails changes nothing."""
    check_postgres()
    with database.transaction() as db:
        sign_as(db, f"{os.environ.get('USER') or 'someone'} on the command line")
        yield db
