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
    parent_id = channel.parent_id if isinstance(channel, discord.Thread) else None
    return {
        "id": str(event_id),
        "user_id": str(author.id),
        "username": author.display_name,
        "channel_id": str(channel.id),
        "channel_name": storable(getattr(channel, "name", None) or ""),
        "parent_id": str(parent_id) if parent_id else None,
        "guild_id": str(guild_id) if guild_id else None,
        "guild_name": getattr(guild, "name", None),
        "is_dm": guild_id is None,
    }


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
