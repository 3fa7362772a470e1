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
from botworker.bots.versions import diff_of
from botworker.cli import quality, schedules
from botworker.cli.output import AsJson, errors, print_fields, print_json, print_table, say, shown
from botworker.cli.session import session
from botworker.core.errors import BotworkerError, Invalid
from botworker.operations.advice import warnings_for
from botworker.providers.selection import workers_settings

app = typer.Typer(help="Add, change and remove bots.", no_args_is_help=True)
app.add_typer(schedules.app)
app.add_typer(quality.app)

Username = Annotated[str, typer.Argument(help="The bot's username.")]
Name = Annotated[str | None, typer.Option(help="Display name.")]
Description = Annotated[str | None, typer.Option(help="A note for operators.")]
Prompt = Annotated[str | None, typer.Option(help="The system prompt.")]
Provider = Annotated[str | None, typer.Option(help="Empty for the site default.")]
Model = Annotated[str | None, typer.Option(help="Empty for the provider's default.")]
Budget = Annotated[str | None, typer.Option(help="Weekly budget in USD.")]
MemberBudget = Annotated[
    str | None, typer.Option(help="Each member's daily cap in USD. Empty for none.")
]
Context = Annotated[int | None, typer.Option(help="Earlier messages that the model sees.")]
ActivityType = Annotated[
    str | None, typer.Option(help="Add this activity, and aim --config at it, not at local_chat.")
]
Config = Annotated[
    str | None, typer.Option(help="JSON whose keys are set in the activity's config.")
]
Middleware = Annotated[
    str | None, typer.Option(help="A JSON list of the steps that run for every activity.")
]
Temperature = Annotated[str | None, typer.Option(help="From 0 to 2. Empty leaves it to the model.")]
MaxOutput = Annotated[str | None, typer.Option(help="Empty for the site's limit.")]
Effort = Annotated[str | None, typer.Option(help="none, minimal, low, medium, high, xhigh or max.")]
Stream = Annotated[
    bool | None, typer.Option("--stream/--no-stream", help="Show answers as they are written.")
]
Fallbacks = Annotated[
    list[str] | None,
    typer.Option(help="PROVIDER or PROVIDER/MODEL. Repeat it for several. Empty for none."),
]
KeepOldDms = Annotated[
    bool | None, typer.Option(help="Let it see the DMs of a deleted bot that had its username.")
]
Knowledge = Annotated[str | None, typer.Option(help="A knowledge base. Empty for none.")]
Tools = Annotated[
    list[str] | None,
    typer.Option(
        help="SERVER.TOOL, SERVER.* or a built-in, then any of ,admins_only ,dms_only ,repeatable. "
        "Repeat it for several. Empty for none."
    ),
]

_FLAG_FIELDS = {
    "name": "name",
    "description": "description",
    "prompt": "system_prompt",
    "provider": "provider",
    "model": "model",
    "budget": "weekly_budget_usd",
    "member_daily_budget": "member_daily_budget_usd",
    "context": "context_messages",
    "knowledge": "knowledge",
    "keep_old_dms": "keep_old_dms",
} | {name: name for name in ("temperature", "max_output_tokens", "reasoning_effort", "stream")}


@app.command("list")
def list_command(as_json: AsJson = False) -> None:
    """List the bots with this week's spend."""
    with session() as db:
        bots = store.list_bots(db)
    if as_json:
        print_json([masked(bot) for bot in bots])
        return
    columns = ("username", "name", "is_active", "provider", "model")
    print_table(
        ("Username", "Name", "Active", "Provider", "Model", "Spent", "Budget"),
        ([bot[key] for key in (*columns, "weekly_spend_usd", "weekly_budget_usd")] for bot in bots),
    )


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
def add(
    invocation: typer.Context,
    username: Username,
    name: Name = None,
    description: Description = None,
    prompt: Prompt = None,
    provider: Provider = None,
    model: Model = None,
    budget: Budget = None,
    context: Context = None,
    activity: ActivityType = None,
    config: Config = None,
    middleware: Middleware = None,
    temperature: Temperature = None,
    max_output_tokens: MaxOutput = None,
    reasoning_effort: Effort = None,
    stream: Stream = None,
    fallback: Fallbacks = None,
    member_daily_budget: MemberBudget = None,
    as_json: AsJson = False,
    tool: Tools = None,
    knowledge: Knowledge = None,
    keep_old_dms: KeepOldDms = None,
) -> None:
    """Add a bot. It answers at once."""
    with session() as db:
        bot = store.create_bot(db, {"username": username} | _changes(invocation.params, {}))
    _confirm(bot, "Added", as_json)


