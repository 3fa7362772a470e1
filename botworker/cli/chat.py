"""`botworker chat`: a message goes into the chat tables like any other, and we await its turn."""

import getpass
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

import typer
from sqlalchemy import Connection, text

from botworker import database
from botworker.activities.local_chat import submit_dry_run
from botworker.bots import store
from botworker.bots.mentions import Names
from botworker.cli.output import AsJson, console, errors, print_json, say, shown
from botworker.cli.session import session
from botworker.cli.traces import print_trace
from botworker.errors import BotworkerError
from botworker.operations.status import read_status
from botworker.text import storable
from botworker.transports import accounts, chat
from botworker.turns.records import get_turn, turn_for_event
from botworker.turns.turn import Outcome, Undeliverable

app = typer.Typer()


@app.command("chat")
def chat_command(
    message: Annotated[
        str | None, typer.Argument(help="Send this, print the reply and exit. - reads stdin.")
    ] = None,
    bot: Annotated[str | None, typer.Option(help="Default: the first active bot.")] = None,
    user: Annotated[str | None, typer.Option(help="Default: your login name.")] = None,
    room: Annotated[str | None, typer.Option(help="Mention the bot in this room.")] = None,
    timeout: Annotated[float, typer.Option(help="Seconds to wait for a reply.")] = 300,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Only show the prompt and its worst-case cost."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Talk to a bot."""
    with session() as db:
        record = store.get_bot(db, bot) if bot else _first_active(db)
        room_id = accounts.room_named(db, room) if room else None
        user_id = accounts.person(db, user or getpass.getuser())
        talk = _Talk(record, user_id, room_id, timeout, dry_run)
        for role in {"listener", "worker"} & set(read_status(db)["missing"]):
            errors.print(f"No {role} is running, so messages wait until one is.", style="yellow")
    if message is None:
        _converse(talk, as_json)
    elif not _report(talk.send(sys.stdin.read() if message == "-" else message), as_json):
        raise typer.Exit(1)


@dataclass(frozen=True)
class _Talk:
    bot: store.Record
    user_id: int
    room_id: int | None
    timeout: float
    dry_run: bool

    def send(self, message: str) -> dict[str, Any]:
        message = storable(message)
        if not message.strip():
            raise BotworkerError("The message is blank.")
        place = chat.Place(to_user_id=self.bot["user_id"])
        if self.room_id is not None:
            place = chat.Place(room_id=self.room_id)
            if not Names([(self.bot["username"], True)]).mentioned_in(message):
                message = f"@{self.bot['username']} {message}"
        try:
            with database.transaction() as db:
                key = (submit_dry_run if self.dry_run else chat.post)(
                    db, self.user_id, place, message
                )
        except Undeliverable as error:
            raise BotworkerError(f"Cannot post: {error}.") from None
        return self._await_turn(str(key))

    def _await_turn(self, key: str) -> dict[str, Any]:
        deadline, turn = time.monotonic() + self.timeout, None
        with errors.status(shown(f"{self.bot['username']} is working")):
            while time.monotonic() < deadline:
                with database.outage_logged(), database.connect() as db:
                    turn = turn_for_event(db, self.bot["id"], "local_chat", key)
                    if turn and turn["state"] == "done":
                        body = text("SELECT body FROM chat_messages WHERE id = :reply_id")
                        turn = get_turn(db, turn["id"]) if self.dry_run else turn
                        return turn | {"reply": db.scalar(body, turn)}
                time.sleep(0.05)
        cause = f": {turn['reason']}" if turn and turn["reason"] else ""
        raise BotworkerError(
            f"No reply within {self.timeout:g} s{cause}. The message is stored and will still be "
            "answered. `botworker doctor` may say why it is slow."
        )


def _first_active(db: Connection) -> store.Record:
    for bot in store.list_bots(db):
        if bot["is_active"]:
            return bot
    raise BotworkerError("There is no active bot. Add one with `botworker bots add`.")


def _converse(talk: _Talk, as_json: bool) -> None:
    at_keyboard, all_answered = sys.stdin.isatty(), True
    if at_keyboard:
        import readline  # noqa: F401  Gives `input` line editing and history.

        errors.print(f"Talking to @{shown(talk.bot['username'])}. Ctrl-D leaves.", style="dim")
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            if message := input("you> " if at_keyboard else "").strip():
                turn = talk.send(message)
                if at_keyboard and turn["reply"] and not as_json:
                    console.print(f"{shown(talk.bot['username'])}> ", style="bold cyan", end="")
                all_answered &= _report(turn, as_json)
    if at_keyboard:
        console.print()
    elif not all_answered:
        raise typer.Exit(1)


def _report(turn: dict[str, Any], as_json: bool) -> bool:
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
