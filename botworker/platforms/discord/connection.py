"""One bot's connection to Discord: logging in, sending, and registering the slash command."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import aiohttp
import discord
import structlog
import yarl
from discord.http import Route

from botworker.conversations.wording import wording
from botworker.core.errors import BotworkerError
from botworker.core.language import speaking
from botworker.core.text import explanation
from botworker.platforms.config import Account
from botworker.platforms.discord import command
from botworker.platforms.discord.client import NETWORK_ERRORS, BotClient
from botworker.platforms.discord.config import discord_settings
from botworker.platforms.discord.happenings import BUTTON_PREFIX
from botworker.platforms.inbound import Inbound
from botworker.platforms.platform import Connection, Part, PlatformError

log = structlog.get_logger()

RETRY_SECONDS = 30

_AUTHENTICATION_FAILED = 4004
_REFUSED_SESSION = range(4010, 4014)  # Asking again would use up the day's logins.
_CANNOT_READ_HISTORY = 160002  # The bot may post in the channel, but not as a reply.
_EPHEMERAL = 1 << 6
# To show a link's preview Discord fetches it, and a model can put a conversation into an address.
_NO_LINK_PREVIEWS = 1 << 2
_WEBHOOK = "/webhooks/{webhook_id}/{webhook_token}"
_BAD_TOKEN = "Discord rejects {}. Reset the token in the developer portal, and put it into .env"
_REFUSED_INTENT = (
    "Discord refuses the {} intent. Switch it on in the developer portal under Bot, "
    "Privileged Gateway Intents, or unset {}; then restart"
)


class DiscordConnection(Connection):
    def __init__(self, account: Account, inbound: Inbound) -> None:
        super().__init__(account, inbound)
        _configure_library()
        self._client = BotClient(self)
        self._registered: object = None

    async def listen(self, logged_in: Callable[[str], None]) -> None:
        """discord.py reconnects by itself, except at the start."""
        try:
            async with self._client as client:
                await client.login(self.account.config.token)
                logged_in(str(client.application_id))
                await client.connect()
        except discord.PrivilegedIntentsRequired:
            raise PlatformError(_refused_intent(), is_permanent=True) from None
        except (discord.LoginFailure, discord.ConnectionClosed) as error:
            code = getattr(error, "code", _AUTHENTICATION_FAILED)
            if code == _AUTHENTICATION_FAILED:
                advice = _BAD_TOKEN.format(self.account.config.token_env)
                raise PlatformError(advice, is_permanent=True) from None
            if code in _REFUSED_SESSION:
                advice = f"Discord refuses the session for good: {error}"
                raise PlatformError(advice, is_permanent=True) from None
            raise

    async def send(self, part: Part) -> str:
        with _explained():
            if message_id := await self._answer_command(part):
                return message_id
            channel = await self._channel_for(part)
            more = {"nonce": part.nonce, "suppress_embeds": True} | _extras_of(part)
            send = partial(channel.send, part.content, **more)
            is_to_a_message = part.event.get("guild_id") and not _is_interaction(part)
            if part.number == 0 and is_to_a_message:
                question = discord.MessageReference(
                    message_id=int(part.event["id"]),
                    channel_id=channel.id,
                    fail_if_not_exists=False,
                )
                try:
                    return str((await send(reference=question)).id)
                except discord.HTTPException as error:
                    if error.code != _CANNOT_READ_HISTORY:
                        raise
            return str((await send()).id)

    async def edit(self, part: Part, message_id: str) -> None:
        with _explained():
            if part.number > 0 or not await self._answer_command(part):
                channel = await self._channel_for(part)
                await channel.get_partial_message(int(message_id)).edit(
                    content=part.content, allowed_mentions=discord.AllowedMentions.none()
                )

    async def delete(self, part: Part, message_id: str) -> None:
        with _explained():
            channel = await self._channel_for(part)
            await channel.get_partial_message(int(message_id)).delete()

    async def remove_choices(self, part: Part, message_id: str) -> None:
        with _explained():
            channel = await self._channel_for(part)
            await channel.get_partial_message(int(message_id)).edit(
                view=None, allowed_mentions=discord.AllowedMentions.none()
            )

    async def has_member(self, place_id: str, user_id: str) -> bool | None:
        client = self._client
        if not place_id.isdecimal():
            return None
        await client.wait_until_ready()  # Before that, it does not know all its servers.
        channel: Any = client.get_channel(int(place_id))
        guild = client.get_guild(int(place_id)) or getattr(channel, "guild", None)
        if guild is None or guild.unavailable:
            return None
        with _explained():
            try:
                member = await guild.fetch_member(int(user_id))
            except discord.NotFound:
                return False
            except aiohttp.ClientError as error:
                raise PlatformError(f"Discord gave no answer ({type(error).__name__})") from None
        channel = getattr(channel, "parent", channel)
        return channel is None or bool(channel.permissions_for(member).view_channel)

    @property
    def is_backed_up(self) -> bool:
        return self._client.pacer.is_backed_up

    async def typing(self, channel_id: str) -> None:
        await self._client.get_partial_messageable(int(channel_id)).typing()

    async def upkeep(self, state: Mapping[str, Any]) -> Mapping[str, Any]:
        path, client = self.account.config.command_path, self._client
        await client.keep_position()
        client.keep_parents()
        self.missing_rights = list(client.happenings.missing_rights())
        if (
            definition := (path, tuple(wording().modes), self.account.language)
        ) != self._registered:
            try:
                with speaking(self.account.language):
                    await command.register(
                        client.http.request, client.application_id or 0, path, state.get("command")
                    )
                self._registered, self.problem = definition, None
            except (BotworkerError, discord.HTTPException, *NETWORK_ERRORS) as error:
                self.problem = explanation(f"the command is not registered: {error}", 300)
                log.error("command_failed", bot=self.account.username, cause=self.problem)
                if isinstance(error, BotworkerError) or getattr(error, "status", 500) < 500:
                    self._registered = definition  # Asking again would get the same answer.
                else:
                    await asyncio.sleep(RETRY_SECONDS)
        return state if self.problem else {"command": " ".join(path)}

    async def _channel_for(self, part: Part) -> discord.PartialMessageable:
        """A private answer that can no longer go to its command goes to the member's DMs."""
        id = part.channel_id
        if _is_private(part) and part.event["guild_id"]:
            id = f"@{part.event['user_id']}"
        if id.startswith("@"):
            id = str((await self._client.create_dm(discord.Object(id[1:]))).id)
        return self._client.get_partial_messageable(int(id))

    async def _answer_command(self, part: Part) -> str | None:
        """None if the part answers no command, or if the command's token no longer works.

        discord.py can answer only through the `Interaction` object, which a restart loses.
        """
        if part.reply_token is None:
            return None
        ids: dict[str, Any] = {
            "webhook_id": self._client.application_id,
            "webhook_token": part.reply_token,
        }
        body: dict[str, Any] = {"content": part.content, "allowed_mentions": {"parse": []}}
        body["flags"] = _NO_LINK_PREVIEWS
        route = Route("PATCH", _WEBHOOK + "/messages/@original", **ids)
        if part.number > 0 or "button" in part.event:  # A button's original is the post itself.
            route = Route("POST", _WEBHOOK, **ids)
            body["flags"] |= _EPHEMERAL if _is_private(part) else 0
        try:
            return str((await self._client.http.request(route, json=body))["id"])
        except discord.HTTPException as error:
            if error.status not in (401, 404):
                raise
            return None