@app.command()
def edit(
    invocation: typer.Context,
    username: Username,
    name: Name = None,
    description: Description = None,
    prompt: Prompt = None,
    provider: Provider = None,
    model: Model = None,
    budget: Budget = None,
    context: Context = None,
    activity: ActivityType = None,
    config: Config = None,
    middleware: Middleware = None,
    temperature: Temperature = None,
    max_output_tokens: MaxOutput = None,
    reasoning_effort: Effort = None,
    stream: Stream = None,
    fallback: Fallbacks = None,
    member_daily_budget: MemberBudget = None,
    as_json: AsJson = False,
    tool: Tools = None,
    knowledge: Knowledge = None,
    keep_old_dms: KeepOldDms = None,
) -> None:
    """Change the given fields. With none given, open the bot in $EDITOR."""
    with session() as db:
        bot = store.get_bot(db, username)
        if changes := _changes(invocation.params, bot["activities"]):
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
            diffs[username] = diff_of(before[username], after) if result == "updated" else ""
        if dry_run:
            db.rollback()
    for username, result in results.items():
        say(f"@{username} {'would be ' if dry_run else ''}{result}")
        if diffs[username]:
            say(diffs[username])
        if not dry_run:
            _warn_about(username)


def _changes(flags: dict[str, Any], activities: dict[str, Any]) -> dict[str, Any]:
    changes = {
        field: flags[flag] for flag, field in _FLAG_FIELDS.items() if flags[flag] is not None
    }
    if flags["fallback"]:
        named = (choice.partition("/") for choice in flags["fallback"] if choice)
        changes["fallbacks"] = [{"provider": one, "model": model} for one, _, model in named]
    if flags["tool"]:
        written = (tool.split(",") for tool in flags["tool"] if tool)
        changes["tools"] = [
            {"name": name} | {limit.strip(): True for limit in limits} for name, *limits in written
        ]
    if flags["middleware"] is not None:
        [changes["middleware"]] = files.parse_documents(
            flags["middleware"], "--middleware", is_json=True
        )
    if flags["config"] is not None or flags["activity"]:
        kind = flags["activity"] or "local_chat"
        [keys] = files.parse_documents(flags["config"] or "{}", "--config", is_json=True)
        if not isinstance(keys, dict):
            raise BotworkerError("--config takes a JSON object.")
        activity = activities.get(kind, {})
        stored = activity.get("config_json")
        config = (stored if isinstance(stored, dict) else {}) | keys
        changes["activities"] = activities | {kind: activity | {"config_json": config}}
    return changes


def _edit_as_file(bot: store.Record) -> store.Record:
    draft = Path(tempfile.mkdtemp(prefix="botworker-")) / "bot.yaml"
    draft.write_text(files.as_yaml([store.editable_fields(masked(bot))]), encoding="utf-8")
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    try:
        if subprocess.run([*shlex.split(editor), draft]).returncode:
            raise BotworkerError(f"{editor} reported an error")
        fields = parse_spec(files.read_bots(draft)[0]).model_dump()
        with session() as db:
            saved = store.update_bot(db, bot["username"], fields, store.version_of(bot))
    except BotworkerError as error:
        cause = str(error).removesuffix(". Nothing was saved.")
        raise BotworkerError(f"{cause}. Nothing was saved; your edit is in {draft}") from None
    shutil.rmtree(draft.parent)
    return saved


def _confirm(bot: store.Record, done: str, as_json: bool) -> None:
    if as_json:
        print_json(masked(bot))
    else:
        say(f"{done} @{bot['username']}.")
    _warn_about(bot["username"])


def _warn_about(username: str) -> None:
    with database.connect() as db:
        for warning in warnings_for(store.get_bot(db, username), workers_settings(db)):
            errors.print(
                shown(f"Warning for @{username}: {warning}."), style="yellow", soft_wrap=True
            )
