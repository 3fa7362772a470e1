"""`botworker approvals`."""

import os
from typing import Annotated

import typer

from botworker.cli.output import AsJson, print_json, print_table, say
from botworker.cli.session import session
from botworker.core.event import Person, Role
from botworker.staff.approvals.deciding import decide
from botworker.staff.approvals.notices import outcome_of
from botworker.staff.approvals.records import State, list_requests

app = typer.Typer(help="Decide the calls of tools that wait for a yes.", no_args_is_help=True)

Id = Annotated[int, typer.Argument(help="The request's id, from `botworker approvals list`.")]


@app.command("list")
def list_command(
    closed: Annotated[bool, typer.Option("--closed", help="List past requests instead.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10**6, help="The most to list.")] = 10_000,
    as_json: AsJson = False,
) -> None:
    """List the requests that wait, the oldest first."""
    with session() as db:
        requests = list_requests(db, _operator(), closed=closed, limit=limit)
    if as_json:
        print_json([request.described() for request in requests])
        return
    headings = ("Id", "Bot", "Asked by", "In", "Tool", "Arguments", "Since", "State", "Decided by")
    rows = (
        (
            *(one.id, one.bot, one.username, one.place_name, one.tool, one.arguments),
            *(one.created_at, one.state, one.decider_name),
        )
        for one in requests
    )
    print_table(headings, rows)


@app.command()
def approve(id: Id) -> None:
    """Let the call run, once and with the arguments that the list shows."""
    _decide(id, State.APPROVED)


@app.command()
def deny(
    id: Id, reason: Annotated[str, typer.Option(help="The member is told this.")] = ""
) -> None:
    """Refuse the call."""
    _decide(id, State.DENIED, reason)


def _decide(id: int, state: State, reason: str = "") -> None:
    with session() as db:
        request = decide(db, id, _operator(), state, reason)
    say(outcome_of(request))


def _operator() -> Person:
    """Members read the name, so the account on the machine is only in the id."""
    return Person("cli", os.environ.get("USER") or "someone", "the operator", Role.ADMIN)
