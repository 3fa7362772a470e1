"""`botworker site`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from textwrap import indent
from typing import Annotated

import typer

from botworker import database
from botworker.cli.bots import warn_about
from botworker.cli.output import AsJson, errors, print_json, say, shown
from botworker.cli.session import session
from botworker.core.errors import BotworkerError
from botworker.knowledge.bases.store import list_bases
from botworker.operations.services import check_postgres, postgres_problem
from botworker.operations.site import apply as applying
from botworker.operations.site import export as exporting
from botworker.operations.site.changes import Change, Refused
from botworker.operations.site.folder import Folder, read_folder
from botworker.operations.site.schema import schemas
from config.settings import SettingsError

app = typer.Typer(help="Keep a whole site in files.", no_args_is_help=True)

Dir = Annotated[Path, typer.Argument(metavar="DIR", help="The folder with the site's files.")]
Prune = Annotated[bool, typer.Option("--prune", help="Also remove what the files lack.")]

_WOULD = {"add": "Would add", "change": "Would change", "remove": "Would remove"}
_DID = {"add": "Added", "change": "Changed", "remove": "Removed"}
_MATCHES = "Nothing to change."


class Kind(StrEnum):
    BOT = "bot"
    BASE = "base"
    SITE = "site"


@app.command()
def export(path: Dir) -> None:
    """Write the bots, knowledge bases and rooms into a folder, without secrets."""
    check_postgres()
    with database.transaction() as db:
        done = exporting.export(db, path)
    for verb, files in (("Wrote", done.written), ("Removed", done.removed)):
        for file in files:
            say(f"{verb} {file}")
    if not (done.written or done.removed):
        say(f"{path} is up to date.")
    for what, count in done.left_out.items():
        say(f"Left out as private: {what[0].lower()}{what[1:]} ({count}).")
    if done.variables:
        say(f"On another site, set these variables: {', '.join(sorted(done.variables))}.")


@app.command()
def diff(path: Dir, prune: Prune = False, as_json: AsJson = False) -> None:
    """Show what `apply` would change. Exits with 0 for nothing, 1 for something, 2 for an error."""
    with _failing_with(2):
        changes = _rehearse(_checked(path), prune)
    _show(changes, _WOULD, as_json)
    raise typer.Exit(any(one.action != "keep" for one in changes))


@app.command()
def apply(
    path: Dir,
    prune: Prune = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before removing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Make the site match the files: all of them, or none."""
    try:
        folder = _checked(path)
        agreed = _agree_to_removals(folder) if prune and not yes else None
        with session() as db:
            changes = applying.apply(db, folder, prune=prune)
            if agreed is not None and not _removals(changes).keys() <= agreed:
                raise Refused("The site has changed meanwhile, and more would be removed.")
    except Refused as error:
        raise BotworkerError(f"{error} Nothing was changed.") from None
    _show(changes, _DID, as_json)
    if any(one.action != "keep" for one in changes):
        _advise(folder)


@app.command()
def schema(kind: Annotated[Kind, typer.Argument(help="Which kind of file.")] = Kind.BOT) -> None:
    """Print the JSON Schema of a file. `export` writes all three into the folder."""
    print_json(schemas()[kind])


def _checked(path: Path) -> Folder:
    folder = read_folder(path)
    check_postgres()
    with database.connect() as db:
        applying.check_uploads(db, folder)
    return folder


def _rehearse(folder: Folder, prune: bool) -> list[Change]:
    with session() as db:
        changes = applying.apply(db, folder, prune=prune)
        db.rollback()
    return changes


def _removals(changes: Sequence[Change]) -> dict[str, None]:
    return dict.fromkeys(one.what for one in changes if one.action == "remove")


def _agree_to_removals(folder: Folder) -> set[str]:
    """No transaction is open while the operator thinks."""
    if removals := _removals(_rehearse(folder, prune=True)):
        for what in removals:
            errors.print(shown(f"Will remove {what}"), soft_wrap=True)
        typer.confirm("Go on? (--yes skips this question)", abort=True, err=True)
    return set(removals)


def _show(changes: Sequence[Change], verbs: dict[str, str], as_json: bool) -> None:
    if as_json:
        print_json([asdict(one) for one in changes])
        return
    made = [one for one in changes if one.action != "keep"]
    for one in made:
        say(f"{verbs[one.action]} {one.what}")
        for detail in filter(None, [*one.consequences, one.diff]):
            say(indent(detail, "    "))
    if not made:
        say(_MATCHES)
    if kept := [one.what for one in changes if one.action == "keep"]:
        say("The files lack these, which only --prune removes:")
        say(indent("\n".join(kept), "    "))


def _advise(folder: Folder) -> None:
    with database.connect() as db:
        waiting = [base.name for base in list_bases(db) if base.state == "waiting"]
    for name in (name for name in waiting if name in folder.bases):
        advice = f"Beat will read {name} in a moment, or run `botworker knowledge refresh {name}`."
        errors.print(advice, soft_wrap=True)
    for username in folder.bots:
        warn_about(username)


@contextmanager
def _failing_with(code: int) -> Iterator[None]:
    try:
        yield
    except (BotworkerError, SettingsError, OSError, *database.ERRORS) as error:
        cause = postgres_problem(error) if isinstance(error, database.ERRORS) else str(error)
        errors.print(shown(f"Error: {cause}"), style="red", soft_wrap=True)
        raise typer.Exit(code) from None
