"""`botworker users`."""

from typing import Annotated

import typer

from botworker import database
from botworker.accounts import links, people, roles
from botworker.accounts.credentials import create_token
from botworker.accounts.passwords import new_password
from botworker.bots.store import get_bot
from botworker.budget.caps import set_exempt
from botworker.cli.output import AsJson, print_fields, print_json, say
from botworker.cli.session import session
from botworker.core.event import Role
from botworker.core.stored_config import parse_config
from botworker.operations.personal_data import Subject, erase_subject, export_subject, find_subject

app = typer.Typer(
    help="Add people, set roles, reset passwords, and export or erase their data.",
    no_args_is_help=True,
)

Ask = Annotated[bool, typer.Option("--ask", help="Type a password, in place of a random one.")]
User = Annotated[str, typer.Argument(help="A username, or PLATFORM:ID.")]


@app.command()
def add(
    username: str,
    admin: Annotated[bool, typer.Option("--admin", help="May manage everything.")] = False,
    ask: Ask = False,
) -> None:
    """Add a person who can log in to the web app."""
    password = _password(ask)
    with session() as db:
        people.create_person(db, username, password, Role.ADMIN if admin else Role.MEMBER)
    say(f"Added {username}." if ask else f"Added {username} with the password {password}")


@app.command("role")
def set_role(username: str, role: Role) -> None:
    """Make someone a member, a moderator or an admin."""
    with session() as db:
        roles.set_role(db, people.id_of(db, username), role)
    say(f"The role of {username} is now {role}.")


@app.command("reset-password")
def reset_password(username: str, ask: Ask = False) -> None:
    """Set a new password and enable the account. Its sessions and tokens end."""
    password = _password(ask)
    with session() as db:
        people.set_password(db, username, password)
        people.set_enabled(db, username, True)
    say("The password is changed." if ask else f"The new password of {username} is {password}")


@app.command()
def invite(
    uses: Annotated[int, typer.Option(help="How many people can use it.")] = 1,
    days: Annotated[int, typer.Option(help="How long it lasts.")] = 7,
    note: Annotated[str, typer.Option(help="Whom it is for.")] = "",
) -> None:
    """Print a link with which people make their own accounts."""
    new = parse_config(links.NewInvitation, {"uses": uses, "days": days, "note": note})
    with session() as db:
        links.invite(db, new, secret := links.new_secret())
    say(links.address_of(secret))


@app.command("reset-link")
def reset_link(username: str) -> None:
    """Print a link with which this person chooses a new password, once and within a day."""
    with session() as db:
        links.offer_reset(db, username, secret := links.new_secret())
    say(links.address_of(secret))


@app.command()
def token(
    username: str,
    name: Annotated[str, typer.Option(help="What it is for.")] = "cli",
    bot: Annotated[
        list[str] | None,
        typer.Option(help="Let it do nothing but talk to this bot through /v1. Can be repeated."),
    ] = None,
) -> None:
    """Print a new API token that acts as this user."""
    with session() as db:
        bot_ids = [get_bot(db, one)["id"] for one in bot or ()]
        secret = create_token(db, people.id_of(db, username), name, bot_ids)
    say(secret)


@app.command()
def exempt(
    user: User, undo: Annotated[bool, typer.Option("--undo", help="Apply the caps again.")] = False
) -> None:
    """Free a member from every bot's daily cap."""
    with session() as db:
        set_exempt(db, find_subject(db, user).person, not undo)
    say(f"Daily caps {'' if undo else 'no longer '}apply to {user}.")


@app.command()
def export(user: User) -> None:
    """Print everything that is stored about a user, as JSON."""
    with session() as db:
        data = export_subject(db, find_subject(db, user))
    print_json(data)


@app.command()
def erase(
    user: User,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete everything that is stored about a user."""
    with session() as db:
        subject = find_subject(db, user)
    if not yes:
        also = ", their messages and their account" if subject.has_our_account else ""
        typer.confirm(f"Erase the threads and turns of {user}{also}, for good?", abort=True)
    counts = _erase(subject)
    if as_json:
        print_json(counts)
        return
    print_fields(counts)
    if subject.id and not subject.has_our_account:
        say("The account and its chat messages belong to the board. Delete them there.")


@database.retried  # It locks many rows, so it can meet a turn that ends in a deadlock, and lose.
def _erase(subject: Subject) -> dict[str, int]:
    with session() as db:
        return erase_subject(db, subject)


def _password(ask: bool) -> str:
    if ask:
        return str(typer.prompt("Password", hide_input=True, confirmation_prompt=True))
    return new_password()
