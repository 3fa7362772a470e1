"""Discord's messages as events, words, quotes and files."""

import re
from collections.abc import Sequence
from typing import Any

import discord

from botworker.core.text import storable
from botworker.platforms.inbound import Quote

_MENTION = re.compile(r"<(@[!&]?|#)([0-9]{1,20})>")
_EMOJI = re.compile(r"<a?(:\w+:)[0-9]{1,20}>")


def payload_of(
    event_id: int, author: discord.abc.User, channel: Any, guild: Any, guild_id: int | None
) -> dict[str, Any]:
    return place_of(channel, guild_id) | {
        "id": str(event_id),
        "user_id": str(author.id),
        "username": author.display_name,
        "guild_name": getattr(guild, "name", None),
    }


def place_of(channel: Any, guild_id: int | None) -> dict[str, Any]:
    parent_id = channel.parent_id if isinstance(channel, discord.Thread) else None
    return _readers_of(channel) | {
        "channel_id": str(channel.id),
        "channel_name": storable(getattr(channel, "name", None) or ""),
        "parent_id": str(parent_id) if parent_id else None,
        "guild_id": str(guild_id) if guild_id else None,
        "is_dm": guild_id is None,
    }


def _readers_of(channel: Any) -> dict[str, Any]:
    if isinstance(channel, discord.Thread):
        if channel.is_private():
            return {"is_private_thread": True}
        channel = channel.parent
    everyone = isinstance(channel, discord.abc.GuildChannel) and channel.guild.default_role
    return (
        {"is_public": True} if everyone and channel.permissions_for(everyone).view_channel else {}
    )


def event_of(message: discord.Message) -> dict[str, Any]:
    guild, channel, reference = message.guild, message.channel, message.reference
    guild_id = guild.id if guild else None
    event = payload_of(message.id, message.author, channel, guild, guild_id)
    event["link"] = link_to(guild_id, channel.id, message.id)
    if message.type is discord.MessageType.reply and reference and reference.message_id:
        event["reply_to"] = str(reference.message_id)
        event["reply_to_link"] = link_to(guild_id, channel.id, reference.message_id)
        event["replies_to_bot"] = isinstance(reference.resolved, discord.Message) and (
            reference.resolved.author.bot
        )
    return event


def details_of(message: discord.Message) -> dict[str, Any]:
    """What only an activity that overhears the message is told."""
    details: dict[str, Any] = {"mentions": [str(one.id) for one in message.mentions]}
    details["files"] = [file_of(attachment) for attachment in message.attachments]
    if isinstance(earlier := message.reference and message.reference.resolved, discord.Message):
        details["reply_to_user"] = str(earlier.author.id)
    if isinstance(thread := message.channel, discord.Thread):
        details |= {"thread": str(thread.id), "opens_thread": message.id == thread.id}
        details |= {"title": thread.name, "title_by": str(thread.owner_id), "channel_name": ""}
    return details


def link_to(guild_id: int | None, channel_id: int, message_id: int) -> str:
    return f"https://discord.com/channels/{guild_id or '@me'}/{channel_id}/{message_id}"


def quoted_in(message: discord.Message) -> tuple[Quote | None, list[discord.Attachment]]:
    for forwarded in message.message_snapshots:
        words = with_names(_with_embeds(forwarded.content, forwarded.embeds), message)
        return Quote("", "forwarded", words), forwarded.attachments
    earlier = message.reference and message.reference.resolved
    if not isinstance(earlier, discord.Message):
        return None, []
    return quote_of(earlier), earlier.attachments


def quote_of(message: discord.Message, title: str = "") -> Quote:
    words = with_names(_with_embeds(message.content, message.embeds), message)
    # A thread that is started on a message takes that message's first words as its title.
    words = words if words.startswith(title) else f"{title}\n\n{words}".strip()
    return Quote(str(message.author.id), message.author.display_name, words)


def with_names(words: str, message: discord.Message) -> str:
    """Discord writes a mention of a person, a role or a channel as its id."""
    guild, people = message.guild, {one.id: one.display_name for one in message.mentions}

    def name(found: re.Match[str]) -> str:
        kind, id = found[1], int(found[2])
        if kind in ("@", "@!"):
            return f"@{people.get(id, 'someone')}"
        named = guild and (guild.get_channel_or_thread(id) if kind == "#" else guild.get_role(id))
        return kind[0] + (named.name if named else "unknown")

    return _MENTION.sub(name, _EMOJI.sub(r"\1", words))


def file_of(attachment: discord.Attachment) -> dict[str, Any]:
    name = storable(attachment.filename)
    return {"name": name, "size": attachment.size, "reference": attachment.url}


def _with_embeds(content: str, embeds: Sequence[discord.Embed]) -> str:
    """Bots and webhooks often say everything in an embed."""
    lines: list[str | None] = [content]
    for embed in embeds:
        lines += [embed.author.name, embed.title, embed.url, embed.description]
        lines += [f"{field.name}: {field.value}" for field in embed.fields]
        lines.append(embed.footer.text)
    return "\n".join(filter(None, lines))
