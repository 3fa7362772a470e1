"""What people can tell a bot to do without its model: by a button, a reaction or a command."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pkgutil import resolve_name

from sqlalchemy import Connection

from botworker.core.bot import Bot
from botworker.core.chat import ChatMessage
from botworker.core.errors import BotworkerError
from botworker.core.event import Person, Place
from botworker.core.language import N_, tr
from botworker.core.mentions import without_leading_mentions

DONE = N_("Done.")
UNKNOWN = N_("I no longer know that command.")
SWITCHED_OFF = N_("I am switched off, so I cannot do that. An admin can switch me on.")

_TYPED = re.compile(r"!([a-z][a-z_-]{0,30})(?:\s+(.*))?", re.IGNORECASE | re.DOTALL)
_SUBJECT = re.compile(r"#?([0-9]{1,18})(?:[:,]?\s+(.*))?", re.DOTALL)
_VARIANTS = re.compile("[\ufe0f\U0001f3fb-\U0001f3ff]")


class How(StrEnum):
    TYPED = "typed"
    BUTTON = "button"
    REACTION = "reaction"
    REPLY = "reply"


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
    """The message that was replied or reacted to. Telegram gives no text with a reaction."""
    how: How = How.TYPED
    link: str | None = None
    about_id: str | None = None
    about_link: str | None = None
    turn_id: int | None = None
    """If `about` is a message of this bot's, the turn that posted it."""
    has_files: bool = False
    emoji: str | None = None
    is_removal: bool = False
    """A reaction of `ON_REACTION_TO_BOT` was taken back."""


@dataclass(frozen=True)
class Typed:
    name: str
    subject: int | None
    text: str
    after_name: str


Handler = Callable[[Connection, StaffCommand], str | None]
"""Runs in a transaction, checks the person's rights itself, and returns what to tell them.

To refuse, it raises `BotworkerError` with words for that person.
"""

# By import path, so that a site which never uses a command does not load its code.
HANDLERS: dict[str, str] = {
    "approve": "botworker.staff.approvals.deciding:approve",
    "deny": "botworker.staff.approvals.deciding:deny",
    "right": "botworker.staff.flags.review:mark_by_command",
    "wrong": "botworker.staff.flags.review:mark_by_command",
    "withdraw": "botworker.staff.approvals.deciding:withdraw",
    "answer": "botworker.staff.handovers.answering:answer_command",
    "handback": "botworker.staff.handovers.answering:hand_back_command",
    "block": "botworker.staff.blocks:block_command",
    "unblock": "botworker.staff.blocks:block_command",
    "save": "botworker.staff.saving:save",
    "reword": "botworker.staff.saving:reword",
    "keep": "botworker.staff.saving:keep",
    "tell": "botworker.staff.saving:keep_and_tell",
    "discard": "botworker.staff.saving:discard",
    "post": "botworker.open_questions.review:post",
    "edit": "botworker.open_questions.review:edit",
    "drop": "botworker.open_questions.review:drop",
    "good": "botworker.staff.rating:rate",
    "bad": "botworker.staff.rating:rate",
    "optout": "botworker.open_questions.opt_outs:opt_out",
    "optin": "botworker.open_questions.opt_outs:opt_in",
}

_NEED_A_POST = frozenset({"save", "reword", "tell", "post", "edit", "approve"})
"""The commands that lead to a post or an answer, which a bot that is off would not make."""

# These three name a command in `HANDLERS`. An emoji is written as `plain_emoji` gives it.
ON_REPLY: dict[str, str] = {"answer": "answer"}
"""What a plain reply to a post means, by the command of one of the post's choices."""
ON_REACTION: dict[str, str] = {"💾": "save", "✍": "save"}  # Telegram has only the second.
"""What a reaction to any message means."""
ON_REACTION_TO_BOT: dict[str, str] = {"👍": "good", "👎": "bad"}
"""What a reaction to one of the bot's messages means. Its handler is told of a removal too."""


def handler_for(name: str) -> Handler | None:
    return resolve_name(HANDLERS[name]) if name in HANDLERS else None


def parse(words: str, bot_name: str = "bot") -> Typed | None:
    """`!name 12 more words`, after any mentions. None unless the name has a handler."""
    if "!" not in words:
        return None
    found = _TYPED.fullmatch(without_leading_mentions(words, bot_name).strip())
    if not (found and found[1].lower() in HANDLERS):
        return None
    name, rest = found[1].lower(), found[2] or ""
    if numbered := _SUBJECT.fullmatch(rest):
        return Typed(name, int(numbered[1]), numbered[2] or "", rest)
    return Typed(name, None, rest, rest)


def plain_emoji(emoji: str) -> str:
    """Without a skin tone, or the mark that asks for colour."""
    return _VARIANTS.sub("", emoji)


def run(db: Connection, command: StaffCommand) -> str | None:
    """Call it in a transaction. Returns what to tell the person. A refusal changes nothing."""
    if (handler := handler_for(command.name)) is None:
        return tr(UNKNOWN)
    is_off = not command.bot.is_active
    if is_off and command.name in _NEED_A_POST:
        return tr(SWITCHED_OFF)
    try:
        with db.begin_nested():
            # Where a handler says nothing, a post speaks for it, and a bot that is off posts none.
            return handler(db, command) or (tr(DONE) if is_off else None)
    except BotworkerError as refusal:
        return str(refusal)
