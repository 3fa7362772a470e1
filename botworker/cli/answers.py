"""The commands of `botworker knowledge` for gaps and saved answers."""

from typing import Annotated

import typer

from botworker.cli.output import AsJson, print_json, print_table, say
from botworker.cli.session import session
from botworker.core.stored_config import parse_config
from botworker.knowledge import gap_groups
from botworker.knowledge.answers import store
from botworker.knowledge.gap_sorting import sort_gaps
from botworker.operations.services import check_postgres

app = typer.Typer()

Name = Annotated[str, typer.Argument(help="The base's name.")]
NameOrPath = Annotated[str, typer.Argument(help="A base's name, or a step's db_path.")]
AnswerId = Annotated[int, typer.Argument(min=1, max=2**31 - 1, help="Its number in `answers`.")]


@app.command()
def unanswered(name: NameOrPath, as_json: AsJson = False) -> None:
    """List the questions that bots could not answer, in groups, the most frequent first."""
    check_postgres()
    sort_gaps(base := _as_recorded(name))
    with session() as db:
        gaps = gap_groups.list_gaps(db, base, with_private=True)
    if as_json:
        print_json([gap.model_dump() for gap in gaps])
    else:
        rows = ((gap.id, "\n".join(gap.examples), gap.times, gap.last_asked_at) for gap in gaps)
        print_table(("Gap", "Question", "Times", "Last asked"), rows)


@app.command()
def dismiss(
    name: NameOrPath,
    gap: Annotated[int, typer.Argument(min=1, max=2**63 - 1, help="Its number in `unanswered`.")],
) -> None:
    """Take a group of questions off the list without an answer."""
    base = _as_recorded(name)
    with session() as db:
        gap_groups.dismiss(db, base, gap, with_private=True)
    say("Dismissed.")


@app.command()
def answer(
    name: Name,
    question: str,
    answer: str,
    gap: Annotated[
        int | None,
        typer.Option(min=1, max=2**63 - 1, help="A group in `unanswered` that this closes."),
    ] = None,
    tell: Annotated[bool, typer.Option("--tell", help="Tell those who asked in vain.")] = False,
) -> None:
    """Save an answer for everyone who asks. It replaces one to the same question."""
    from botworker.staff import teaching

    words = parse_config(store.Words, {"question": question, "answer": answer})
    with session() as db:
        saved = teaching.teach(db, name, words, store.Credit(), gap=gap)
    say(f"Saved answer {saved.id}.")
    if tell:
        tell_command(name, saved.id)
    elif saved.waiting:
        command = f"botworker knowledge tell {saved.base} {saved.id}"
        say(f"People who asked this in vain: {saved.waiting}. `{command}` tells them.")


@app.command()
def answers(name: Name, as_json: AsJson = False) -> None:
    """List the saved answers, those that are up for review first."""
    with session() as db:
        saved = store.list_answers(db, name)
    if as_json:
        print_json([one.model_dump() for one in saved])
    else:
        rows = ((a.id, a.question, a.answer, a.author, a.waiting, a.review_because) for a in saved)
        print_table(("Number", "Question", "Answer", "Author", "Waiting", "Review because"), rows)


@app.command()
def edit_answer(
    name: Name,
    number: AnswerId,
    question: Annotated[str | None, typer.Option(help="The new question.")] = None,
    answer: Annotated[str | None, typer.Option(help="The new answer.")] = None,
) -> None:
    """Change a saved answer, and end its review."""
    from botworker.staff import teaching

    changes = parse_config(store.Changes, {"question": question, "answer": answer})
    with session() as db:
        teaching.revise(db, name, number, changes)
    say(f"Saved answer {number}.")


@app.command()
def remove_answer(name: Name, number: AnswerId) -> None:
    """Remove a saved answer."""
    with session() as db:
        store.remove_answer(db, name, number)
    say("Removed.")


@app.command()
def export_answers(name: Name) -> None:
    """Print the saved answers as a Markdown page."""
    with session() as db:
        print(store.as_markdown(db, name), end="")


@app.command("tell")
def tell_command(name: Name, number: AnswerId) -> None:
    """Post a saved answer to those who asked in vain, once, where they asked."""
    from botworker.staff import teaching

    with session() as db:
        saved = store.get_answer(db, name, number)
        told = teaching.tell_askers(db, saved)
    unreached = f" Out of the bot's reach: {saved.waiting - told}." if told < saved.waiting else ""
    say(f"People who will be told: {told}.{unreached}")


def _as_recorded(name: str) -> str:
    """A base's name has no letter case, and a path has."""
    from botworker.knowledge.bases.store import base_names

    with session() as db:
        return name.lower() if name.lower() in base_names(db) else name
