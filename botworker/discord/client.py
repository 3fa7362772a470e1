"""One bot's connection to Discord: which messages concern it, and paced requests."""

import asyncio
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import aiohttp
import discord
from discord.http import Route

from botworker.discord.applications import Wanted
from botworker.discord.command import options_of
from botworker.discord.inbound import Inbound
from botworker.discord.pacing import Pacer
from botworker.text import storable
from config.settings import discord_settings

NETWORK_ERRORS = (aiohttp.ClientError, OSError, TimeoutError)
WRONG_PLACE = "I only answer in servers that have added me, and in a DM with me."

_CALLOUT = re.compile(r"(?<!\w)@(everyone|here)\b")
_WRITTEN = (discord.MessageType.default, discord.MessageType.reply)


class BotClient(discord.Client):
    def __init__(self, wanted: Wanted, inbound: Inbound) -> None:
        intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True)
        intents.message_content = discord_settings().enable_message_content_intent
        self.pacer = Pacer()
        super().__init__(intents=intents, max_messages=None, http_trace=self.pacer.trace)
        self.wanted, self._inbound = wanted, inbound

    async def call(self, route: Route, **options: Any) -> Any:
        return await self.http.request(route, **options)

    async def on_message(self, message: discord.Message) -> None:
        if message.author.bot or message.webhook_id or message.type not in _WRITTEN:
            return
        guild_id = message.guild.id if message.guild else None
        payload = self._payload(message.id, message.author, message.channel, guild_id)
        is_blocked = payload["user_id"] in self.wanted.config.blocked_user_ids
        if self._has_digest(message.channel.id) and message.content.strip() and not is_blocked:
            self._inbound.add_chatter(payload, message.clean_content)
        if message.guild is None or self._is_addressed(message):
            ours = "|".join(map(str, self._own_ids(message)))
            self._inbound.add_message(
                payload, re.sub(rf"<@[!&]?({ours})>", "", message.content).strip()
            )

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        self._change_chatter(event.channel_id, [event.message_id], event.message.clean_content)

    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        self._change_chatter(event.channel_id, [event.message_id], "")

    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        self._change_chatter(event.channel_id, event.message_ids, "")

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.type is not discord.InteractionType.application_command:
            return
        options = options_of(dict(interaction.data or {}), self.wanted.config.command_path)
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
        payload = self._payload(interaction.id, interaction.user, channel, interaction.guild_id)
        # Where the bot must not speak, nobody can make it decline in public.
        private = options.get("private") is not False or bool(self.wanted.config.objection(payload))
        action, mode = options.get("action") or "send", options.get("mode") or ""
        payload["command"] = {"action": action, "mode": mode, "private": private}
        deferral = asyncio.create_task(_defer(interaction, private))
        words = (options.get("message") or "").strip()
        self._inbound.add_message(payload, words, interaction.token, after=deferral)
        await deferral

    def _has_digest(self, channel_id: int) -> bool:
        return str(channel_id) in self.wanted.digest_channels

    def _change_chatter(self, channel_id: int, message_ids: Iterable[int], words: str) -> None:
        """A digest must not repeat what its author or a moderator has taken back."""
        if self._has_digest(channel_id):
            self._inbound.change_chatter(self.wanted.bot_id, message_ids, words.strip())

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

    def _payload(
        self, event_id: int, author: discord.abc.User, channel: Any, guild_id: int | None
    ) -> dict[str, Any]:
        parent_id = channel.parent_id if isinstance(channel, discord.Thread) else None
        return {
            "bot_id": self.wanted.bot_id,
            "id": str(event_id),
            "user_id": str(author.id),
            "username": storable(author.display_name),
            "channel_id": str(channel.id),
            "parent_id": str(parent_id) if parent_id else None,
            "guild_id": str(guild_id) if guild_id else None,
        }


async def _defer(interaction: discord.Interaction, private: bool) -> None:
    # It fails if another gateway was first, or if we are late. The answer finds its way.
    with suppress(discord.HTTPException, *NETWORK_ERRORS):
        await interaction.response.defer(ephemeral=private, thinking=True)
