"""`botworker backup`, `restore` and `uninstall`."""

from pathlib import Path
from typing import Annotated

import typer

from botworker.cli.output import say
from botworker.database.revision import require_current_schema
from botworker.hosting import backup as backups
from botworker.operations import migration

app = typer.Typer(rich_help_panel="Database")


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="Where to write it.")]) -> None:
    """Copy the embedded database to a file, while botworker runs."""
    backups.back_up(file)
    say(f"Wrote {file}.")


@app.command()
def restore(file: Annotated[Path, typer.Argument(help="A file that `backup` wrote.")]) -> None:
    """Put a backup in the embedded database's place, while botworker is stopped."""
    restored = backups.restore(file)
    say(f"Restored {file}. What was unfinished in it runs again only if you retry it.")
    if restored.old_folder:
        say(f"The database that it replaced is in {restored.old_folder}.")
    if restored.is_carried_over:
        say("Its erasures and its spend were carried over.")
    else:
        say(
            "No later database of this site could be read here, so erasures and spend since the "
            "backup are forgotten. Run those erasures again, and lower this week's budgets."
        )


@app.command("mark-restored")
def mark_restored() -> None:
    """Make a database safe to start after going back to a disk snapshot or a point in time."""
    migration.migrate(is_restored=True)
    say("What was unfinished in the database runs again only if you retry it.")


@app.command()
def uninstall(yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False) -> None:
    """Remove botworker's tables and triggers from a BinktermPHP board's database."""
    require_current_schema()
    if not yes:
        typer.confirm("Delete all turns, traces and threads? Bots and messages stay.", abort=True)
    migration.uninstall()
    say("botworker's tables and triggers are gone.")
