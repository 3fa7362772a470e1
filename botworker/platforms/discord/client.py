"""What arrives from Discord, and which of it concerns the bot."""

import asyncio
import re
import time
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

import aiohttp
import discord
import structlog

from botworker import database
from botworker.platforms.config import event_of
from botworker.platforms.discord import messages
from botworker.platforms.discord.catch_up import missed_messages, position_now
from botworker.platforms.discord.command import options_of
from botworker.platforms.discord.config import discord_settings
from botworker.platforms.discord.happenings import DiscordHappenings
from botworker.platforms.discord.messages import file_of, payload_of, quoted_in, with_names
from botworker.platforms.discord.openings import Openings
from botworker.platforms.discord.pacing import Pacer
from botworker.platforms.inbound import NOTE_PARENTS_SECONDS, looks_like_command
from botworker.platforms.places.members import Members
from botworker.platforms.platform import Connection

log = structlog.get_logger()

POSITION_SECONDS = 20
NETWORK_ERRORS = (aiohttp.ClientError, OSError, TimeoutError)

_CALLOUT = re.compile(r"(?<!\w)@(everyone|here)\b")
_WRITTEN = (discord.MessageType.default, discord.MessageType.reply)


class BotClient(discord.Client):
    def __init__(self, connection: Connection) -> None:
        intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True)
        intents.message_content = discord_settings().enable_message_content_intent
        intents.members = discord_settings().enable_members_intent
        intents.reactions = True
        self.pacer = Pacer()
        super().__init__(
            intents=intents,
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            chunk_guilds_at_startup=False,
            guild_ready_timeout=0.5,
            http_trace=self.pacer.trace,
        )
        self._owner, self._inbound = connection, connection.inbound
        self._position: dict[str, float] | None = None
        self._caught_up, self._is_connected = asyncio.Event(), False
        self._sessions, self._noted_at = 0, time.monotonic()
        self._members, self._openings = Members(connection), Openings()
        self.happenings = DiscordHappenings(connection, self, self._members)
        self._author_locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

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
                    await self._receive(one)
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
        await self._receive(message)

    async def _receive(self, message: discord.Message) -> None:
        if message.author.bot or message.webhook_id or message.type not in _WRITTEN:
            return
        account, guild, sent_at = self._owner.account, message.guild, message.created_at
        event, is_addressed = messages.event_of(message), not guild or self._is_addressed(message)
        details = messages.details_of(message) | {"addresses_bot": is_addressed}
        if account.needs_roles(event | details):
            details |= await self.happenings.rank_of(message.author, guild)
        self._inbound.overhear(account, event | details, message.clean_content, sent_at)
        if not (is_addressed or looks_like_command(message.content)):
            return
        ours = "|".join(map(str, self._own_ids(message)))
        words = with_names(re.sub(rf"<@[!&]?({ours})>", "", message.content).strip(), message)
        async with self._in_order_for(message.author):
            await self._members.look_up(event)
            event |= await self.happenings.rank_of(message.author, guild)
            quote, its_files = quoted_in(message)
            if quote is None and not looks_like_command(words):
                quote, its_files = await self._openings.quote_for(message)
            if files := [file_of(attachment) for attachment in message.attachments or its_files]:
                event = event | {"files": files}
            self._inbound.add_message(
                account, event, words, quote=quote, sent_at=sent_at, is_addressed=is_addressed
            )

    def _in_order_for(self, author: discord.abc.User) -> asyncio.Lock:
        """While we ask Discord about one message, its author's next must not overtake it."""
        return self._author_locks.setdefault(author.id, asyncio.Lock())

    async def on_guild_available(self, guild: discord.Guild) -> None:
        self._note_parents(*guild.channels, *guild.threads)

    def keep_parents(self) -> None:
        if time.monotonic() > self._noted_at + NOTE_PARENTS_SECONDS:
            self._noted_at = time.monotonic()
            for guild in self.guilds:
                self._note_parents(*guild.channels, *guild.threads)

    async def on_guild_channel_create(self, channel: discord.abc.GuildChannel) -> None:
        self._note_parents(channel)

    on_guild_join = on_guild_available
    on_thread_create = on_thread_join = on_guild_channel_create

    def _note_parents(self, *channels: Any) -> None:
        parents = {str(one.id): str(getattr(one, "parent_id", one.guild.id)) for one in channels}
        self._inbound.note_parents(self._owner.account, parents)

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        self._changed(event.channel_id, {event.message_id}, event.message.clean_content)
        self.happenings.edited(event.message)

    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        self._changed(event.channel_id, {event.message_id}, "")
        self.happenings.deleted(event.guild_id, event.channel_id, {event.message_id})

    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        self._changed(event.channel_id, event.message_ids, "")
        self.happenings.deleted(event.guild_id, event.channel_id, event.message_ids)

    async def on_raw_thread_update(self, event: discord.RawThreadUpdateEvent) -> None:
        self.happenings.thread_changed(event)

    async def on_raw_thread_delete(self, event: discord.RawThreadDeleteEvent) -> None:
        self.happenings.thread_deleted(event)

    async def on_member_join(self, member: discord.Member) -> None:
        self.happenings.joined(member)

    async def on_member_update(self, before: discord.Member, after: discord.Member) -> None:
        if before.pending:
            self.happenings.joined(after, was_pending=True)

    async def on_raw_reaction_add(self, event: discord.RawReactionActionEvent) -> None:
        await self.happenings.reacted(event)

    async def on_raw_reaction_remove(self, event: discord.RawReactionActionEvent) -> None:
        await self.happenings.unreacted(event)

    async def on_interaction(self, interaction: discord.Interaction) -> None:
        if interaction.type is discord.InteractionType.component:
            await self.happenings.pressed(interaction)
        if interaction.type is not discord.InteractionType.application_command:
            return
        account = self._owner.account
        options = options_of(dict(interaction.data or {}), account.config.command_path)
        if options is None:
            return
        channel = interaction.channel or discord.Object(interaction.channel_id or 0)
        event = payload_of(
            interaction.id, interaction.user, channel, interaction.guild, interaction.guild_id
        )
        # Where the bot must not speak, nobody can make it decline in public.
        is_ignored = account.config.reason_to_ignore(event_of(account.platform, event))
        private = options.get("private") is not False or bool(is_ignored)
        action, mode = options.get("action") or "send", options.get("mode") or ""
        event["command"] = {"action": action, "mode": mode, "private": private}
        deferral = asyncio.create_task(_defer(interaction, private))
        words = (options.get("message") or "").strip()
        await self._caught_up.wait()  # Or it would overtake the messages that wait for this.
        async with self._in_order_for(interaction.user):
            await self._members.look_up(event)
            event |= await self.happenings.rank_of(interaction.user, interaction.guild)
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


async def _defer(interaction: discord.Interaction, private: bool) -> None:
    # It fails if another gateway was first, or if we are late. The answer finds its way.
    with suppress(discord.HTTPException, *NETWORK_ERRORS):
        await interaction.response.defer(ephemeral=private, thinking=True)
