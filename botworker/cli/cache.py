"""`botworker cache`."""

import typer

from botworker.cli.output import say
from botworker.operations.services import check_redis

app = typer.Typer(help="The cache of pages that bots have fetched.", no_args_is_help=True)


@app.command()
def clear() -> None:
    """Drop every cached page, so that the next message fetches it again."""
    from botworker.middleware.url_cache import clear_cache  # Slow to import, for other commands.

    check_redis()
    say(f"Cached pages dropped: {clear_cache()}.")
