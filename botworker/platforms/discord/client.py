"""What arrives from Discord, and which of it concerns the bot."""

import asyncio
import re
import time
from contextlib import suppress
from typing import Any

import aiohttp
import discord
import structlog

from botworker import database
from botworker.core.text import storable
from botworker.platforms.config import address_of
from botworker.platforms.discord.catch_up import missed_messages, position_now
from botworker.platforms.discord.command import options_of
from botworker.platforms.discord.config import discord_settings
from botworker.platforms.discord.pacing import Pacer
from botworker.platforms.inbound import Quote
from botworker.platforms.platform import Connection

log = structlog.get_logger()

POSITION_SECONDS = 20
NETWORK_ERRORS = (aiohttp.ClientError, OSError, TimeoutError)

_CALLOUT = re.compile(r"(?<!\w)@(everyone|here)\b")
_MENTION = re.compile(r"<(@[!&]?|#)([0-9]{1,20})>")
_EMOJI = re.compile(r"<a?(:\w+:)[0-9]{1,20}>")
_WRITTEN = (discord.MessageType.default, discord.MessageType.reply)


class BotClient(discord.Client):
    def __init__(self, connection: Connection) -> None:
        intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True)
        intents.message_content = discord_settings().enable_message_content_intent
        self.pacer = Pacer()
        super().__init__(
            intents=intents,
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            guild_ready_timeout=0.5,
            http_trace=self.pacer.trace,
        )
        self._owner, self._inbound = connection, connection.inbound
        self._position: dict[str, float] | None = None
        self._caught_up, self._is_connected = asyncio.Event(), False
        self._sessions = 0

    async def setup_hook(self) -> None:
        self._position = await self._inbound.position(self._owner.account, str(self.application_id))
        self._sessions = int(self._position is not None)
        if self._position is None:
            await self._save_position()

    async def on_connect(self) -> None:
        """A new session. Unlike a resumed one, it is sent nothing that we have missed."""
        self._sessions += 1
        (self._caught_up.set if self._sessions == 1 else self._caught_up.clear)()

    async def on_ready(self) -> None:
        account = self._owner.account
        self._is_connected = True
        try:
            if self._position and not self._caught_up.is_set():
                in_dms = account.config.respond_in_dm
                async for one in missed_messages(
                    self, account.bot_id, self._position, in_dms=in_dms
                ):
                    self._receive(one)
        except (discord.HTTPException, *NETWORK_ERRORS, *database.ERRORS) as error:
            log.warning("catch_up_failed", bot=account.username, cause=type(error).__name__)
        finally:
            self._caught_up.set()

    async def on_resumed(self) -> None:
        self._is_connected = True

    async def on_disconnect(self) -> None:
        self._is_connected = False

    async def keep_position(self) -> None:
        is_old = self._position and self._position["seen"] < time.time() - POSITION_SECONDS
        if is_old and self._is_connected and self._caught_up.is_set():
            await self._save_position()

    async def _save_position(self) -> None:
        self._position = position_now(self._position)
        await self._inbound.checkpoint(
            self._owner.account, str(self.application_id), self._position
        )

    async def on_message(self, message: discord.Message) -> None:
        await self._caught_up.wait()  # So that it stays behind those that were missed.
        self._receive(message)

    def _receive(self, message: discord.Message) -> None:
        if message.author.bot or message.webhook_id or message.type not in _WRITTEN:
            return
        guild_id = message.guild.id if message.guild else None
        event = _event(message.id, message.author, message.channel, guild_id)
        self._inbound.overhear(self._owner.account, event, message.clean_content)
        if message.guild is None or self._is_addressed(message):
            ours = "|".join(map(str, self._own_ids(message)))
            words = re.sub(rf"<@[!&]?({ours})>", "", message.content).strip()
            quote, its_files = _quoted_in(message)
            if files := [_file(attachment) for attachment in message.attachments or its_files]:
                event = event | {"files": files}
            words = _with_names(words, message)
            self._inbound.add_message(self._owner.account, event, words, quote=quote)

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        self._changed(event.channel_id, {event.message_id}, event.message.clean_content)

    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        self._changed(event.channel_id, {event.message_id}, "")

    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        self._changed(event.channel_id, event.message_ids, "")

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.type is not discord.InteractionType.application_command:
            return
        account = self._owner.account
        options = options_of(dict(interaction.data or {}), account.config.command_path)
        if options is None:
            return
        channel = interaction.channel or discord.Object(interaction.channel_id or 0)
        event = _event(interaction.id, interaction.user, channel, interaction.guild_id)
        # Where the bot must not speak, nobody can make it decline in public.
        is_ignored = account.config.reason_to_ignore(event, address_of(account.platform, event))
        private = options.get("private") is not False or bool(is_ignored)
        action, mode = options.get("action") or "send", options.get("mode") or ""
        event["command"] = {"action": action, "mode": mode, "private": private}
        deferral = asyncio.create_task(_defer(interaction, private))
        words = (options.get("message") or "").strip()
        await self._caught_up.wait()  # Or it would overtake the messages that wait for this.
        self._inbound.add_message(account, event, words, interaction.token, after=deferral)
        await deferral

    def _changed(self, channel_id: int, ids: set[int], words: str) -> None:
        self._inbound.change(self._owner.account, str(channel_id), map(str, ids), words)

    def _is_addressed(self, message: discord.Message) -> bool:
        if message.mention_everyone or _CALLOUT.search(message.content):
            return False
        named = [one.id for one in (*message.mentions, *message.role_mentions)]
        replied_to = message.reference and message.reference.resolved
        if isinstance(replied_to, discord.Message):
            named.append(replied_to.author.id)
        return not self._own_ids(message).isdisjoint(named)

    def _own_ids(self, message: discord.Message) -> set[int]:
        """The bot's user, and its managed role, which autocomplete often picks in its place."""
        role = message.guild.self_role if message.guild else None
        return {one.id for one in (self.user, role) if one}


