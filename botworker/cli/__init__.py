"""The `botworker` command."""

from config import quick_start  # noqa: F401

# isort: split
import gc
import io
import logging
import sys

import structlog
import typer

from botworker import database
from botworker.cli import (
    alerts,
    bots,
    cache,
    chat,
    health,
    imports,
    knowledge,
    processes,
    quality,
    rag,
    schedules,
    storage,
    tools,
    turns,
    users,
)
from botworker.cli.output import errors
from botworker.core.errors import BotworkerError
from botworker.core.text import storable
from botworker.operations.services import postgres_problem
from config.settings import SettingsError

app = typer.Typer(
    help="Run AI chat personas that never lose a reply or overrun a budget.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would print local variables, and so keys.
)
app.add_typer(processes.app)
app.add_typer(chat.app)
bots.app.add_typer(schedules.app)
bots.app.add_typer(quality.app)
app.add_typer(bots.app, name="bots")
app.add_typer(turns.app, name="turns")
app.add_typer(tools.app, name="tools")
app.add_typer(knowledge.app, name="knowledge")
app.add_typer(rag.app, name="rag")
app.add_typer(cache.app, name="cache")
app.add_typer(users.app, name="users")
app.add_typer(imports.app, name="import")
app.add_typer(alerts.app, name="alerts")
app.add_typer(health.app)
app.add_typer(storage.app)


def main() -> None:
    gc.freeze()  # Or the collector walks all that was imported, again and again at exit.
    # Commands say what matters themselves, and stdout is for their results.
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A reply may hold what the locale cannot.
    try:
        app([storable(argument) for argument in sys.argv[1:]], prog_name="botworker")
    except (BotworkerError, SettingsError) as error:
        _fail(str(error))
    except database.ERRORS as error:
        _fail(postgres_problem(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(message: str) -> None:
    errors.print(f"Error: {message}", style="red", soft_wrap=True)
    sys.exit(1)
