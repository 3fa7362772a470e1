"""Commands that start processes."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from botworker.cli.output import say
from botworker.hosting.logs import configure_logs
from botworker.hosting.program import command_for, pid_file
from botworker.operations.migration import migrate
from config.settings import settings

app = typer.Typer(rich_help_panel="Processes")

LogLevel = Annotated[str | None, typer.Option(help="debug, info, warning or error.")]
LogFile = Annotated[Path | None, typer.Option(help="Log to this file, not to the terminal.")]
PidFile = Annotated[Path | None, typer.Option(help="Keep the process id in this file.")]
Daemon = Annotated[bool, typer.Option("--daemon", help="Run in the background.")]
Concurrency = Annotated[int | None, typer.Option(help="Turns that a worker runs at once.")]


@app.command()
def up(
    local_model: Annotated[
        bool, typer.Option("--local-model", help="Download and serve a small open model.")
    ] = False,
    concurrency: Concurrency = None,
    log_level: LogLevel = None,
    log_file: LogFile = None,
    pid_file: PidFile = None,
    daemon: Daemon = False,
    workers: Annotated[
        int | None, typer.Option(help="Worker processes. Default: half the cores, from 1 to 4.")
    ] = None,
) -> None:
    """Run everything, with embedded Postgres and Redis unless their URLs are set."""
    _override(log_level=log_level, log_file=log_file, pid_file=pid_file, concurrency=concurrency)
    _override(workers=workers)
    from botworker.hosting.up import prepare_children, run_everything  # Slow to import.

    spares = [] if daemon else prepare_children()
    _run_here("up", lambda: run_everything(spares, with_local_model=local_model), daemon)


@app.command()
def worker(
    concurrency: Concurrency = None,
    queues: Annotated[
        str | None, typer.Option(help="Serve only these of chat,scheduled,upkeep.")
    ] = None,
    log_level: LogLevel = None,
    log_file: LogFile = None,
    pid_file: PidFile = None,
    daemon: Daemon = False,
) -> None:
    """Run turns. Start more workers for more capacity."""
    _override(log_level=log_level, log_file=log_file, pid_file=pid_file, concurrency=concurrency)
    _become("worker", daemon, *([queues.replace(" ", "")] if queues else []))


def _migrate() -> None:
    migrate()
    say("The database is up to date.")


def _add_command(role: str, summary: str, work: Callable[[], None] | None = None) -> None:
    @app.command(role, help=summary)
    def command(
        log_level: LogLevel = None,
        log_file: LogFile = None,
        pid_file: PidFile = None,
        daemon: Daemon = False,
    ) -> None:
        _override(log_level=log_level, log_file=log_file, pid_file=pid_file)
        if work:
            _run_here(role, work, daemon)
        else:
            _become(role, daemon)


_add_command("listener", "Turn new messages into tasks, and recover lost ones.")
_add_command("beat", "Refresh the bot list and run periodic work.")
_add_command("web", "Serve the admin pages, the chat and the API.")
_add_command("gateway", "Connect the bots to their platforms outside the web chat.")
_add_command("flower", "Serve the dashboard of workers and tasks.")
_add_command("migrate", "Create or upgrade the tables.", _migrate)


def _run_services() -> None:
    from botworker.hosting.up import run_services

    run_services()


_add_command("services", "Run only the embedded Postgres and Redis, and migrate.", _run_services)


def _override(**flags: object) -> None:
    """Flags become settings, so that they are checked alike and child processes inherit them."""
    for name, value in flags.items():
        if value is not None:
            os.environ[f"BOTWORKER_{name.upper()}"] = str(value)
    settings()


def _in_background(role: str, command: list[str]) -> None:
    from botworker.hosting.daemon import start_daemon

    say(start_daemon(role, command))


def _become(role: str, daemon: bool, *arguments: str) -> None:
    command = command_for(role, *arguments)
    if daemon:
        _in_background(role, command)
    else:
        os.execv(command[0], command)


def _run_here(role: str, work: Callable[[], None], daemon: bool) -> None:
    if daemon:
        arguments = [argument for argument in sys.argv[1:] if argument != "--daemon"]
        _in_background(role, [sys.executable, "-P", "-m", "botworker", *arguments])
        return
    configure_logs(role)
    with pid_file(settings().pid_file):
        work()
