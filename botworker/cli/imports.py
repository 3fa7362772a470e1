"""`botworker import`."""

from pathlib import Path
from typing import Annotated

import typer

from botworker.bots.store import get_bot
from botworker.cli.output import AsJson, print_fields, print_json, say
from botworker.cli.session import session
from botworker.operations.omegabot import import_threads, read_omegabot

app = typer.Typer(help="Bring conversations from another program.", no_args_is_help=True)


@app.command()
def omegabot(
    file: Annotated[Path, typer.Argument(help="OmegaBot's SQLite file. It is only read.")],
    bot: Annotated[str, typer.Option(help="The bot whose Discord threads get them.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Count, and save nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Import history and profiles: all of them, or none."""
    threads = read_omegabot(file)
    with session() as db, db.begin_nested() as attempt:
        counts = import_threads(db, get_bot(db, bot)["user_id"], threads)
        if dry_run:
            attempt.rollback()
    if as_json:
        print_json(counts)
        return
    print_fields({name.replace("_", " "): count for name, count in counts.items()})
    if dry_run:
        say("This was a dry run. Nothing was saved.")
