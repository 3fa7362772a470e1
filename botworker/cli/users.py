"""`botworker users`."""

from typing import Annotated

import typer

from botworker.cli.output import AsJson, print_fields, print_json, say
from botworker.cli.session import session
from botworker.operations.personal_data import erase_subject, export_subject, find_subject

app = typer.Typer(help="Export or erase what is stored about a user.", no_args_is_help=True)

User = Annotated[str, typer.Argument(help="A username, or discord:ID.")]


@app.command()
def export(user: User) -> None:
    """Print everything that is stored about a user, as JSON."""
    with session() as db:
        data = export_subject(db, find_subject(db, user))
    print_json(data)


@app.command()
def erase(
    user: User,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete everything that is stored about a user."""
    with session() as db:
        subject = find_subject(db, user)
    if not yes:
        also = ", their messages and their account" if subject.has_our_account else ""
        typer.confirm(f"Erase the threads and turns of {user}{also}, for good?", abort=True)
    with session() as db:
        counts = erase_subject(db, subject)
    if as_json:
        print_json(counts)
        return
    print_fields(counts)
    if subject.id and not subject.has_our_account:
        say("The account and its chat messages belong to the board. Delete them there.")
