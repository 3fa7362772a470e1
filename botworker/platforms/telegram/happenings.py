"""Telegram's joins, closed topics, reactions and buttons, and who is an admin of a group."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import Any

from botworker.core.event import Kind
from botworker.platforms.hearing.happenings import Happenings
from botworker.platforms.moves import Moves
from botworker.platforms.places.members import Members
from botworker.platforms.platform import Connection, PlatformError
from botworker.platforms.telegram import messages
from botworker.platforms.telegram.messages import Message

_ADMINS = ("creator", "administrator")


class TelegramHappenings:
    def __init__(
        self, owner: Connection, call: Callable[..., Awaitable[Any]], moves: Moves, members: Members
    ) -> None:
        self._owner, self._call, self._moves, self._members = owner, call, moves, members
        self.report = Happenings(owner, has_buttons=True)

    async def take(self, update: dict[str, Any]) -> bool:
        """False if the update is a message that someone wrote."""
        message = update.get("message", {})
        if press := update.get("callback_query"):
            await self._pressed(press)
        elif reaction := update.get("message_reaction"):
            await self._reacted(reaction)
        elif change := update.get("chat_member"):
            was_in, is_in = (is_member(change[f"{when}_chat_member"]) for when in ("old", "new"))
            self._moved(change, change["new_chat_member"]["user"], is_join=is_in and not was_in)
        elif "new_chat_members" in message:
            for user in message["new_chat_members"]:
                self._moved(message, user, is_join=True)
        elif "left_chat_member" in message:
            self._moved(message, message["left_chat_member"], is_join=False)
        elif "forum_topic_closed" in message:
            self.report.solved(self._event_of(message))
        else:
            return False
        return True

    async def rank_of(self, message: Message) -> dict[str, Any]:
        chat = message["chat"]
        if chat["type"] == "private" or not self._owner.account.config.trust_room_moderators:
            return {}
        if stand_in := message.get("sender_chat"):  # Only an admin can write as the group.
            return {"is_room_moderator": stand_in["id"] == chat["id"]}
        with suppress(PlatformError):
            admins = await self._call("getChatAdministrators", chat_id=str(chat["id"]))
            return {
                "is_room_moderator": any(a["user"]["id"] == message["from"]["id"] for a in admins)
            }
        return {}

    async def missing_rights(self, own_id: int) -> AsyncIterator[str]:
        wanting = (one for one in self._owner.account.interests if Kind.REACTION in one.kinds)
        for chat in sorted({(one.place.channel or "").partition("/")[0] for one in wanting}):
            with suppress(PlatformError):
                found = await self._call("getChatMember", chat_id=chat, user_id=own_id)
                if found["status"] not in _ADMINS:
                    yield f"it must be an admin of telegram:{chat} to see reactions"

    def _moved(self, update: Message, user: Message, *, is_join: bool) -> None:
        chat = self._moves.first(str(update["chat"]["id"]))

        def covers(id: str) -> bool:
            return id.partition("/")[0] == chat

        if is_join and not user["is_bot"]:
            event = self._event_of({"chat": update["chat"], "from": user, "message_id": 0})
            del event["message_id"], event["link"]
            self.report.joined(event, messages.sent_at(update), covers=covers)
        elif "old_chat_member" not in update or is_member(update["old_chat_member"]):
            self.report.seen(chat, [str(user["id"])], covers)

    async def _reacted(self, update: Message) -> None:
        actor = {"sender_chat": update["actor_chat"]} if "actor_chat" in update else {}
        message = update | {"from": update.get("user")} | actor
        event = self._event_about(message)
        old, new = ({one.get("emoji") for one in update[f"{w}_reaction"]} for w in ("old", "new"))
        start = f"{event['id']} {event['user_id']}"
        for emoji in old - new - {None}:
            self.report.unreacted(f"{start} {emoji}")
        for emoji in new - old - {None}:
            reaction = event | {"id": f"{start} {emoji} {update['date']}", "emoji": emoji}
            if self.report.minds(reaction):
                reaction |= await self.rank_of(message)
                await self._members.look_up(reaction)
                self.report.reacted(f"{start} {emoji}", reaction, at=messages.sent_at(update))

    async def _pressed(self, press: Message) -> None:
        if "message" in press and "data" in press:
            message = press["message"] | {"from": press["from"], "sender_chat": None}
            event = self._event_about(message) | await self.rank_of(message)
            await self._members.look_up(event)
            event |= {"id": f"press:{press['id']}", "button": press["data"]}
            self.report.pressed(event, press["id"])

    def _event_about(self, message: Message) -> dict[str, Any]:
        event = self._event_of(message)
        about = {"reply_to": event["id"], "reply_to_link": event["link"]}
        return event | about | {"reply_to_as_sent": str(message["message_id"])}

    def _event_of(self, message: Message) -> dict[str, Any]:
        return messages.payload_of(message, self._moves.first(str(message["chat"]["id"])))


def is_member(found: Message) -> bool:
    return found["status"] not in ("left", "kicked") and bool(found.get("is_member", True))
