"""Delivering the outbox, and showing that a bot is typing."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

import discord
import structlog
from discord.http import Route

from botworker import database
from botworker.discord import outbox
from botworker.discord.client import NETWORK_ERRORS, BotClient
from botworker.text import explanation
from config.settings import settings

log = structlog.get_logger()

POLL_SECONDS = 0.2
TYPING_SECONDS = 8  # Discord shows it for ten.

_EPHEMERAL = 1 << 6
_CANNOT_READ_HISTORY = 160002  # The bot may post in the channel, but not as a reply.


class Sender:
    def __init__(self, clients: Callable[[], dict[int, BotClient]]) -> None:
        """`clients` gives those of the bots whose lease this process holds."""
        self._clients = clients
        self._busy: set[tuple[int, str]] = set()
        self._typing_until: dict[tuple[int, str], float] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._progress = asyncio.Event()

    async def send_forever(self) -> None:
        next_round = 0.0
        while True:
            self._progress.clear()
            if clients := self._clients():
                with database.outage_logged():
                    await self._start_due_parts(clients)
                    if time.monotonic() > next_round:
                        await asyncio.to_thread(outbox.close_unanswered_commands, list(clients))
                        await self._show_typing(clients)
                        next_round = time.monotonic() + 0.5
            with suppress(TimeoutError):
                await asyncio.wait_for(self._progress.wait(), POLL_SECONDS)

    async def _start_due_parts(self, clients: dict[int, BotClient]) -> None:
        # Taken before the query, whose answer may list a part that is sent in the meantime.
        busy = set(self._busy)
        for part in await asyncio.to_thread(outbox.due_parts, list(clients)):
            if (channel := (part.bot_id, part.channel_id)) not in busy:
                self._busy.add(channel)
                self._start(self._deliver(clients[part.bot_id], part))

    async def _show_typing(self, clients: dict[int, BotClient]) -> None:
        now = time.monotonic()
        self._typing_until = {key: end for key, end in self._typing_until.items() if end > now}
        for bot_id, channel_id in await asyncio.to_thread(outbox.channels_at_work, list(clients)):
            # Replies come first when requests are scarce.
            is_backed_up = clients[bot_id].pacer.is_backed_up
            if (bot_id, channel_id) not in self._typing_until and not is_backed_up:
                self._typing_until[bot_id, channel_id] = now + TYPING_SECONDS
                self._start(_type(clients[bot_id], channel_id))
                await asyncio.sleep(0)  # Lets it take its place in the client's queue.

    async def _deliver(self, client: BotClient, part: Any) -> None:
        channel = part.bot_id, part.channel_id
        try:
            record = await _attempt(client, part)
            # Until this is recorded the channel stays busy, so the part is not sent again.
            while True:
                with database.outage_logged():
                    await asyncio.to_thread(record, part)
                    break
                await asyncio.sleep(1)
        finally:
            self._busy.discard(channel)
            self._typing_until.pop(channel, None)  # A message ends it.
            self._progress.set()

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _attempt(client: BotClient, part: Any) -> Callable[[Any], None]:
    """Send a part, and return how to record what became of it."""
    try:
        await _send(client, part)
        return outbox.record_sent
    except discord.HTTPException as error:
        cause = explanation(f"Discord answered {error.status}: {error.text}", 300)
        is_final = error.status < 500 and error.status != 429
    except Exception as error:  # Its text may hold the URL, and so a command's token.
        cause, is_final = f"Discord could not be reached ({type(error).__name__})", False
    labels = {"turn": part.turn_id, "bot": client.wanted.username, "cause": cause}
    if is_final or part.failing_for > settings().outage_seconds:
        log.error("delivery_failed", **labels)
        return partial(outbox.give_up, reason=f"part {part.part + 1} was not delivered. {cause}")
    log.warning("delivery_postponed", **labels)
    return outbox.put_off


async def _send(client: BotClient, part: Any) -> None:
    body: dict[str, Any] = {"content": part.content, "allowed_mentions": {"parse": []}}
    channel_id, command = part.channel_id, part.event.get("command")
    if command:
        if part.token_is_fresh and await _answer_command(client, part, body):
            return
        if command["private"] and part.event["guild_id"]:
            recipient = {"recipient_id": part.event["user_id"]}
            dm = await client.call(Route("POST", "/users/@me/channels"), json=recipient)
            channel_id = dm["id"]
    route = Route("POST", "/channels/{channel_id}/messages", channel_id=channel_id)
    body |= {"nonce": part.nonce, "enforce_nonce": True}
    if not command and part.part == 0 and part.event.get("guild_id"):
        question = {"message_id": part.event["id"], "fail_if_not_exists": False}
        try:
            await client.call(route, json=body | {"message_reference": question})
            return
        except discord.HTTPException as error:
            if error.code != _CANNOT_READ_HISTORY:
                raise
    await client.call(route, json=body)


async def _answer_command(client: BotClient, part: Any, body: dict[str, Any]) -> bool:
    """False if the command's token no longer works."""
    hook = "/webhooks/{webhook_id}/{webhook_token}"
    ids = {"webhook_id": client.application_id, "webhook_token": part.interaction_token}
    try:
        if part.part == 0:
            await client.call(Route("PATCH", hook + "/messages/@original", **ids), json=body)
        else:
            flags = _EPHEMERAL if part.event["command"]["private"] else 0
            await client.call(Route("POST", hook, **ids), json=body | {"flags": flags})
    except discord.HTTPException as error:
        if error.status not in (401, 404):
            raise
        return False
    return True


async def _type(client: BotClient, channel_id: str) -> None:
    with suppress(discord.HTTPException, *NETWORK_ERRORS):
        await client.call(Route("POST", "/channels/{channel_id}/typing", channel_id=channel_id))
