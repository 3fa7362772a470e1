"""Arranging spend per day as stacked bars."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import date

from botworker.budget.reports import Record

COLOURS = 6
OTHERS = "Other bots"


@dataclass(frozen=True)
class Chart:
    totals: dict[str, float]
    """By series, the dearest first."""
    days: dict[date, dict[str, float]]
    top: float


def chart_of(rows: list[Record], days: list[date]) -> Chart:
    costs = [(row["day"], row["bot"] or "Deleted bots", float(row["cost_usd"])) for row in rows]
    by_bot: dict[str, float] = defaultdict(float)
    for _, bot, cost in costs:
        by_bot[bot] += cost
    named = sorted(by_bot, key=lambda bot: -by_bot[bot])
    if len(named) > COLOURS:
        named = [*named[: COLOURS - 1], OTHERS]
    stacks = {day: dict.fromkeys(named, 0.0) for day in days}
    for day, bot, cost in costs:
        if day in stacks:
            stacks[day][bot if bot in named else OTHERS] += cost
    totals = {name: sum(stack[name] for stack in stacks.values()) for name in named}
    return Chart(totals, stacks, round_up(max(sum(stack.values()) for stack in stacks.values())))


def round_up(peak: float) -> float:
    """A top for the axis whose quarters are round numbers."""
    peak = max(peak, 0.0004)
    unit = 10.0 ** math.floor(math.log10(peak / 4))
    return next(4 * step * unit for step in (1, 2, 3, 5, 10, 20) if 4 * step * unit >= peak)
