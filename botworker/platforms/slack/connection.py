"""One bot's connection to Slack: logging in, and acknowledging events once they are committed."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import structlog

from botworker.platforms.accounts import LEASE_SECONDS
from botworker.platforms.config import Account
from botworker.platforms.inbound import Inbound
from botworker.platforms.platform import Connection, Part, PlatformError
from botworker.platforms.slack.api import WebApi
from botworker.platforms.slack.catch_up import CatchUp
from botworker.platforms.slack.events import Events, unless_malformed
from botworker.platforms.slack.posting import Posting
from botworker.platforms.slack.socket_mode import Envelope, Socket
from botworker.platforms.slack.workspace import Workspace

log = structlog.get_logger()

RIGHTS_SECONDS = 60

_TWO_APPS = "{} and {} belong to different Slack apps. Take both tokens from the same app"
_TWO_WORKSPACES = "the Slack app is installed in another workspace too; each bot needs its own app"
_NOT_INVITED = "it is not in slack:{}, so it hears nothing there. Invite it with /invite"


class SlackConnection(Connection):
    def __init__(self, account: Account, inbound: Inbound) -> None:
        super().__init__(account, inbound)
        self._api = WebApi(account.config)
        self._workspace = Workspace(self, self._api)
        self._events = Events(self, self._workspace)
        self._catch_up = CatchUp(self, self._api, self._workspace, self._events)
        self._posting = Posting(account, self._api, self._workspace)
        self._is_greeted = False
        self._next_look, self._had_lease_at = 0.0, time.monotonic()
        self._watched: list[str] = []

    async def listen(self, logged_in: Callable[[str], None]) -> None:
        async with self._api.session:
            await self._workspace.log_in()
            self.missing_rights = self._workspace.missing_scopes()
            app_id = await self._workspace.app_id()
            await self._catch_up.start()

            async def greeted(hello: Envelope) -> None:
                config = self.account.config
                if app_id and hello.get("connection_info", {}).get("app_id", app_id) != app_id:
                    advice = _TWO_APPS.format(config.token_env, config.app_token_env)
                    raise PlatformError(advice, is_permanent=True)
                if not self._is_greeted:
                    self._is_greeted = True
                    logged_in(self._workspace.bot_user)
                    # Only now, so that no message falls between the history and the socket.
                    tasks.create_task(self._catch_up.keep_up())

            try:
                async with asyncio.TaskGroup() as tasks:
                    await Socket(self._api, greeted, self._take).listen(tasks)
            except ExceptionGroup as failures:
                raise failures.exceptions[0] from None

    async def _take(self, envelope: Envelope) -> bool:
        """True once all that comes of it is committed. Until then Slack must keep it."""
        dropped = self.inbound.dropped
        try:
            with unless_malformed():
                if not self._is_for_us(envelope):
                    self.problem = _TWO_WORKSPACES
                    return False
                if (work := await self._work_for(envelope)) is None:
                    return True
                channel, handle = work
                async with self._catch_up.in_order(channel):
                    await handle(channel)
        except PlatformError as error:
            log.warning("event_postponed", bot=self.account.username, cause=str(error))
            return False
        await self.inbound.committed()
        return self.inbound.dropped == dropped

    def _is_for_us(self, envelope: Envelope) -> bool:
        teams = {one.get("team_id") for one in envelope["payload"].get("authorizations", ())}
        return teams <= {None} or self._workspace.id in teams

    async def _work_for(
        self, envelope: Envelope
    ) -> tuple[str, Callable[[str], Awaitable[None]]] | None:
        """In which channel it happened, and what deals with it."""
        payload, events = envelope["payload"], self._events
        if envelope["type"] == "slash_commands":
            channel = payload["channel_id"]
            if channel.startswith("D"):  # It may be their DM with somebody else.
                channel = await self._posting.dm_with(payload["user_id"])
            return channel, partial(events.slash_command, used=payload)
        if payload.get("type") == "block_actions" and "channel" in payload:
            return payload["channel"]["id"], partial(events.pressed, press=payload)
        # Each of the bot's own posts and edits comes back as an event.
        if not (event := payload.get("event")) or event.get("message", event).get("bot_id"):
            return None
        is_old = float(event.get("event_ts", "inf")) < self._catch_up.first_connected
        if is_old and envelope.get("retry_attempt"):
            return None
        channel = event.get("channel") or event.get("item", {}).get("channel") or self._workspace.id
        return (channel, partial(events.event, event=event)) if isinstance(channel, str) else None

    async def upkeep(self, state: Mapping[str, Any]) -> Mapping[str, Any]:
        self._had_lease_at = self._mind_the_lease()
        self._workspace.keep_parents()
        channels = {one.place.channel or "" for one in self.account.interests}
        channels |= self.account.digest_channels
        watched = sorted(id for id in channels if id.startswith(("C", "G")))
        if time.monotonic() > self._next_look or watched != self._watched:
            self._next_look, self._watched = time.monotonic() + RIGHTS_SECONDS, watched
            with suppress(PlatformError):  # The socket reports an outage.
                await self._workspace.log_in()
                absent = [id for id in watched if not await self._workspace.is_in(id)]
                lacking = self._workspace.missing_scopes()
                self.missing_rights = [*lacking, *map(_NOT_INVITED.format, absent)]
        return state

    def _mind_the_lease(self) -> float:
        """`upkeep` runs with each renewal. After a gap, another gateway may have held the lease."""
        if (now := time.monotonic()) > self._had_lease_at + LEASE_SECONDS:
            self._posting.doubt_everything()
        return now

    async def send(self, part: Part) -> str:
        self._mind_the_lease()
        return await self._posting.send(part)

    async def edit(self, part: Part, message_id: str) -> None:
        await self._posting.edit(part, message_id)

    async def delete(self, part: Part, message_id: str) -> None:
        await self._posting.delete(part, message_id)

    async def has_member(self, place_id: str, user_id: str) -> bool | None:
        return await self._workspace.has_member(place_id, user_id)

    @property
    def is_backed_up(self) -> bool:
        return self._posting.is_backed_up
