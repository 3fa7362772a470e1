"""What arrives from Slack, and which of it concerns the bot."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import structlog
from rich.emoji import Emoji

from botworker.core.event import Kind
from botworker.platforms.hearing.happenings import Happenings
from botworker.platforms.inbound import looks_like_command
from botworker.platforms.places.members import Members
from botworker.platforms.platform import Connection
from botworker.platforms.slack import messages
from botworker.platforms.slack.blocks import BUTTON_PREFIX
from botworker.platforms.slack.messages import key_of, plain_words, thread_of, time_of
from botworker.platforms.slack.workspace import Message, Workspace

log = structlog.get_logger()


@contextmanager
def unless_malformed() -> Iterator[None]:
    """Trying such an event again would fail again, and hold up its channel."""
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        log.error("event_dropped", cause=f"Slack's event has an unknown form ({error!r})")


class Events:
    def __init__(self, connection: Connection, workspace: Workspace) -> None:
        self._connection, self._workspace = connection, workspace
        self._inbound, self._members = connection.inbound, Members(connection)
        self._report = Happenings(connection, has_buttons=True)

    async def event(self, channel: str, event: Message) -> None:
        match event["type"]:
            case "message":
                await self.message(channel, event)
            case "reaction_added" | "reaction_removed" if event["item"]["type"] == "message":
                await self._reacted(channel, event)
            case "member_joined_channel":
                await self._joined(channel, event["user"], event["event_ts"])
            case "member_left_channel":
                self._report.seen(channel, [event["user"]])
            case "team_join":
                await self._joined(self._workspace.id, event["user"]["id"], event["event_ts"])

    async def message(
        self, channel: str, message: Message, thread: list[Message] | None = None
    ) -> None:
        """`thread` is the one that it is in, if that has been read already."""
        if message.get("subtype") == "message_changed":
            await self._changed(channel, message["message"], message.get("previous_message", {}))
        elif message.get("subtype") == "message_deleted":
            await self._deleted(channel, message["deleted_ts"])
        elif message.get("subtype") == "channel_join":
            await self._joined(channel, message["user"], message["ts"])
        elif messages.is_by_a_person(message):
            await self._written(channel, message, thread)

    async def pressed(self, channel: str, press: Message) -> None:
        action, user = press["actions"][0], press["user"]["id"]
        if "message" not in press or not action["action_id"].startswith(BUTTON_PREFIX):
            return
        event = await self._about(channel, press["message"], user)
        event["id"] = f"press:{user}:{action['action_ts']}"
        event["button"] = action["action_id"].removeprefix(BUTTON_PREFIX)
        await self._members.look_up(event)
        self._report.pressed(event, "")

    async def slash_command(self, channel: str, used: Message) -> None:
        """Slack does not let anyone send a message that starts with `/chat`, except as this."""
        workspace = self._workspace
        event = await workspace.where(channel) | await workspace.who(
            used["user_id"], with_rank=True
        )
        event["id"] = f"command:{used['trigger_id']}"
        event["command"] = {"action": "send", "mode": "", "private": True}
        words = f"/chat {await plain_words(workspace, used.get('text') or 'help')}"
        await self._members.look_up(event)
        self._inbound.add_message(self._connection.account, event, words)

    async def _written(self, channel: str, message: Message, thread: list[Message] | None) -> None:
        workspace, account = self._workspace, self._connection.account
        me, user, sent_at = workspace.bot_user, message["user"], time_of(message["ts"])
        event = await workspace.where(channel) | messages.fields_of(workspace, channel, message)
        text, named = message.get("text", ""), messages.mentions_in(message)
        own_text = messages.without_mention(text, me)
        is_addressed, is_command = event["is_dm"] or me in named, looks_like_command(own_text)
        # Others in a thread talk to each other, so they must mention the bot.
        may_go_on = not named and message.get("parent_user_id") in (me, user)
        earlier: list[Message] = []
        if (root := thread_of(message)) and (is_addressed or is_command or may_go_on):
            thread = thread or await workspace.thread(channel, root, latest=message["ts"])
            earlier = [one for one in thread if float(one["ts"]) < float(message["ts"])]
        is_addressed |= bool(may_go_on and earlier and earlier[-1].get("user") == me)
        if self._is_overheard(event, Kind.MESSAGE):
            who = await workspace.who(user, with_rank=account.needs_roles(event))
            heard = event | who | messages.details_of(channel, message)
            heard["addresses_bot"] = is_addressed
            self._inbound.overhear(account, heard, await plain_words(workspace, text), sent_at)
        if not (is_addressed or is_command):
            return
        about = messages.forwarded_in(message)
        if earlier and not about:
            about = messages.replied_to(earlier, me, is_command=is_command)
            event |= messages.reply_fields(workspace, channel, about)
        if files := messages.files_in(message) or messages.files_in(about or {}):
            event["files"] = files
        event |= await workspace.who(user, with_rank=True)
        words = await plain_words(workspace, own_text)
        quote = await messages.quote_of(workspace, about) if about else None
        await self._members.look_up(event)
        self._inbound.add_message(
            account, event, words, quote=quote, sent_at=sent_at, is_addressed=is_addressed
        )

    async def _changed(self, channel: str, message: Message, before: Message) -> None:
        if message.get("subtype") == "tombstone":  # It is deleted, but its thread stays.
            return await self._deleted(channel, message["ts"])
        # A link's preview and a thread's new reply arrive as changes too.
        if not messages.is_by_a_person(message) or message.get("text") == before.get("text"):
            return None
        workspace = self._workspace
        event = await workspace.where(channel) | messages.fields_of(workspace, channel, message)
        if self._is_overheard(event, Kind.EDIT):
            event |= await workspace.who(message["user"]) | messages.details_of(channel, message)
            words = await plain_words(workspace, message.get("text", ""))
            self._report.edited(event, words, time_of(message["ts"]))
            self._inbound.change(self._connection.account, channel, [event["id"]], words)
        return None

    async def _deleted(self, channel: str, ts: str) -> None:
        self._report.deleted(await self._workspace.where(channel), [key_of(channel, ts)])
        self._inbound.change(self._connection.account, channel, [key_of(channel, ts)], "")

    async def _joined(self, place: str, user: str, ts: str) -> None:
        workspace = self._workspace
        event = await workspace.where(place)
        if self._connection.account.wants(event, Kind.JOIN) and not await workspace.is_bot(user):
            self._report.joined(event | await workspace.who(user), time_of(ts))

    async def _reacted(self, channel: str, reaction: Message) -> None:
        workspace, user, ts = self._workspace, reaction["user"], reaction["item"]["ts"]
        key = f"{key_of(channel, ts)} {user} {reaction['reaction']}"
        if reaction["type"] == "reaction_removed":
            return self._report.unreacted(key)
        emoji = {"emoji": Emoji.replace(f":{reaction['reaction'].partition('::')[0]}:")}
        if not self._report.minds(await workspace.where(channel) | emoji):
            return None
        if await workspace.is_bot(user):
            return None
        message, about = {"ts": ts}, None
        # Only the message itself says which thread it is in, and so where an answer belongs.
        if self._report.needs_text_for(emoji) or reaction.get("item_user") == workspace.bot_user:
            found = await workspace.thread(channel, ts, oldest=ts, latest=ts, inclusive=True)
            message = next((one for one in found if one["ts"] == ts), message)
        if self._report.needs_text_for(emoji) and "text" in message:
            about = await messages.quote_of(workspace, message)
        event = await self._about(channel, message, user) | emoji
        event["id"] = f"{key} {reaction['event_ts']}"
        await self._members.look_up(event)
        return self._report.reacted(key, event, about, time_of(reaction["event_ts"]))

    async def _about(self, channel: str, message: Message, user: str) -> dict[str, Any]:
        """The event of a reaction to a message, or of a press on its button."""
        workspace = self._workspace
        event = await workspace.where(channel) | messages.fields_of(workspace, channel, message)
        event |= messages.reply_fields(workspace, channel, message)
        return event | await workspace.who(user, with_rank=True)

    def _is_overheard(self, event: Message, kind: Kind) -> bool:
        """Asked first, since the names in a message that nobody wants would cost requests."""
        account = self._connection.account
        is_kept = account.keeps_for(event) or account.keeps_talk_in(event["channel_id"])
        return not event["is_dm"] and bool(is_kept or account.wants(event, kind))
