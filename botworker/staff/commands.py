"""What people can tell a bot to do without its model: by a button, a reaction or a command."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name

from sqlalchemy import Connection

from botworker.core.bot import Bot
from botworker.core.chat import ChatMessage
from botworker.core.event import Person, Place


@dataclass(frozen=True)
class StaffCommand:
    name: str
    bot: Bot
    person: Person
    """With the role that they have at this moment."""
    place: Place
    key: str
    """The same if the platform delivers the command again."""
    subject: int | None = None
    """The id from a button, the number after the name, or that of the post that it replies to."""
    text: str = ""
    """What else was typed after the name."""
    about: ChatMessage | None = None
    """The message that was replied or reacted to."""


Handler = Callable[[Connection, StaffCommand], str | None]
"""Runs in a transaction, checks the person's rights itself, and returns what to tell them.

To refuse, it raises `BotworkerError` with words for that person.
"""

# By import path, so that a site which never uses a command does not load its code.
HANDLERS: dict[str, str] = {}


def handler_for(name: str) -> Handler | None:
    return resolve_name(HANDLERS[name]) if name in HANDLERS else None
