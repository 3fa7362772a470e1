"""The `botworker` command."""

from config import quick_start  # noqa: F401

# isort: split
import atexit
import gc
import io
import logging
import sys
from importlib import import_module

import typer
from typer.main import get_group

from botworker import database
from botworker.cli.output import errors
from botworker.core.errors import BotworkerError
from botworker.core.text import storable
from botworker.operations.services import postgres_problem
from config.settings import SettingsError

# The modules that hold commands, in the order of the help page, each with its group if it has one.
_MODULES = {
    "processes": None,
    "chat": None,
    "post": None,
    "bot_list": "bots",
    "bots": "bots",
    "schedules": "bots",
    "quality": "bots",
    "site": "site",
    "places": "places",
    "turns": "turns",
    "tools": "tools",
    "approvals": "approvals",
    "knowledge": "knowledge",
    "rag": "rag",
    "cache": "cache",
    "users": "users",
    "imports": "import",
    "alerts": "alerts",
    "insights": None,
    "health": None,
    "storage": None,
}
# The help of a group that is spread over several modules.
_SHARED_GROUPS = {"bots": "Add, change and remove bots."}


def command_line(first: str = "", second: str = "") -> typer.Typer:
    """Every command, or only the part that these words name, since importing all takes a while."""
    in_group = [module for module, group in _MODULES.items() if group == first]
    for module in in_group or [module for module, group in _MODULES.items() if not group]:
        if (second if in_group else first) in _commands_in(module):
            return _assembled([module])
    return _assembled(in_group or list(_MODULES))


def __getattr__(name: str) -> typer.Typer:
    if name != "app":
        raise AttributeError(name)
    return command_line()


def _commands_in(module: str) -> set[str]:
    return set(get_group(import_module(f"{__name__}.{module}").app).commands)


def _assembled(modules: list[str]) -> typer.Typer:
    app = typer.Typer(
        help="Run AI chat personas that never lose a reply or overrun a budget.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # They would print local variables, and so keys.
    )
    shared: dict[str, typer.Typer] = {}
    for module in modules:
        part, group = import_module(f"{__name__}.{module}").app, _MODULES[module]
        if group not in _SHARED_GROUPS:
            app.add_typer(part, name=group)
            continue
        if group not in shared:
            shared[group] = typer.Typer(help=_SHARED_GROUPS[group], no_args_is_help=True)
            app.add_typer(shared[group], name=group)
        shared[group].add_typer(part)
    return app


def main() -> None:
    atexit.register(gc.freeze)  # Or the collector walks all that was imported, again and again.
    if sys.argv[1:] != ["bots", "list"]:  # That logs nothing, and structlog is slow to import.
        _silence_logs()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A reply may hold what the locale cannot.
    try:
        command_line(*sys.argv[1:3])(
            [storable(argument) for argument in sys.argv[1:]], prog_name="botworker"
        )
    except (BotworkerError, SettingsError) as error:
        _fail(str(error))
    except database.ERRORS as error:
        _fail(postgres_problem(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _silence_logs() -> None:
    """Commands say what matters themselves, and stdout is for their results."""
    import structlog

    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.CRITICAL))


def _fail(message: str) -> None:
    errors.print(f"Error: {message}", style="red", soft_wrap=True)
    sys.exit(1)
