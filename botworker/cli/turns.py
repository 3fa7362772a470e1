"""`botworker turns`."""

from typing import Annotated

import typer

from botworker.bots.store import get_bot
from botworker.cli.output import AsJson, console, print_fields, print_json, print_table, say
from botworker.cli.session import session
from botworker.cli.traces import print_trace
from botworker.core.errors import BotworkerError
from botworker.core.turn import Outcome
from botworker.engine import records

app = typer.Typer(help="See what bots did, and why.", no_args_is_help=True)

TurnId = Annotated[int, typer.Argument(min=1, max=2**63 - 1, help="From `turns list`.")]
_FILTERS = (*Outcome, "pending")


@app.command("list")
def list_command(
    bot: Annotated[str | None, typer.Option(help="Only this bot's.")] = None,
    outcome: Annotated[str | None, typer.Option(help=", ".join(_FILTERS) + ".")] = None,
    limit: Annotated[int, typer.Option(min=1, max=100_000, help="How many.")] = 20,
    as_json: AsJson = False,
) -> None:
    """List the newest turns."""
    if outcome not in (None, *_FILTERS):
        raise BotworkerError(f"Unknown outcome {outcome!r}. Use: {', '.join(_FILTERS)}.")
    with session() as db:
        bot_id = get_bot(db, bot)["id"] if bot else None
        turns = records.list_turns(db, bot_id=bot_id, outcome=outcome, limit=limit)
    if as_json:
        print_json(turns)
        return
    print_table(
        ("Turn", "Time", "Bot", "Member", "Outcome", "Cost", "Reason"),
        (
            (
                t["id"],
                t["created_at"],
                t["bot"],
                t["member"],
                t["outcome"] or t["state"],
                t["cost_usd"],
                _why(t),
            )
            for t in turns
        ),
    )


def _why(turn: records.Record) -> str:
    if turn["would_post"]:
        return f"would post: {turn['would_post']}"
    return f"waits: {turn['waits_because']}" if turn["waits_because"] else turn["reason"]


@app.command()
def show(turn_id: TurnId, as_json: AsJson = False) -> None:
    """Show a turn's outcome and reason, its trace, and each call that it made."""
    with session() as db:
        turn = records.get_turn(db, turn_id)
    if as_json:
        print_json(turn)
        return
    attempts, trace = turn.pop("attempts"), turn.pop("trace")
    print_fields(turn)
    print_trace(trace or {})
    if attempts:
        console.print()
        keys = ("model", "input_tokens", "output_tokens", "duration_ms", "cost_usd")
        print_table(
            ("Model", "In", "Out", "ms", "Cost", "Result"),
            ([*(a[key] for key in keys), a["error_message"] or a["status"]] for a in attempts),
        )


@app.command()
def retry(turn_id: TurnId) -> None:
    """Run a turn that got no answer again, or a waiting one now."""
    with session() as db:
        records.retry_turn(db, turn_id)
    say(f"Turn {turn_id} will run again.")
