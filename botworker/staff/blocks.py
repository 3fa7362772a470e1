"""Blocking a member from a bot, for moderators, who may not see the rest of its config."""

import json
import re
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, text

from botworker.accounts.names import user_named
from botworker.accounts.roles import role_of
from botworker.bots.store import get_bot
from botworker.bots.versions import sign_as
from botworker.core.errors import BotworkerError, Invalid
from botworker.core.event import LOCAL, Person
from botworker.core.language import N_, tr
from botworker.core.registry import chat_activities, chats_by_type
from botworker.staff.commands import StaffCommand

KEY = "blocked_user_ids"

ONLY_STAFF = N_("Only a moderator can do that.")
WHOM = N_("Name the member, as in `!{command} NAME`, or reply to one of their messages with it.")
BLOCKED = N_("I now ignore {member}. To undo that, type `!unblock {member}`.")
UNBLOCKED = N_("I answer {member} again.")
NOT_BLOCKED = N_("{member} was not blocked.")

_ALL = text(f"""
    SELECT u.username, a.activity_type, a.config_json -> '{KEY}' AS ids
    FROM ai_bot_activities a JOIN ai_bots b ON b.id = a.bot_id JOIN users u ON u.id = b.user_id
    WHERE jsonb_typeof(a.config_json -> '{KEY}') = 'array' ORDER BY lower(u.username), 2
""")
_THIS = "bot_id = :bot_id AND activity_type = :activity"
_LOCK = text(f"SELECT config_json FROM ai_bot_activities WHERE {_THIS} FOR NO KEY UPDATE")
_SAVE = text(f"UPDATE ai_bot_activities SET config_json = CAST(:config AS jsonb) WHERE {_THIS}")
_NAMES = text("SELECT 'local:' || id, username FROM users WHERE CAST(id AS text) = ANY(:ids)")


@dataclass(frozen=True)
class Block:
    bot: str
    person: str
    name: str | None
    """Known for accounts of the web chat."""


def list_blocks(db: Connection) -> list[Block]:
    found = [
        (bot, Person(chat.platform_name, str(id)))
        for bot, activity, ids in db.execute(_ALL)
        if (chat := chats_by_type().get(activity))
        for id in ids
    ]
    local = [person.id for _, person in found if person.platform == LOCAL]
    names = {row[0]: row[1] for row in db.execute(_NAMES, {"ids": local})}
    return [Block(bot, str(person), names.get(str(person))) for bot, person in found]


def find_member(db: Connection, written: str, platform: str = LOCAL) -> Person:
    """`PLATFORM:ID`, or else a username of the web chat or an id on that platform."""
    prefix, _, rest = (written := written.strip()).partition(":")
    if prefix in chat_activities() and rest:
        return Person(prefix, rest)
    if platform != LOCAL:
        return Person(platform, re.sub(r"^<@!?(\w+)>$", r"\1", written))
    user = user_named(db, written.removeprefix("@"))
    if user is None or user.is_system:
        raise Invalid({"member": tr("There is no member named {name}.", name=repr(written[:60]))})
    return Person(LOCAL, str(user.id))


def set_blocked(db: Connection, bot: str, member: Person, is_blocked: bool, by: Person) -> bool:
    """Call it in a transaction. False if nothing changed. It works on a bot that has mistakes."""
    chat = chat_activities()[member.platform]
    this = {"bot_id": get_bot(db, bot)["id"], "activity": chat.type}
    if (row := db.execute(_LOCK, this).first()) is None:
        raise Invalid(
            {
                "member": tr(
                    "This bot does not talk to anyone through {platform}.", platform=chat.label
                )
            }
        )
    config = row.config_json if isinstance(row.config_json, dict) else {}
    before = config[KEY] if isinstance(config.get(KEY), list) else []
    ids = [id for id in before if str(id) != member.id]
    if is_blocked == (ids != before):
        return False
    if is_blocked:
        ids.append(_as_stored(chat.Config, config, member))
        if member == by or _is_staff(db, config, member):
            raise Invalid({"member": tr("A moderator or an admin cannot be blocked here.")})
    sign_as(db, by.name or str(by))
    # Tells the triggers that guard against a board's admin page that this save is ours.
    db.execute(text("SELECT set_config('botworker.is_saving', 'on', true)"))
    db.execute(_SAVE, this | {"config": json.dumps(config | {KEY: ids})})
    return True


def block_command(db: Connection, command: StaffCommand) -> str:
    """For `block` and `unblock`."""
    if not command.person.role.is_staff:
        raise BotworkerError(tr(ONLY_STAFF))
    platform, is_blocked = command.person.platform, command.name == "block"
    typed = str(command.subject or "") or next(iter(command.text.split()), "")
    try:
        if typed:
            member = find_member(db, typed, platform)
        elif command.about and command.turn_id is None:
            member = Person(platform, str(command.about.user_id))
        else:
            raise BotworkerError(tr(WHOM, command=command.name))
        changed = set_blocked(db, command.bot.username, member, is_blocked, command.person)
    except Invalid as error:
        raise BotworkerError(error.problems["member"]) from None
    sentence = BLOCKED if is_blocked else UNBLOCKED if changed else NOT_BLOCKED
    return tr(sentence, member=typed if member.platform == LOCAL else member)


def _as_stored(model: Any, config: dict[str, Any], member: Person) -> int | str:
    """A bad id in the config would make the bot fail for everyone."""
    wrong = Invalid(
        {
            "member": tr(
                "{id} is not a member's id on {platform}.",
                id=repr(member.id[:60]),
                platform=member.platform,
            )
        }
    )
    if member.platform == LOCAL and not re.fullmatch("[0-9]{1,9}", member.id):
        raise wrong
    try:
        model.parse(config | {KEY: [member.id]})
    except Invalid as error:
        if any(path.startswith(KEY) for path in error.problems):
            raise wrong from None
    return int(member.id) if member.platform == LOCAL else member.id


def _is_staff(db: Connection, config: dict[str, Any], member: Person) -> bool:
    if member.platform == LOCAL:
        return role_of(db, int(member.id)).is_staff
    lists = (config.get(key) for key in ("admin_user_ids", "moderator_user_ids"))
    return any(isinstance(ids, list) and member.id in map(str, ids) for ids in lists)
