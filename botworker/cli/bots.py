"""`botworker bots`."""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated, Any

import typer

from botworker import database
from botworker.bots import files, store
from botworker.bots.masking import masked
from botworker.bots.spec import parse_spec
from botworker.bots.versions import difference
from botworker.cli.bot_options import (
    ActivityType,
    Config,
    changed_activities,
    changed_settings,
    with_setting_options,
)
from botworker.cli.output import AsJson, errors, print_fields, print_json, say, shown
from botworker.cli.session import session
from botworker.core.errors import BotworkerError, Invalid
from botworker.operations.advice import warnings_for
from botworker.providers.selection import workers_settings

app = typer.Typer()

Username = Annotated[str, typer.Argument(help="The bot's username.")]


@app.command()
def show(username: Username, as_json: AsJson = False) -> None:
    """Show everything about a bot."""
    with session() as db:
        bot = masked(store.get_bot(db, username))
    if as_json:
        print_json(bot)
    else:
        activities = bot.pop("activities")
        print_fields(bot | activities)


@app.command()
@with_setting_options
def add(
    username: Username,
    activity: ActivityType = None,
    config: Config = None,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Add a bot. It answers at once."""
    fields = changed_settings(settings) | changed_activities(activity, config, {})
    with session() as db:
        bot = store.create_bot(db, {"username": username} | fields)
    _confirm(bot, "Added", as_json)


@app.command()
@with_setting_options
def edit(
    username: Username,
    activity: ActivityType = None,
    config: Config = None,
    as_json: AsJson = False,
    **settings: Any,
) -> None:
    """Change the given fields. With none given, open the bot in $EDITOR."""
    changes = changed_settings(settings)
    with session() as db:
        bot = store.get_bot(db, username)
        changes |= changed_activities(activity, config, bot["activities"])
        if changes:
            bot = store.update_bot(db, username, changes, store.version_of(bot))
    _confirm(bot if changes else _edit_as_file(bot), "Saved", as_json)


@app.command()
def enable(username: Username) -> None:
    """Let a bot answer."""
    with session() as db:
        store.set_active(db, username, True)
    say(f"Enabled @{username}.")


@app.command()
def disable(username: Username) -> None:
    """Stop a bot from answering."""
    with session() as db:
        store.set_active(db, username, False)
    say(f"Disabled @{username}.")


@app.command()
def remove(
    username: Username, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False
) -> None:
    """Delete a bot. Its user, its messages and its ledger rows stay."""
    with session() as db:
        store.get_bot(db, username)
    if not yes:
        typer.confirm(f"Delete @{username} with its prompt and settings?", abort=True)
    with session() as db:
        store.delete_bot(db, username)
    say(f"Removed @{username}.")


@app.command()
def export(
    usernames: Annotated[list[str] | None, typer.Argument(help="Default: every bot.")] = None,
    with_secrets: Annotated[
        bool, typer.Option("--with-secrets", help="Print keys and passwords in place of masks.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print bots as a file that `apply` reads."""
    with session() as db:
        bots = [store.get_bot(db, name) for name in usernames or ()] or store.list_bots(db)
    described = [store.editable_fields(bot if with_secrets else masked(bot)) for bot in bots]
    if as_json:
        print_json(described)
    else:
        typer.echo(files.as_yaml(described).encode(), nl=False)  # UTF-8, whatever the locale.


@app.command()
def apply(
    file: Annotated[Path, typer.Argument(help="YAML, or JSON if named .json.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show the changes.")] = False,
) -> None:
    """Create or update the bots in a file: all of them, or none. It prints what it changes."""
    described, results, diffs = files.read_bots(file), {}, {}
    with session() as db:
        before = {bot["username"].lower(): bot for bot in store.list_bots(db)}
        for number, fields in enumerate(described, 1):
            try:
                result = store.apply_bot(db, fields)
            except Invalid as error:
                raise BotworkerError(f"{file}, bot {number}: {error}. Nothing was saved.") from None
            username = str(fields["username"]).lower()
            if username in results:
                raise BotworkerError(f"{file} describes {username} twice. Nothing was saved.")
            results[username], after = result, store.get_bot(db, username)
            diffs[username] = (
                str(difference(db, before[username], after)) if result == "updated" else ""
            )
        if dry_run:
            db.rollback()
    for username, result in results.items():
        say(f"@{username} {'would be ' if dry_run else ''}{result}")
        if diffs[username]:
            say(diffs[username])
        if not dry_run:
            warn_about(username)


def _edit_as_file(bot: store.Record) -> store.Record:
    copy = Path(tempfile.mkdtemp(prefix="botworker-")) / "bot.yaml"
    copy.write_text(files.as_yaml([store.editable_fields(masked(bot))]), encoding="utf-8")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        if subprocess.run([*shlex.split(editor), copy]).returncode:
            raise BotworkerError(f"{editor} reported an error")
        fields = parse_spec(files.read_bots(copy)[0]).model_dump()
        with session() as db:
            saved = store.update_bot(db, bot["username"], fields, store.version_of(bot))
    except BotworkerError as error:
        cause = str(error).removesuffix(". Nothing was saved.")
        raise BotworkerError(f"{cause}. Nothing was saved; your edit is in {copy}") from None
    shutil.rmtree(copy.parent)
    return saved


def _confirm(bot: store.Record, done: str, as_json: bool) -> None:
    if as_json:
        print_json(masked(bot))
    else:
        say(f"{done} @{bot['username']}.")
    warn_about(bot["username"])


def warn_about(username: str) -> None:
    with database.connect() as db:
        for warning in warnings_for(store.get_bot(db, username), workers_settings(db)):
            errors.print(
                shown(f"Warning for @{username}: {warning}."), style="yellow", soft_wrap=True
            )
