"""Printing for people and for scripts. Text from users and models is never markup."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from botworker.core.money import usd

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]

console = Console(markup=False, emoji=False, highlight=False)
errors = Console(markup=False, emoji=False, highlight=False, stderr=True)
if not console.is_terminal:
    console.width = 200  # A pipe has no edge to wrap at.

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def shown(value: object) -> str:
    """A value as text that cannot steer a terminal."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M:%S}"
    if isinstance(value, Decimal):
        return usd(value)
    if isinstance(value, dict | list):
        value = json.dumps(value, ensure_ascii=False)
    return _CONTROL.sub("", str(value))


def say(text: object) -> None:
    console.print(shown(text), soft_wrap=True)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=_json_value))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(shown, row))
    console.print(table)


def print_fields(fields: Mapping[str, object]) -> None:
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold")
    grid.add_column(overflow="fold")
    for name, value in fields.items():
        grid.add_row(shown(name), shown(value))
    console.print(grid)


def _json_value(value: object) -> object:
    if isinstance(value, Decimal):
        return float(value)
    return value.isoformat() if isinstance(value, datetime) else str(value)
