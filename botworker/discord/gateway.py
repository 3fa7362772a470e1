"""The gateway process: a connection for each bot that is on Discord. It calls no model."""

import asyncio
import logging
import signal
import time
from contextlib import suppress

import discord
import structlog
import yarl

from botworker import database
from botworker.conversations.wording import wording
from botworker.discord import applications, command
from botworker.discord.applications import LEASE_SECONDS, Wanted
from botworker.discord.client import NETWORK_ERRORS, BotClient
from botworker.discord.inbound import Inbound
from botworker.discord.invitation import invite_link
from botworker.discord.sending import Sender
from botworker.errors import BotworkerError
from botworker.text import explanation
from config.settings import discord_settings

log = structlog.get_logger()

RELOAD_SECONDS = 2
RETRY_SECONDS = 30

_AUTHENTICATION_FAILED = 4004
_REFUSED_SESSION = range(4010, 4014)  # Asking again would use up the day's logins.
_BAD_TOKEN = "Discord rejects {}. Reset the token in the developer portal, set it, and restart"
_REFUSED_INTENT = (
    "Discord refuses the Message Content intent. Switch it on in the developer portal under Bot, "
    "Privileged Gateway Intents, or unset DISCORD_ENABLE_MESSAGE_CONTENT_INTENT; then restart"
)


class Link:
    """One bot's connection, for as long as its token stays the same."""

    def __init__(self, wanted: Wanted, inbound: Inbound, logged_in: asyncio.Event) -> None:
        self.wanted, self._logged_in = wanted, logged_in
        self.problem: str | None = None
        self.client: BotClient | None = None
        self.sends_until = 0.0
        self._registered: object = None
        self._registering: asyncio.Task[None] | None = None
        self._command_problem: str | None = None
        self.task = asyncio.create_task(self._stay_connected(inbound))

    async def refresh(self, wanted: Wanted) -> None:
        self.wanted, client, asked_at = wanted, self.client, time.monotonic()
        if client:
            client.wanted = wanted
        application_id = str(client.application_id) if client and client.application_id else None
        holds, old_command = await asyncio.to_thread(
            applications.report,
            wanted.bot_id,
            application_id,
            self.problem or self._command_problem,
            can_send=application_id is not None,
        )
        self.sends_until = asked_at + LEASE_SECONDS if holds else 0
        definition = wanted.config.command_path, tuple(wording().modes)
        is_idle = self._registering is None or self._registering.done()
        if client and holds and is_idle and definition != self._registered:
            self._registering = asyncio.create_task(self._register(client, definition, old_command))

    async def _register(self, client: BotClient, definition: object, old: str | None) -> None:
        path = self.wanted.config.command_path
        try:
            await command.register(client.call, client.application_id or 0, path, old)
            await asyncio.to_thread(applications.record_command, self.wanted.bot_id, " ".join(path))
            self._registered, self._command_problem = definition, None
        except (BotworkerError, discord.HTTPException, *NETWORK_ERRORS, *database.ERRORS) as error:
            self._command_problem = explanation(f"the command is not registered: {error}", 300)
            log.error("command_failed", bot=self.wanted.username, cause=self._command_problem)
            if isinstance(error, BotworkerError) or getattr(error, "status", 500) < 500:
                self._registered = definition  # Asking again would get the same answer.
            else:
                await asyncio.sleep(RETRY_SECONDS)

    async def _stay_connected(self, inbound: Inbound) -> None:
        problem = self.wanted.problem
        while problem is None:
            try:
                await self._connect(inbound)
            except discord.PrivilegedIntentsRequired:
                problem = _REFUSED_INTENT
            except Exception as error:  # discord.py reconnects by itself, except at the start.
                is_bad_token = getattr(error, "code", None) == _AUTHENTICATION_FAILED
                if is_bad_token or isinstance(error, discord.LoginFailure):
                    problem = _BAD_TOKEN.format(self.wanted.config.token_env)
                    break
                if getattr(error, "code", None) in _REFUSED_SESSION:
                    problem = f"Discord refuses the session for good: {error}"
                    break
                self.problem = explanation(f"cannot connect to Discord: {error}", 300)
                log.warning("discord_unavailable", bot=self.wanted.username, cause=self.problem)
                await asyncio.sleep(RETRY_SECONDS)
        self.problem = problem
        log.error("discord_stopped", bot=self.wanted.username, cause=problem)

    async def _connect(self, inbound: Inbound) -> None:
        async with BotClient(self.wanted, inbound) as client:
            await client.login(self.wanted.token)
            link = invite_link(str(client.application_id))
            log.info("discord_logged_in", bot=self.wanted.username, invite_link=link)
            self.client, self.problem = client, None
            self._logged_in.set()
            try:
                await client.connect()
            finally:
                self.client = None


class Gateway:
    def __init__(self) -> None:
        self._links: dict[int, Link] = {}
        self._inbound = Inbound()
        self._logged_in = asyncio.Event()

    async def run(self) -> None:
        _configure_library()
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        async with asyncio.TaskGroup() as group:
            writing = group.create_task(self._inbound.write_forever())
            loops = [self._follow_configs(), Sender(self._sending_clients).send_forever()]
            tasks = [group.create_task(loop) for loop in loops]
            await stopping.wait()
            tasks += [link.task for link in self._links.values()]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=5)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._inbound.queue.join(), 30)
            writing.cancel()
        with database.outage_logged(), database.connect() as db:
            applications.release_leases(db)

    def _sending_clients(self) -> dict[int, BotClient]:
        links, now = self._links.items(), time.monotonic()
        return {bot: link.client for bot, link in links if link.client and link.sends_until > now}

    async def _follow_configs(self) -> None:
        while True:
            with database.outage_logged():
                wanted = {
                    bot.bot_id: bot for bot in await asyncio.to_thread(applications.wanted_bots)
                }
                for bot_id, link in list(self._links.items()):
                    bot = wanted.get(bot_id)
                    if not bot or (bot.token, bot.problem) != (
                        link.wanted.token,
                        link.wanted.problem,
                    ):
                        self._links.pop(bot_id).task.cancel()
                for bot_id, bot in wanted.items():
                    if bot_id not in self._links:
                        self._links[bot_id] = Link(bot, self._inbound, self._logged_in)
                    await self._links[bot_id].refresh(bot)
            with suppress(TimeoutError):  # A bot that has just logged in needs its lease now.
                await asyncio.wait_for(self._logged_in.wait(), RELOAD_SECONDS)
            self._logged_in.clear()


def _configure_library() -> None:
    # Its warnings repeat URLs, and those of a command's answer hold a token.
    logging.getLogger("discord").setLevel(logging.ERROR)
    if base := discord_settings().api_base:
        discord.http.Route.BASE = base.rstrip("/")
    if url := discord_settings().gateway_url:
        discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(url)
