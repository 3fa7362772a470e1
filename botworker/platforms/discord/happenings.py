"""Discord's edits, deletions, solved posts, joins, reactions and buttons, and members' roles."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import uuid4

import aiohttp
import discord

from botworker.platforms.discord import messages
from botworker.platforms.hearing.happenings import Happenings
from botworker.platforms.places.members import Members
from botworker.platforms.platform import Connection

BUTTON_PREFIX = "botworker:"
FETCH_SECONDS = 10
# Discord can repeat the join of someone who has long been there.
NEW_FOR = timedelta(days=1)

_SOLVED = re.compile(r"(?<!not )\b(solved|resolved|answered|fixed|done|closed)\b", re.IGNORECASE)
_FAILURES = (discord.HTTPException, aiohttp.ClientError, OSError)


class DiscordHappenings:
    def __init__(self, owner: Connection, client: discord.Client, members: Members) -> None:
        self._owner, self._client, self._members = owner, client, members
        self._report = Happenings(owner, has_buttons=True)
        self._reacting = asyncio.Lock()  # A removal must not overtake its reaction.

    async def rank_of(self, user: Any, guild: discord.Guild | None) -> dict[str, Any]:
        config = self._owner.account.config
        if not (guild and (config.moderator_role_ids or config.trust_room_moderators)):
            return {}
        if not isinstance(user, discord.Member):  # A message that we catch up on has no roles.
            try:
                user = await asyncio.wait_for(guild.fetch_member(user.id), FETCH_SECONDS)
            except _FAILURES:
                return {}
        may = user.guild_permissions
        return {
            "role_ids": [id for id in config.moderator_role_ids if user.get_role(int(id))],
            "is_room_moderator": may.manage_messages or may.kick_members or may.moderate_members,
        }

    def edited(self, message: discord.Message) -> None:
        # A link's preview arrives as an edit too, but with no time.
        if message.guild and message.edited_at and not message.author.bot:
            event = messages.event_of(message) | messages.details_of(message)
            self._report.edited(event, message.clean_content, message.created_at)

    def deleted(self, guild_id: int | None, channel_id: int, ids: set[int]) -> None:
        if guild_id:
            self._report.deleted(self._where(guild_id, channel_id), map(str, ids))

    def thread_deleted(self, event: discord.RawThreadDeleteEvent) -> None:
        where = self._where(event.guild_id, event.thread_id) | {"parent_id": str(event.parent_id)}
        self._report.deleted(where, [str(event.thread_id)])
        self._report.solved(where)

    def thread_changed(self, event: discord.RawThreadUpdateEvent) -> None:
        data: Any = event.data
        offered = getattr(self._client.get_channel(event.parent_id), "available_tags", ())
        applied = set(map(int, data.get("applied_tags", ())))
        state = data["thread_metadata"]
        is_tagged = any(tag.id in applied and _SOLVED.search(tag.name) for tag in offered)
        if is_tagged or state.get("archived") or state.get("locked"):
            where = self._where(event.guild_id, event.thread_id)
            self._report.solved(where | {"parent_id": str(event.parent_id)})

    def joined(self, member: discord.Member, *, was_pending: bool = False) -> None:
        """Someone who has yet to accept the server's rules can neither read nor write."""
        guild, at = member.guild, member.joined_at
        is_new = was_pending or (at is not None and at > discord.utils.utcnow() - NEW_FOR)
        if is_new and not (member.bot or member.pending or member.flags.did_rejoin):
            event = messages.payload_of(member.id, member, guild, guild, guild.id)
            self._report.joined(
                event | {"channel_name": ""},
                at,
                covers=lambda id: id.isdecimal() and bool(guild.get_channel_or_thread(int(id))),
            )

    async def reacted(self, raw: discord.RawReactionActionEvent) -> None:
        client, member = self._client, raw.member
        if (member and member.bot) or raw.user_id == getattr(client.user, "id", None):
            return
        event = self._where(raw.guild_id, raw.channel_id) | _about(raw)
        event |= {"id": uuid4().hex, "user_id": str(raw.user_id), "emoji": raw.emoji.name or ""}
        event |= {"username": member.display_name if member else "someone"}
        if not self._report.minds(event):
            return
        async with self._reacting:
            about = None
            if self._report.needs_text_for(event):
                channel = client.get_partial_messageable(raw.channel_id)
                with suppress(*_FAILURES):
                    fetching = channel.fetch_message(raw.message_id)
                    about = messages.quote_of(await asyncio.wait_for(fetching, FETCH_SECONDS))
            event |= await self.rank_of(member, member.guild if member else None)
            await self._members.look_up(event)
            self._report.reacted(_key_of(raw), event, about)

    async def unreacted(self, raw: discord.RawReactionActionEvent) -> None:
        async with self._reacting:
            self._report.unreacted(_key_of(raw))

    async def pressed(self, interaction: discord.Interaction) -> None:
        data, post = str(dict(interaction.data or {}).get("custom_id")), interaction.message
        if not (post and data.startswith(BUTTON_PREFIX)):
            return
        deferral = asyncio.create_task(_defer(interaction))
        event = self._where(interaction.guild_id, interaction.channel_id or post.channel.id)
        event |= {"id": str(interaction.id), "button": data.removeprefix(BUTTON_PREFIX)}
        event |= {"user_id": str(interaction.user.id), "username": interaction.user.display_name}
        event |= {"reply_to": str(post.id), "reply_to_link": post.jump_url}
        event |= await self.rank_of(interaction.user, interaction.guild)
        await self._members.look_up(event)
        self._report.pressed(event, interaction.token, after=deferral)
        await deferral

    def missing_rights(self) -> Iterator[str]:
        if not self._client.is_ready():
            return
        for id in sorted({one.place.channel or "" for one in self._owner.account.interests}):
            channel: Any = id.isdecimal() and self._client.get_channel(int(id))
            me = channel and getattr(getattr(channel, "guild", None), "me", None)
            if me and not channel.permissions_for(me).view_channel:
                yield f"it needs the View Channel permission to hear discord:{id}"

    def _where(self, guild_id: int | None, channel_id: int) -> dict[str, Any]:
        channel = self._client.get_channel(channel_id) or discord.Object(channel_id)
        return messages.place_of(channel, guild_id)


def _about(raw: discord.RawReactionActionEvent) -> dict[str, Any]:
    link = messages.link_to(raw.guild_id, raw.channel_id, raw.message_id)
    return {"reply_to": str(raw.message_id), "reply_to_link": link, "link": link}


def _key_of(raw: discord.RawReactionActionEvent) -> str:
    return f"{raw.message_id} {raw.user_id} {raw.emoji.id or raw.emoji.name}"


async def _defer(interaction: discord.Interaction) -> None:
    # It fails if another gateway was first, or if we are late. The answer finds its way.
    with suppress(*_FAILURES):
        await interaction.response.defer()
