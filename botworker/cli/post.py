"""`botworker post`."""

import sys
import time
from typing import Annotated
from uuid import uuid4

import typer

from botworker import database
from botworker.activities import posts
from botworker.cli.output import AsJson, print_json, say
from botworker.cli.session import session
from botworker.core.errors import BotworkerError
from botworker.core.turn import Undeliverable

app = typer.Typer()


@app.command()
def post(
    bot: Annotated[str, typer.Argument(help="The bot's username.")],
    place: Annotated[str, typer.Argument(help="As in discord:123, local:1 or local:@alice.")],
    text: Annotated[str, typer.Argument(help="What to post, or - to read it from the input.")],
    key: Annotated[str | None, typer.Option(help="The same key posts only once.")] = None,
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for the result.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Have a bot post a text on any platform."""
    words = sys.stdin.read(posts.MAX_CHARS + 1) if text == "-" else text
    try:
        with session() as db:
            made = posts.post(bot, place, words, key=uuid4().hex if key is None else key, db=db)
    except Undeliverable as refusal:
        raise BotworkerError(f"Nothing was posted, because {refusal}.") from None
    deadline = time.monotonic() + wait
    while made.status == "pending" and time.monotonic() < deadline:
        time.sleep(0.1)
        with database.outage_logged(), database.connect() as db:
            made = posts.get_post(db, made.id)
    if as_json:
        print_json(vars(made))
    if made.status == "failed":
        raise BotworkerError(f"Turn {made.id} posted nothing: {made.reason}")
    if not as_json:
        is_out = made.status == "posted"
        say(
            "Posted."
            if is_out
            else f"The post is stored as turn {made.id}, and has not gone out yet."
        )
