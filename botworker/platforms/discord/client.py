"""What arrives from Discord, and which of it concerns the bot."""

import asyncio
import re
from contextlib import suppress
from typing import Any

import aiohttp
import discord

from botworker.core.text import storable
from botworker.platforms.config import address_of
from botworker.platforms.discord.command import options_of
from botworker.platforms.discord.pacing import Pacer
from botworker.platforms.discord.platform import discord_settings
from botworker.platforms.platform import Connection

NETWORK_ERRORS = (aiohttp.ClientError, OSError, TimeoutError)
WRONG_PLACE = "I only answer in servers that have added me, and in a DM with me."

_CALLOUT = re.compile(r"(?<!\w)@(everyone|here)\b")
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
            http_trace=self.pacer.trace,
        )
        self._owner, self._inbound = connection, connection.inbound

    async def on_message(self, message: discord.Message) -> None:
        if message.author.bot or message.webhook_id or message.type not in _WRITTEN:
            return
        guild_id = message.guild.id if message.guild else None
        event = _event(message.id, message.author, message.channel, guild_id)
        self._inbound.overhear(self._owner.account, event, message.clean_content)
        if message.guild is None or self._is_addressed(message):
            ours = "|".join(map(str, self._own_ids(message)))
            words = re.sub(rf"<@[!&]?({ours})>", "", message.content).strip()
            if files := [_file(attachment) for attachment in message.attachments]:
                event = event | {"files": files}
            self._inbound.add_message(self._owner.account, event, words)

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
        # A command that an older release registered can still be used in such places.
        in_strange_server = interaction.guild_id and not interaction.is_guild_integration()
        if interaction.context.private_channel or (
            in_strange_server and interaction.is_user_integration()
        ):
            with suppress(discord.HTTPException, *NETWORK_ERRORS):
                await interaction.response.send_message(WRONG_PLACE, ephemeral=True)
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


def _file(attachment: discord.Attachment) -> dict[str, Any]:
    name = storable(attachment.filename)
    return {"name": name, "size": attachment.size, "reference": attachment.url}


async def _defer(interaction: discord.Interaction, private: bool) -> None:
    # It fails if another gateway was first, or if we are late. The answer finds its way.
    with suppress(discord.HTTPException, *NETWORK_ERRORS):
        await interaction.response.defer(ephemeral=private, thinking=True)
