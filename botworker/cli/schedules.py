"""`botworker bots schedules` and `botworker bots run`."""

from datetime import UTC, datetime
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import typer

from botworker.bots import store
from botworker.cli.output import AsJson, print_json, print_table
from botworker.cli.session import session
from botworker.cli.waiting import await_turn, report_turn
from botworker.engine.records import get_turn
from botworker.engine.schedules.records import list_schedules, run_now

app = typer.Typer()


@app.command()
def schedules(
    bot: Annotated[str | None, typer.Argument(help="Default: every bot.")] = None,
    as_json: AsJson = False,
) -> None:
    """List each schedule's next three runs and its last outcome."""
    with session() as db:
        bots = [store.get_bot(db, bot)] if bot else store.list_bots(db)
        found = [entry for one in bots for entry in list_schedules(db, one, datetime.now(UTC))]
    if as_json:
        print_json(found)
    else:
        print_table(("Bot", "Schedule", "Next runs", "Last outcome"), map(_row, found))


@app.command()
def run(
    bot: Annotated[str, typer.Argument(help="The bot's username.")],
    name: Annotated[str, typer.Argument(help="The schedule's name.")],
    timeout: Annotated[float, typer.Option(help="Seconds to wait for the post.")] = 300,
    as_json: AsJson = False,
) -> None:
    """Run a schedule once more, now, and print the post. One for another platform is queued."""
    with session() as db:
        turn_id = run_now(db, store.get_bot(db, bot), name)
    if not report_turn(await_turn(lambda db: get_turn(db, turn_id), timeout), as_json):
        raise typer.Exit(1)


def _row(entry: dict[str, Any]) -> tuple[object, ...]:
    runs = (
        f"{at.astimezone(ZoneInfo(entry['timezone'])):%a %F %T %Z}" for at in entry["next_runs"]
    )
    last = entry["last_turn"]
    outcome = last and ": ".join(
        filter(None, [f"{last['outcome']} (turn {last['id']})", last["reason"]])
    )
    return (
        entry["bot"],
        entry["name"],
        entry["problem"] or "\n".join(runs) or "it has had its one run",
        outcome,
    )
