"""`botworker alerts`."""

import typer

from botworker.cli.output import AsJson, print_json, print_table, say
from botworker.cli.session import session
from botworker.core.errors import BotworkerError
from botworker.operations.alerts.incidents import recent_incidents
from botworker.operations.alerts.targets import label_of, send
from config.settings import alert_urls

app = typer.Typer(help="See what has gone wrong, and test where alerts go.", no_args_is_help=True)


@app.command("list")
def list_command(as_json: AsJson = False) -> None:
    """List the open incidents, then the latest that are over."""
    with session() as db:
        incidents = recent_incidents(db)
    if as_json:
        print_json(incidents)
    else:
        rows = ((one["opened_at"], one["resolved_at"], one["message"]) for one in incidents)
        print_table(("Since", "Until", "Problem"), rows)


@app.command()
def test() -> None:
    """Send a test alert to each of BOTWORKER_ALERT_URLS."""
    if not alert_urls():
        raise BotworkerError("Set BOTWORKER_ALERT_URLS to one or more Apprise URLs.")
    problems = []
    for number, url in enumerate(alert_urls(), 1):
        if problem := send(url, "This is a test. Alerts reach you here."):
            problems.append(f"{label_of(number, url)}: {problem}")
        else:
            say(f"Sent to {label_of(number, url)}.")
    if problems:
        raise BotworkerError("; ".join(problems) + ".")
