"""Which messages, buttons and reactions are commands. The answer goes into the event as `order`."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, text

from botworker.activities import offers
from botworker.core.event import Place
from botworker.platforms.config import Account, event_of
from botworker.staff import commands, subjects
from botworker.staff.commands import How
from botworker.staff.place import staff_place_of

Order = dict[str, Any]

# Telegram numbers each chat's messages anew, and does not say in which topic a reaction was.
# A preview becomes the answer, and a member may react to it while it is still being written.
_POSTED_BY = text("""
    SELECT turn_id FROM (
        SELECT turn_id, platform, channel_id, message_id FROM botworker.sent_messages
        UNION ALL SELECT turn_id, platform, channel_id, message_id FROM botworker.previews
    ) s JOIN botworker.turns t ON t.id = s.turn_id
    WHERE message_id = :id AND platform = :platform AND bot_id = :bot_id
        AND split_part(channel_id, '/', 1) IN (split_part(:channel_id, '/', 1), '@' || :dm_with)
    ORDER BY turn_id DESC LIMIT 1
""")
_IS_ACTIVE = text("SELECT is_active FROM ai_bots WHERE id = :id")


def in_message(
    db: Connection, account: Account, event: Mapping[str, Any], words: str, *, is_addressed: bool
) -> Order | None:
    if typed := commands.parse(words):
        if is_addressed or _is_for_us(db, account, event, typed):
            return {"how": How.TYPED, "turn_id": _turn_behind(db, account, event)}
    elif is_addressed and commands.ON_REPLY and (turn_id := _turn_behind(db, account, event)):
        for choice in offers.choices_of(db, turn_id):
            if name := commands.ON_REPLY.get(choice.command):
                order = {"name": name, "subject": choice.subject, "turn_id": turn_id}
                return order | {"how": How.REPLY}
    return None


def in_press(db: Connection, account: Account, event: Mapping[str, Any]) -> Order:
    """Its turn checks that the post has offered this."""
    name, _, subject = event["button"].partition(":")
    is_number = subject.isascii() and subject.isdecimal()
    order = {"how": How.BUTTON, "name": name, "subject": int(subject) if is_number else None}
    return order | {"turn_id": _turn_behind(db, account, event)}


def in_reaction(
    db: Connection, account: Account, event: Mapping[str, Any], *, may_choose: bool
) -> Order | None:
    """`may_choose` is for a platform where reactions stand in for buttons."""
    emoji, turn_id = event["emoji"], _turn_behind(db, account, event)
    order = {"how": How.REACTION, "turn_id": turn_id}
    for choice in offers.choices_of(db, turn_id) if may_choose else ():
        if commands.plain_emoji(choice.emoji) == emoji:
            return order | {"name": choice.command, "subject": choice.subject}
    if turn_id and (name := commands.ON_REACTION_TO_BOT.get(emoji)):
        return order | {"name": name, "can_be_removed": True}
    return order | {"name": name} if (name := commands.ON_REACTION.get(emoji)) else None


def _is_for_us(
    db: Connection, account: Account, event: Mapping[str, Any], typed: commands.Typed
) -> bool:
    """Several bots may share a channel, and other people's bots have commands too."""
    place = event_of(account.platform, event).place
    if typed.subject and (bots := offers.offered_by(db, place, typed.name, typed.subject)):
        return account.bot_id in bots
    if event.get("reply_to"):
        return not event.get("replies_to_bot")
    here = (place, Place(account.platform, event.get("parent_id") or place.channel))
    if staff_place_of(db, account.bot_id) not in here:
        return False
    owner = subjects.owner_of(db, typed.name, typed.subject) or account.bot_id
    # Another bot's number is left to that bot, if it can hear the command too.
    return owner == account.bot_id or not (
        staff_place_of(db, owner) in here and db.scalar(_IS_ACTIVE, {"id": owner})
    )


def _turn_behind(db: Connection, account: Account, event: Mapping[str, Any]) -> int | None:
    """The turn that posted the message which the event refers to, if that is the bot's."""
    if not (id := event.get("reply_to_as_sent") or event.get("reply_to")):
        return None
    values = {"platform": account.platform, "bot_id": account.bot_id, "id": id}
    dm_with = event["user_id"] if event["is_dm"] else ""
    found: int | None = db.scalar(
        _POSTED_BY, values | {"channel_id": event["channel_id"], "dm_with": dm_with}
    )
    return found
