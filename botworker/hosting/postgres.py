"""The embedded Postgres: on loopback, behind a password."""

import os
import pwd
import shutil
import signal
import subprocess
from pathlib import Path
from typing import Any

import psycopg

from botworker.core.errors import BotworkerError
from botworker.hosting.child import Child
from botworker.hosting.ports import LOOPBACK
from botworker.hosting.programs import install
from config.home import Home

# A data folder opens only with the major version that made it.
MAJOR_VERSION = 18
DATA_FOLDER = "postgres"

_SETTINGS = {
    "listen_addresses": LOOPBACK,
    "unix_socket_directories": "",
    "max_connections": "200",
    "autovacuum_naptime": "10s",
}


def postgres_programs() -> Path:
    return install(f"postgres-{MAJOR_VERSION}", [f"postgresql {MAJOR_VERSION}.*"])


def embedded_postgres(home: Home, port: int, folder: str = DATA_FOLDER) -> tuple[Child, str]:
    """The server to run, and its URL. Creates the data folder the first time."""
    programs, password = postgres_programs(), home.secret("postgres")
    data = home.path / folder
    if not data.exists():
        _initialise(home, programs, password).rename(data)
    url = f"postgresql://botworker:{password}@{LOOPBACK}:{port}/postgres"
    path, options = _entering(data)
    flags = [f"--{name}={value}" for name, value in _SETTINGS.items()]
    server = Child(
        "postgres",
        [programs / "postgres", "-D", path, f"--port={port}", *flags],
        is_ready=lambda _pid: _accepts_connections(url),
        log_file=home.folder("logs") / "postgres.log",
        stop_signal=signal.SIGINT,  # TERM would wait for every client to leave.
        stop_seconds=60,
        start_seconds=600,
        options=options,
    )
    return server, url


def _initialise(home: Home, programs: Path, password: str) -> Path:
    # Made under another name, so that an interrupted first start leaves no half a database.
    shutil.rmtree(home.path / "postgres-draft", ignore_errors=True)
    draft = home.folder("postgres-draft")
    path, options = _entering(draft)
    # A pipe, since `nobody` can open none of our files.
    secret, writer = os.pipe()
    os.write(writer, password.encode() + b"\n")
    os.close(writer)
    if options:
        os.chown(draft, options["user"], options["group"])
        os.fchown(secret, options["user"], options["group"])
    arguments = ["--username=botworker", f"--pwfile=/dev/fd/{secret}", "--auth=scram-sha-256"]
    arguments += ["--encoding=UTF8", "--locale=C", "--locale-provider=builtin"]
    try:
        subprocess.run(
            [programs / "initdb", "-D", path, "--builtin-locale=C.UTF-8", *arguments],
            pass_fds=[secret],
            capture_output=True,
            text=True,
            check=True,
            **options,
        )
    except subprocess.CalledProcessError as error:
        raise BotworkerError(f"Cannot create the database: {error.stderr.strip()}") from None
    except PermissionError:
        raise BotworkerError(
            f"Postgres's user may not run the programs in {programs}. "
            "Set BOTWORKER_PROGRAMS to a folder that every user can enter."
        ) from None
    finally:
        os.close(secret)
    return draft


def _entering(folder: Path) -> tuple[str, dict[str, Any]]:
    """How Postgres is to name its folder, and the options to start it with.

    It refuses to run as root, and `nobody` cannot walk through a private home. So it starts
    inside the folder, and names it by a path that leads through no parent.
    """
    if os.geteuid() != 0:
        return str(folder), {}
    nobody = pwd.getpwnam("nobody")
    identity = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    return "/proc/self/cwd", {"cwd": folder, **identity}


def _accepts_connections(url: str) -> bool:
    try:
        psycopg.connect(url, connect_timeout=2).close()
    except psycopg.OperationalError:
        return False
    return True
