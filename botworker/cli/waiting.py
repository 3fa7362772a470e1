"""Waiting for a turn to end."""

import time
from collections.abc import Callable
from typing import Any

from rich.text import Text
from sqlalchemy import Connection, text

from botworker import database
from botworker.cli.output import errors, print_json, say, shown
from botworker.cli.traces import print_trace
from botworker.core.errors import BotworkerError
from botworker.core.turn import Mode, Outcome
from botworker.engine.records import Record, get_turn

WORKING = "The bot is working"


def await_turn(find: Callable[[Connection], Record | None], timeout: float) -> dict[str, Any]:
    """The finished turn, with the text of its reply. Only a dry run's trace is kept in it."""
    deadline, turn = time.monotonic() + timeout, None
    with errors.status(WORKING) as status:
        while time.monotonic() < deadline:
            with database.outage_logged(), database.connect() as db:
                turn = find(db)
                if turn and turn["state"] == "done":
                    turn = get_turn(db, turn["id"])
                    if turn["mode"] == Mode.NORMAL:
                        del turn["trace"]
                    body = text("SELECT body FROM chat_messages WHERE id = :reply_id")
                    return turn | {"reply": db.scalar(body, turn)}
            if turn and errors.is_terminal:
                status.update(_progress_of(turn))
            time.sleep(0.05)
    cause = f": {turn['reason']}" if turn and turn["reason"] else ""
    raise BotworkerError(
        f"No reply within {timeout:g} s{cause}. The message is stored and will still be "
        "answered. `botworker doctor` may say why it is slow."
    )


def _progress_of(turn: Record) -> Text:
    """The end of what is written so far. The reply itself is printed once, when it is whole."""
    from botworker.network import previews  # Redis's client is slow to import.

    if written := previews.text_so_far(turn["id"]):
        lines = Text(shown(written)).wrap(errors, errors.width - 3)
        return Text("\n").join(lines[-max(errors.height - 2, 1) :])
    if turn["state"] == "paused":
        return Text(shown(f"The bot has paused: {turn['reason']}"))
    return Text(shown(f"The bot will try again: {turn['reason']}") if turn["reason"] else WORKING)


def report_turn(turn: dict[str, Any], as_json: bool) -> bool:
    """Print how a turn ended, and return whether that was well."""
    if as_json:
        print_json(turn)
    elif turn["reply"]:
        say(turn["reply"])
    elif turn.get("trace"):
        print_trace(turn["trace"])
    if turn["outcome"] != Outcome.REPLIED and not as_json:
        verdict = shown(f"Turn {turn['id']} {turn['outcome']}: {turn['reason']}")
        errors.print(verdict, style="yellow", soft_wrap=True)
    return turn["outcome"] in (Outcome.REPLIED, Outcome.SILENT)
