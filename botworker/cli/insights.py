"""`botworker insights`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from botworker.bots.store import get_bot
from botworker.cli.output import AsJson, print_fields, print_json, print_table, say
from botworker.cli.session import session
from botworker.core.money import usd
from botworker.insights.report import DEFAULT_DAYS, MAX_DAYS, Figures, insights_of, percent

app = typer.Typer()

_FIGURES = ("Questions", "Answered", "Handed over", "Failed", "Rated well", "Cost of an answer")


@app.command()
def insights(
    bot: Annotated[str, typer.Argument(help="The bot's username.")],
    days: Annotated[int, typer.Option(min=1, max=MAX_DAYS, help="Up to today.")] = DEFAULT_DAYS,
    as_json: AsJson = False,
) -> None:
    """Show what members ask a bot, how well it answers, and what its documents lack."""
    with session() as db:
        found = get_bot(db, bot)
        seen = insights_of(db, found["id"], found["username"], days, with_private=True)
    if as_json:
        print_json(seen.model_dump())
        return
    say(f"@{seen.bot}, {seen.totals.first_day} to {seen.totals.last_day} (UTC)")
    print_fields(dict(zip(_FIGURES, _cells(seen.totals), strict=True)))
    tables: dict[tuple[str, ...], Sequence[Sequence[object]]] = {
        ("Week of", *_FIGURES): [(w.first_day, *_cells(w)) for w in seen.weeks if w.questions],
        ("Asked", "Topic"): [(t.times, t.name + " (gap)" * t.is_gap) for t in seen.topics],
        ("Asked", "Open gap", "Number"): [(gap.times, gap.question, gap.id) for gap in seen.gaps],
        ("Cited", "Page"): [(page.times, page.document) for page in seen.most_cited],
        (f"Never cited ({seen.never_cited_count:,})",): [(p.document,) for p in seen.never_cited],
    }
    for headings, rows in tables.items():
        if rows:
            say("")
            print_table(headings, rows)


def _cells(figures: Figures) -> list[str]:
    rated, cost = figures.rated_up + figures.rated_down, figures.cost_per_answer_usd
    return [
        f"{figures.questions:,}",
        percent(figures.share_answered),
        percent(figures.share_handed_over),
        f"{figures.failed:,}",
        f"{percent(figures.share_rated_well)} of {rated:,}" if rated else "–",
        "–" if cost is None else usd(cost),
    ]
