"""`botworker status` and `botworker doctor`."""

import socket
from dataclasses import asdict
from typing import Annotated

import typer
from rich.table import Table
from rich.text import Text

from botworker.bots.store import list_bots
from botworker.cli.output import AsJson, console, print_fields, print_json, print_table, say, shown
from botworker.cli.session import session
from botworker.core.errors import BotworkerError
from botworker.operations.doctor import activity_reports, examine
from botworker.operations.services import check_disk, check_redis
from botworker.operations.status import read_status

app = typer.Typer()

_COLOURS = {"ok": "green", "warning": "yellow", "problem": "bold red"}


@app.command()
def status(
    role: Annotated[
        str | None, typer.Option(help="Succeed if this role runs on this host: a health check.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the processes and the backlog. Fails if something that is needed is down."""
    with session() as db:
        report = read_status(db)
        report["activities"] = activity_reports(db, list_bots(db))
    if as_json:
        print_json(report)
    else:
        print_table(
            ("Process", "Host", "Pid", "Seen", "Slots"),
            (
                (p["role"], p["host"], p["pid"], p["seen_at"], p["details"].get("slots"))
                for p in report["processes"]
            ),
        )
        backlog = dict(report["backlog"])
        oldest = backlog.pop("oldest_seconds")
        console.print()
        print_fields(
            {
                "Backlog": _counts(backlog)
                + (f"; the oldest is {oldest:.0f} s old" * (oldest > 0)),
                "Last hour": _counts(report["last_hour"]) or "no turns",
            }
        )
        for circuit in report["circuits"]:
            state = "circuit open" if circuit["is_open"] else "failing"
            if circuit["is_old_news"]:
                state = "not asked lately, but failed"
            say(
                f"\n{circuit['model']}: {state} since {shown(circuit['since'])}: {circuit['error']}"
            )
        for one in report["activities"]:
            say(f"\n@{one['bot']} on {one['activity']}: {one['trouble'] or 'connected'}")
            for name, fact in one["facts"].items():
                say(f"  {name}: {fact}")
    check_disk()
    check_redis()
    here = {p["role"] for p in report["processes"] if p["host"] == socket.gethostname()}
    if missing := sorted({role} - here) if role else report["missing"]:
        raise BotworkerError(f"Not running: {', '.join(missing)}.")


@app.command()
def doctor(
    bot: Annotated[str | None, typer.Argument(help="Default: every bot.")] = None,
    as_json: AsJson = False,
) -> None:
    """Look for reasons why a bot does not answer. Fails if it finds a problem."""
    findings = examine(bot)
    if as_json:
        print_json([asdict(finding) for finding in findings])
    else:
        grid = Table.grid(padding=(0, 2))
        for _ in range(3):
            grid.add_column(overflow="fold")
        for finding in findings:
            level = Text(finding.level, _COLOURS[finding.level])
            grid.add_row(level, shown(finding.subject), shown(finding.message))
        console.print(grid)
    if any(finding.level == "problem" for finding in findings):
        raise typer.Exit(1)


def _counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {name}" for name, count in counts.items())