def _is_interaction(part: Part) -> bool:
    return "command" in part.event or "button" in part.event


def _is_private(part: Part) -> bool:
    return "button" in part.event or bool(part.event.get("command", {}).get("private"))


def _extras_of(part: Part) -> dict[str, Any]:
    extras: dict[str, Any] = {}
    if roles := [discord.Object(one[3:-1]) for one in part.pings if one.startswith("<@&")]:
        extras["allowed_mentions"] = discord.AllowedMentions(roles=roles)
    if part.choices:
        view = extras["view"] = discord.ui.View(timeout=None)
        for one in part.choices:
            data = f"{BUTTON_PREFIX}{one.command}:{one.subject}"
            view.add_item(discord.ui.Button(label=one.label[:80], custom_id=data))
        view.stop()  # Or the library would keep it. A press is understood from its data alone.
    return extras


def _refused_intent() -> str:
    """Discord does not say which one it is."""
    asked = {}
    if discord_settings().enable_message_content_intent:
        asked["Message Content"] = "DISCORD_ENABLE_MESSAGE_CONTENT_INTENT"
    if discord_settings().enable_members_intent:
        asked["Server Members"] = "DISCORD_ENABLE_MEMBERS_INTENT"
    return _REFUSED_INTENT.format(" or the ".join(asked), " or ".join(asked.values()))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except discord.HTTPException as error:
        cause = explanation(f"Discord answered {error.status}: {error.text}", 300)
        raise PlatformError(
            cause, is_permanent=error.status < 500 and error.status != 429
        ) from None


def _configure_library() -> None:
    # Its warnings repeat URLs, and those of a command's answer hold a token.
    logging.getLogger("discord").setLevel(logging.ERROR)
    if base := discord_settings().api_base:
        Route.BASE = base.rstrip("/")
    if url := discord_settings().gateway_url:
        discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(url)
