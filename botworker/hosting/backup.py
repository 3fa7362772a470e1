"""Copying the embedded database to a file, and back."""

import os
import shutil
import subprocess
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import Connection, NullPool, create_engine, text

from botworker import database
from botworker.core.errors import BotworkerError
from botworker.core.text import explanation
from botworker.hosting import matrix_keys
from botworker.hosting.ports import free_port
from botworker.hosting.postgres import DATA_FOLDER, embedded_postgres, postgres_programs
from botworker.hosting.supervisor import Supervisor
from botworker.hosting.up import supervising
from botworker.operations import restoring
from botworker.operations.migration import upgrade
from config.settings import configured_services, home, service_url

_RESTORED_FOLDER = "postgres-restoring"


@dataclass(frozen=True)
class Restored:
    old_folder: Path | None
    """Where the database that it replaced is kept."""
    is_carried_over: bool
    """The erasures and the spend of that database were brought along."""


def back_up(file: Path) -> None:
    """A consistent copy, while botworker runs. An older file is replaced only by a whole one."""
    _require_embedded()
    url = service_url("DATABASE_URL")
    with TemporaryDirectory(dir=file.parent, prefix=f".{file.name}-") as folder:
        unfinished = Path(folder) / "unfinished"
        unfinished.touch(mode=0o600)
        with matrix_keys.in_the_database():
            _run("pg_dump", url, "--format=custom", f"--file={unfinished}")
        unfinished.replace(file)


def restore(file: Path) -> Restored:
    """Build a database from a backup, make it safe to start, and then swap it in."""
    _require_embedded()
    file.stat()  # A mistyped name fails here, not after the set-up.
    restored, live = home().path / _RESTORED_FOLDER, home().path / DATA_FOLDER
    with supervising() as supervisor, ExitStack() as on_leaving:
        shutil.rmtree(restored, ignore_errors=True)  # Left by a restore that was killed.
        on_leaving.callback(shutil.rmtree, restored, ignore_errors=True)
        on_leaving.callback(supervisor.stop)
        server, url = embedded_postgres(home(), free_port(), _RESTORED_FOLDER)
        supervisor.start(server)
        _run("pg_restore", url, "--single-transaction", "--no-owner", str(file.resolve()))
        with _transaction(url) as db:
            if db.scalar(text("SELECT to_regclass('botworker.installation')")) is None:
                raise BotworkerError(f"{file} is not a backup of botworker's database.")
            keys = matrix_keys.stored_in(db)
            upgrade(db, is_restored=True)
            db.execute(text("ANALYZE"))
        is_carried_over = live.exists() and _carry_over(supervisor, url)
        supervisor.stop()
        matrix_keys.put_back(keys)
        kept = live.with_name(f"postgres-until-{datetime.now(UTC):%Y%m%dT%H%M%SZ}")
        if had_one := live.exists():
            live.rename(kept)
        restored.rename(live)
        return Restored(kept if had_one else None, is_carried_over)
    raise BotworkerError("Interrupted. Nothing was changed.")


def _carry_over(supervisor: Supervisor, url: str) -> bool:
    """A broken database is the usual reason for a restore, so it must not stand in the way."""
    try:
        server, old_url = embedded_postgres(home(), free_port())
        supervisor.start(server)
        with _transaction(old_url) as old, _transaction(url) as db:
            return restoring.carry_over(old, db)
    except (BotworkerError, *database.ERRORS):
        return False


def _transaction(url: str) -> AbstractContextManager[Connection]:
    connect = partial(psycopg.connect, url)
    return create_engine("postgresql+psycopg://", creator=connect, poolclass=NullPool).begin()


def _require_embedded() -> None:
    if "DATABASE_URL" in configured_services():
        raise BotworkerError(
            "This is for the embedded database. For your own, use pg_dump and pg_restore."
        )


def _run(program: str, url: str, *arguments: str) -> None:
    address = conninfo_to_dict(url)
    # In the environment, since a command line would show it to every local user.
    password = {"PGPASSWORD": str(address.pop("password"))}
    command = [str(postgres_programs() / program), "--dbname", make_conninfo("", **address)]
    ran = subprocess.run(
        [*command, *arguments], env=os.environ | password, capture_output=True, text=True
    )
    if ran.returncode:
        raise BotworkerError(f"Nothing was changed. {explanation(ran.stderr)}")
