"""Copying the embedded database to a file, and back."""

import os
import shutil
import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from botworker.core.errors import BotworkerError
from botworker.core.text import explanation
from botworker.hosting.ports import free_port
from botworker.hosting.postgres import DATA_FOLDER, embedded_postgres, postgres_programs
from botworker.hosting.up import supervising
from config.settings import configured_services, home, service_url

_RESTORED_FOLDER = "postgres-restoring"


def back_up(file: Path) -> None:
    """A consistent copy, while botworker runs. An older file is replaced only by a whole one."""
    _require_embedded()
    url = service_url("DATABASE_URL")
    with TemporaryDirectory(dir=file.parent, prefix=f".{file.name}-") as folder:
        draft = Path(folder) / "draft"
        draft.touch(mode=0o600)
        _run("pg_dump", url, "--format=custom", f"--file={draft}")
        draft.replace(file)


def restore(file: Path) -> Path | None:
    """Build a database from a backup, then swap it in. Returns where the old one is kept."""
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
        with psycopg.connect(url, autocommit=True) as db:
            if db.execute("SELECT to_regclass('botworker.installation')").fetchone() == (None,):
                raise BotworkerError(f"{file} is not a backup of botworker's database.")
            db.execute("ANALYZE")
        supervisor.stop()
        kept = live.with_name(f"postgres-until-{datetime.now(UTC):%Y%m%dT%H%M%SZ}")
        if had_one := live.exists():
            live.rename(kept)
        restored.rename(live)
        return kept if had_one else None
    raise BotworkerError("Interrupted. Nothing was changed.")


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
