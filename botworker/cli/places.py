"""`botworker places`."""

from dataclasses import asdict
from typing import Annotated

import typer

from botworker.bots.store import get_bot
from botworker.cli.output import AsJson, print_json, print_table, say
from botworker.cli.session import session
from botworker.platforms.places.requests import decide, list_places

app = typer.Typer(
    help="Choose where on outside platforms the bots may speak.", no_args_is_help=True
)

Written = Annotated[str, typer.Argument(help="A server, a channel or a person, as PLATFORM:ID.")]
OneBot = Annotated[str | None, typer.Option(help="Only for this bot.")]


@app.command("list")
def list_command(bot: OneBot = None, as_json: AsJson = False) -> None:
    """List the requests, then the places that are allowed or denied."""
    with session() as db:
        places = list_places(db, bot and get_bot(db, bot)["username"])
    if as_json:
        print_json([asdict(place) for place in places])
        return
    rows = (
        (one.place, one.bot, one.state, one.kind, one.name, one.asker_name, since)
        for one in places
        for since in [one.changed_at or "named in its config"]
    )
    print_table(("Place", "Bot", "State", "Kind", "Name", "Asked by", "Since"), rows)


@app.command()
def allow(place: Written, bot: OneBot = None) -> None:
    """Serve a place, and DMs from the people in it.

    This holds for the bots that were asked there, or for all on the platform if none was.
    """
    _decide(place, bot, allow=True)


@app.command()
def deny(place: Written, bot: OneBot = None) -> None:
    """Do not serve a place, even if a bot's config names it."""
    _decide(place, bot, allow=False)


def _decide(place: str, bot: str | None, *, allow: bool) -> None:
    with session() as db:
        names = decide(db, place, allow=allow, bot=bot and get_bot(db, bot)["username"])
    bots = ", ".join(f"@{name}" for name in names)
    say(f"{place} is {'allowed' if allow else 'denied'} for {bots}.")
