"""`botworker knowledge`."""

import time
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from botworker.bots.knowledge_use import bots_using, deletion_question
from botworker.cli import answers
from botworker.cli.output import AsJson, console, errors, print_fields, print_json, print_table, say
from botworker.cli.rag import print_found, report_skipped
from botworker.cli.session import session
from botworker.core.errors import BotworkerError
from botworker.core.stored_config import parse_config
from botworker.knowledge.bases import store
from botworker.knowledge.bases.lookup import look_up
from botworker.knowledge.bases.uploads import upload_files
from botworker.knowledge.search import MIN_SIMILARITY

app = typer.Typer(help="Manage the knowledge bases that bots answer from.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="The base's name.")]
Model = Annotated[
    str | None, typer.Option(help="auto (the default), english, multilingual or PROVIDER/MODEL.")
]
PaidBy = Annotated[str | None, typer.Option(help="The bot that pays for a provider's embeddings.")]
Hours = Annotated[int | None, typer.Option(help="Hours between refreshes. 0 is only on request.")]

QUEUED = "Beat will read it in a moment, or run `botworker knowledge refresh {}`."


@app.command("list")
def list_command(as_json: AsJson = False) -> None:
    """List the bases."""
    with session() as db:
        bases = store.list_bases(db)
    if as_json:
        print_json([base.model_dump() for base in bases])
    else:
        rows = (
            (b.name, b.progress or b.state, b.documents, b.skipped, b.refreshed_at) for b in bases
        )
        print_table(("Name", "State", "Documents", "Skipped", "Refreshed"), rows)


@app.command()
def show(name: Name, as_json: AsJson = False) -> None:
    """Show a base with its sources, its documents, and why files were skipped."""
    with session() as db:
        base, documents = store.get_base(db, name), store.list_documents(db, name, 100_000)
    if as_json:
        print_json(base.model_dump() | {"files": [one.model_dump() for one in documents]})
        return
    print_fields(base.model_dump(exclude={"id", "sources"}))
    console.print()
    sources = (list(vars(source).values()) for source in base.sources)
    print_table(("Source", "Kind", "Location", "Base URL", "Problem"), sources)
    console.print()
    files = (
        (one.name, one.chunks, one.skipped_because or one.left_out, one.missing_because)
        for one in documents
    )
    print_table(("File", "Passages", "Skipped because", "Missing because"), files)


@app.command()
def create(
    name: Name, model: Model = None, paid_by: PaidBy = None, refresh_hours: Hours = None
) -> None:
    """Create an empty base."""
    new = parse_config(
        store.NewBase,
        {"name": name, "model": model, "paid_by": paid_by, "refresh_hours": refresh_hours},
    )
    with session() as db:
        say(f"Created {store.create_base(db, new).name}.")


@app.command()
def edit(
    name: Name, model: Model = None, paid_by: PaidBy = None, refresh_hours: Hours = None
) -> None:
    """Change a base's embedding model or its schedule."""
    changes = parse_config(
        store.BaseChanges, {"model": model, "paid_by": paid_by, "refresh_hours": refresh_hours}
    )
    with session() as db:
        say(f"Saved {store.change_base(db, name, changes).name}.")


@app.command()
def delete(
    name: Name, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False
) -> None:
    """Delete a base with its uploads and saved answers."""
    with session() as db:
        base = store.get_base(db, name).name
        question, bots = deletion_question(db, base), bots_using(db, base)
    if not yes:
        typer.confirm(question, abort=True)
    with session() as db:
        store.delete_base(db, name)
    say(f"Deleted {name}.")
    for bot in bots:
        say(f"@{bot['username']} used it, and now answers without it.")


@app.command()
def add(
    name: Name,
    kind: Annotated[str, typer.Argument(help="folder, git or website.")],
    location: Annotated[str, typer.Argument(help="A path from BOTWORKER_ROOT, or a URL.")],
    base_url: Annotated[str | None, typer.Option(help="Where the files are published.")] = None,
) -> None:
    """Add a source."""
    new = parse_config(store.NewSource, {"kind": kind, "location": location, "base_url": base_url})
    with session() as db:
        store.add_source(db, name, new)
    say(f"Added. {QUEUED.format(name)}")


@app.command()
def upload(name: Name, files: Annotated[list[Path], typer.Argument(metavar="FILE...")]) -> None:
    """Store files in the base. One with the same name is replaced, if the new one can be read."""
    from botworker.knowledge.documents import content_of

    with session() as db:
        store.get_base(db, name)
    contents: dict[str, bytes] = {}
    for file in files:
        try:
            content = content_of(file)
            if contents.setdefault(file.name, content) != content:
                raise BotworkerError("another of the files has the same name")
        except BotworkerError as error:
            raise BotworkerError(f"Nothing was stored. {file}: {error}.") from None
    upload_files(name, contents)
    say(f"Stored. {QUEUED.format(name)}")


@app.command()
def remove(
    name: Name,
    what: Annotated[
        str, typer.Argument(help="A source's number from `show`, or an upload's name.")
    ],
) -> None:
    """Remove a source or an uploaded file."""
    with session() as db:
        if what.isdecimal() and len(what) < 10:
            store.remove_source(db, name, int(what))
        else:
            store.remove_upload(db, name, what)
    say("Removed.")


@app.command()
def prune(
    name: Name, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False
) -> None:
    """Remove the documents that a refresh has kept though their source lacks them."""
    with session() as db:
        missing = store.list_documents(db, name, store.get_base(db, name).missing)
    if missing and not yes:
        print_table(("File", "Missing because"), ((d.name, d.missing_because) for d in missing))
        typer.confirm(f"Remove these from {name}?", abort=True)
    with session() as db:
        store.remove_missing(db, name)
    say(f"Removed. {QUEUED.format(name)}")


@app.command("refresh")
def refresh_command(name: Name) -> None:
    """Read the sources now, from this machine. Only what has changed is embedded."""
    from botworker.knowledge.bases.refresh import refresh
    from botworker.knowledge.build import BeingBuilt

    with session() as db:
        store.get_base(db, name)
    with errors.status("Starting") as status:
        while True:
            try:
                embedded = refresh(name, lambda words: status.update(Text(words)))
                break
            except BeingBuilt:  # Beat often gets there first, just after a change.
                status.update("Waiting for the refresh that is under way")
                time.sleep(1)
    with session() as db:
        base, documents = store.get_base(db, name), store.list_documents(db, name, 100)
    for document in documents:
        if document.skipped_because:
            report_skipped(document.name, document.skipped_because)
        elif document.left_out:
            report_skipped(f"a part of {document.name}", document.left_out)
    say(f"{name}: files {base.documents}, chunks {base.chunks}, newly embedded {embedded}.")
    if base.problem:
        advice = f" {store.PRUNE_ADVICE.format(base.name)}" if base.missing else ""
        raise BotworkerError(f"{base.problem}. The earlier content is kept.{advice}")


@app.command()
def query(
    name: Name,
    question: str,
    top_k: Annotated[int, typer.Option(min=1, max=50, help="How many passages.")] = 4,
    min_similarity: Annotated[
        float, typer.Option(min=-1, max=1, help="What the closest passage must reach.")
    ] = MIN_SIMILARITY,
    as_json: AsJson = False,
) -> None:
    """Show the passages that a bot would be given."""
    print_found(look_up(name, question, top_k, min_similarity), as_json)


app.add_typer(answers.app)
