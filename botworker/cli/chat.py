"""`botworker chat`: a message goes into the chat tables like any other, and we await its turn."""

import getpass
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from sqlalchemy import Connection

from botworker import database
from botworker.accounts import names
from botworker.attachments import intake
from botworker.attachments import store as attachments
from botworker.bots import store
from botworker.cli.output import AsJson, console, errors, shown
from botworker.cli.session import session
from botworker.cli.waiting import await_turn, report_turn
from botworker.core.chat import ONLY_FILES
from botworker.core.errors import BotworkerError
from botworker.core.event import local_person
from botworker.core.mentions import Names
from botworker.core.text import storable
from botworker.core.turn import Undeliverable
from botworker.engine.records import turn_for_event
from botworker.operations.status import read_status
from botworker.platforms.local import chat
from botworker.platforms.local.activity import submit_dry_run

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
    attach: Annotated[
        list[Path] | None,
        typer.Option(help="Send an image, a log or a document along. Repeat it for several."),
    ] = None,
) -> None:
    """Talk to a bot."""
    if len(attach or ()) > intake.MAX_FILES:
        raise BotworkerError(f"Nothing was sent: {intake.TOO_MANY}.")
    files = [(file.name, _prepared(file)) for file in attach or ()]
    with session() as db:
        record = store.get_bot(db, bot) if bot else _first_active(db)
        room_id = names.room_named(db, room) if room else None
        user_id = names.person(db, user or getpass.getuser())
        talk = _Talk(record, user_id, room_id, timeout, dry_run, files)
        for role in {"listener", "worker"} & set(read_status(db)["missing"]):
            errors.print(f"No {role} is running, so messages wait until one is.", style="yellow")
    if message is None:
        _converse(talk, as_json)
    elif not report_turn(talk.send(sys.stdin.read() if message == "-" else message), as_json):
        raise typer.Exit(1)


@dataclass(frozen=True)
class _Talk:
    bot: store.Record
    user_id: int
    room_id: int | None
    timeout: float
    dry_run: bool
    files: list[tuple[str, intake.Prepared]]
    """They go with the first message."""

    def send(self, message: str) -> dict[str, Any]:
        message = storable(message)
        if not (message.strip() or self.files):
            raise BotworkerError("The message is blank.")
        place = chat.Target(to_user_id=self.bot["user_id"])
        if self.room_id is not None:
            place = chat.Target(room_id=self.room_id)
            if not Names([(self.bot["username"], True)]).mentioned_in(message):
                message = f"@{self.bot['username']} {message}"
        try:
            with database.transaction() as db:
                key = self._post(db, place, message)
        except Undeliverable as error:
            raise BotworkerError(f"Cannot post: {error}.") from None
        bot_id = self.bot["id"]
        return await_turn(
            lambda db: turn_for_event(db, bot_id, "local_chat", str(key)), self.timeout
        )

    def _post(self, db: Connection, place: chat.Target, message: str) -> int | str:
        person = str(local_person(self.user_id))
        ids = [attachments.add(db, person, name, file).id for name, file in self.files]
        self.files.clear()
        if self.dry_run:
            return submit_dry_run(db, self.user_id, place, message.strip() or ONLY_FILES, ids)
        message_id = chat.post(db, self.user_id, place, message)
        attachments.send_with(db, message_id, person, ids)
        return message_id


def _prepared(file: Path) -> intake.Prepared:
    try:
        with file.open("rb") as stream:
            return intake.prepare(stream.read(intake.MAX_BYTES + 1))
    except intake.Unusable as error:
        raise BotworkerError(f"Cannot attach {file}: {error}.") from None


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
                all_answered &= report_turn(turn, as_json)
    if at_keyboard:
        console.print()
    elif not all_answered:
        raise typer.Exit(1)