def _event(
    event_id: int, author: discord.abc.User, channel: Any, guild_id: int | None
) -> dict[str, Any]:
    parent_id = channel.parent_id if isinstance(channel, discord.Thread) else None
    return {
        "id": str(event_id),
        "user_id": str(author.id),
        "username": author.display_name,
        "channel_id": str(channel.id),
        "channel_name": storable(getattr(channel, "name", None) or ""),
        "parent_id": str(parent_id) if parent_id else None,
        "guild_id": str(guild_id) if guild_id else None,
        "is_dm": guild_id is None,
    }


def _quoted_in(message: discord.Message) -> tuple[Quote | None, list[discord.Attachment]]:
    for forwarded in message.message_snapshots:
        return Quote(
            "", "forwarded", _with_names(forwarded.content, message)
        ), forwarded.attachments
    earlier = message.reference and message.reference.resolved
    if not isinstance(earlier, discord.Message):
        return None, []
    words = _with_names(earlier.content, earlier)
    return Quote(str(earlier.author.id), earlier.author.display_name, words), earlier.attachments


def _with_names(words: str, message: discord.Message) -> str:
    """Discord writes a mention of a person, a role or a channel as its id."""
    guild, people = message.guild, {one.id: one.display_name for one in message.mentions}

    def name(found: re.Match[str]) -> str:
        kind, id = found[1], int(found[2])
        if kind in ("@", "@!"):
            return f"@{people.get(id, 'someone')}"
        named = guild and (guild.get_channel_or_thread(id) if kind == "#" else guild.get_role(id))
        return kind[0] + (named.name if named else "unknown")

    return _MENTION.sub(name, _EMOJI.sub(r"\1", words))


def _file(attachment: discord.Attachment) -> dict[str, Any]:
    name = storable(attachment.filename)
    return {"name": name, "size": attachment.size, "reference": attachment.url}


async def _defer(interaction: discord.Interaction, private: bool) -> None:
    # It fails if another gateway was first, or if we are late. The answer finds its way.
    with suppress(discord.HTTPException, *NETWORK_ERRORS):
        await interaction.response.defer(ephemeral=private, thinking=True)
