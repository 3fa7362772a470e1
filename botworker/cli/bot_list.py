"""`botworker bots list`. It is run often, so its table loads nothing that checks or prices."""

import typer
from sqlalchemy import text

from botworker import database
from botworker.cli.output import AsJson, print_json, print_table
from botworker.operations.services import check_postgres

app = typer.Typer()

_ROWS = text("""
    SELECT username, name, b.is_active, provider, model, coalesce(spent, 0), weekly_budget_usd
    FROM ai_bots b JOIN users u ON u.id = b.user_id
    LEFT JOIN botworker.weekly_spend w ON w.bot_id = b.id AND w.week = botworker.week_of(now())
    ORDER BY b.id
""")


@app.command("list")
def list_command(as_json: AsJson = False) -> None:
    """List the bots with this week's spend."""
    check_postgres()
    with database.connect() as db:
        if as_json:
            from botworker.bots import masking, store

            print_json([masking.masked(bot) for bot in store.list_bots(db)])
        else:
            headings = ("Username", "Name", "Active", "Provider", "Model", "Spent", "Budget")
            print_table(headings, db.execute(_ROWS))
