"""`botworker rag`. The parsers are imported late, so that other commands start without them."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from botworker.cli.output import AsJson, errors, print_json, say, shown
from botworker.core.errors import BotworkerError
from botworker.knowledge import own_docs
from botworker.knowledge.index import shared_index
from botworker.knowledge.search import MIN_SIMILARITY, Found, search
from config.settings import settings

app = typer.Typer(help="Build and search the indexes that bots answer from.", no_args_is_help=True)

DEFAULT_INDEX = "knowledge.db"
IndexName = Annotated[
    str, typer.Option("--db", help="The index, as in a bot's db_path: from BOTWORKER_ROOT.")
]


@app.command()
def build(
    places: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders or files.")],
    db: IndexName = DEFAULT_INDEX,
    as_json: AsJson = False,
) -> None:
    """Index documents into a file. Only what has changed is embedded again."""
    from botworker.knowledge.documents import find_documents

    if db == own_docs.NAME:
        raise BotworkerError(f"{db} holds botworker's own docs. Give --db a file's path.")
    _build(_path(db), find_documents(places), as_json)


@app.command("build-docs")
def build_docs(as_json: AsJson = False) -> None:
    """Index botworker's own docs, as botworker:docs. `botworker up` does this when needed."""
    _build(own_docs.index_path(), own_docs.documents(), as_json)


@app.command()
def query(
    question: str,
    db: IndexName = DEFAULT_INDEX,
    top_k: Annotated[int, typer.Option(min=1, max=50, help="How many passages.")] = 4,
    min_similarity: Annotated[
        float, typer.Option(min=-1, max=1, help="What the closest passage must reach.")
    ] = MIN_SIMILARITY,
    as_json: AsJson = False,
) -> None:
    """Show the passages that a bot would be given, with their scores."""
    path = own_docs.ready_index() if db == own_docs.NAME else _path(db)
    if path is None:
        raise BotworkerError("The index of the docs is being built. Try again in a moment.")
    print_found(search(shared_index(path), question, top_k, min_similarity), as_json)


def print_found(found: Found, as_json: bool) -> None:
    if found.warning:
        errors.print(f"Warning: searching by words alone. {found.warning}", soft_wrap=True)
    if as_json:
        rows = map(asdict, found.hits)
        print_json([row.pop("chunk") | row for row in rows])
        return
    if not found.hits:
        say("Nothing relevant. To see the closest passages anyway, add --min-similarity -1.")
    for number, hit in enumerate(found.hits, 1):
        similarity = "-" if hit.similarity is None else f"{hit.similarity:.2f}"
        say(f"{number}. {hit.chunk.label}  {hit.chunk.link}".rstrip())
        say(f"   score {hit.score:.3f}, similarity {similarity}, by {', '.join(hit.found_by)}")
        say(f"\n{hit.chunk.content}\n")


def report_skipped(name: str, reason: str) -> None:
    errors.print(shown(f"Skipped {name}: {reason}."), style="yellow", soft_wrap=True)


def _path(db: str) -> Path:
    return (settings().root / db).resolve()


def _build(path: Path, documents: Mapping[str, Path], as_json: bool) -> None:
    from rich.progress import Progress

    from botworker.knowledge.build import build_index

    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task("Indexing", total=None)
        built = build_index(
            path,
            documents,
            lambda done, total: bar.update(task, completed=done, total=total),
            on_skip=report_skipped,
        )
    if as_json:
        print_json({"path": path} | asdict(built))
    else:
        say(f"{path}: files {built.files}, chunks {built.chunks}, newly embedded {built.embedded}.")
