"""`botworker bots versions`, `rollback`, `add-test` and `test`."""

import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from botworker import database
from botworker.bots import files, store, versions
from botworker.cli.output import AsJson, errors, print_json, print_table, say, shown
from botworker.cli.session import session
from botworker.core.errors import BotworkerError
from botworker.core.stored_config import parse_config
from botworker.engine.records import get_turn
from botworker.operations import questions

app = typer.Typer()

Username = Annotated[str, typer.Argument(help="The bot's username.")]
Phrases = Annotated[list[str] | None, typer.Option(help="A phrase. Repeat it for several.")]


@app.command("versions")
def list_versions(username: Username, as_json: AsJson = False) -> None:
    """List a bot's latest versions: who changed what, and how its answers were rated."""
    with session() as db:
        found = versions.list_versions(db, store.get_bot(db, username))
    if as_json:
        print_json([one.model_dump() for one in found])
        return
    for one in found:
        rated = f"{one.good} up, {one.poor} down"
        say(f"Version {one.number} by {one.author}, {shown(one.created_at)}, {rated}\n{one.diff}\n")


@app.command()
def rollback(
    username: Username,
    version: Annotated[int, typer.Argument(min=1, max=2**31 - 1)],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask at a terminal.")] = False,
) -> None:
    """Make a bot as it was in an earlier version. It first shows what that changes."""
    with session() as db:
        bot = store.get_bot(db, username)
        change = versions.difference(db, bot, versions.as_it_was(db, bot, version))
    if change.diff:
        say(str(change))
        if sys.stdin.isatty() and not yes:
            typer.confirm("Go on?", abort=True)
        with session() as db:
            versions.roll_back(db, bot, version, store.version_of(bot))
    say(f"@{bot['username']} is as it was in version {version}.")


@app.command("add-test")
def add_test(
    username: Username,
    question: Annotated[str | None, typer.Argument(help="Or name a turn with --turn.")] = None,
    turn: Annotated[
        int | None, typer.Option(min=1, max=2**63 - 1, help="Keep its message.")
    ] = None,
    must_contain: Phrases = None,
    must_not_contain: Phrases = None,
) -> None:
    """Add a test question, with what its answer must or must not contain."""
    given = {"must_contain": must_contain, "must_not_contain": must_not_contain}
    with session() as db:
        bot = store.get_bot(db, username)
        if turn and get_turn(db, turn)["bot_id"] != bot["id"]:
            raise BotworkerError(f"Turn {turn} is not one of @{bot['username']}'s.")
        if turn:
            questions.keep_turn(db, turn, parse_config(questions.Expectations, given))
        else:
            new = parse_config(questions.NewQuestion, given | {"question": question})
            questions.add_question(db, bot["id"], new)
    say("Added.")


@app.command("test")
def try_draft(
    username: Username,
    draft: Annotated[Path, typer.Argument(help="A bot file with the draft, as `export` prints.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask after stating the cost.")] = False,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for the answers.")] = 1800,
) -> None:
    """Ask the test questions of the saved bot and of a draft. It fails if the draft does."""
    with session() as db:
        bot = store.get_bot(db, username)
    named = (one for one in files.read_bots(draft) if isinstance(one, dict))
    fields = next(
        (one for one in named if str(one.get("username")).lower() == bot["username"].lower()), None
    )
    if fields is None:
        raise BotworkerError(f"{draft} does not describe @{bot['username']}.")
    has_tools = bool(bot["tools"] or fields.get("tools"))
    say(questions.estimate_of(_run(bot, fields, timeout, live=False), has_tools=has_tools))
    if not yes:
        typer.confirm("Go on?", abort=True)
    results = _run(bot, fields, timeout, live=True)
    rows = ((one.question, _cell(old), _cell(new)) for one, old, new in results)
    print_table(("Question", "Saved", "Draft"), rows)
    if any(new.faults for *_, new in results):
        raise typer.Exit(1)


def _run(bot: store.Record, fields: Any, timeout: float, *, live: bool) -> list[Any]:
    with session() as db:
        turns = questions.start_run(db, bot, fields, 0, live=live)
    deadline = time.monotonic() + timeout
    with errors.status("Asking"):
        while time.monotonic() < deadline:
            with database.connect() as db:
                if results := questions.results_of(db, bot["id"], turns):
                    return results
            time.sleep(0.2)
    raise BotworkerError(f"No answers within {timeout:g} s. `botworker doctor` may say why.")


def _cell(answer: questions.Result) -> str:
    verdict = f"FAILS: {'; '.join(answer.faults)}" if answer.faults else "passes"
    return f"{verdict}\n{answer.reply or '(no reply)'}\n"
