"""The gateway process: a connection for each bot on each outside platform. It calls no model."""

import asyncio
import signal
import time
from contextlib import suppress
from functools import partial
from typing import Any

import structlog

from botworker import database
from botworker.core.text import explanation
from botworker.platforms import accounts
from botworker.platforms.activity import installed_platforms
from botworker.platforms.config import Account
from botworker.platforms.inbound import Inbound
from botworker.platforms.platform import Connection, PlatformError
from botworker.platforms.sending import Sender

log = structlog.get_logger()

RELOAD_SECONDS = 2
RETRY_SECONDS = 30


class Link:
    """Keeps one bot connected to one platform, and holds the lease to send for it."""

    def __init__(self, account: Account, inbound: Inbound, logged_in: asyncio.Event) -> None:
        self.account, self._logged_in = account, logged_in
        self.connection: Connection | None = None
        self.sends_until = 0.0
        self._account_id: str | None = None
        self._problem = account.problem
        self._upkeep: asyncio.Task[None] | None = None
        self.task = asyncio.create_task(self._stay_connected(inbound))

    def serves(self, account: Account) -> bool:
        """False if the bot's config has changed so much that it must connect anew."""
        old, new = self.account, account
        return (old.config.token, old.problem) == (new.config.token, new.problem)

    async def refresh(self, account: Account) -> None:
        self.account, connection, asked_at = account, self.connection, time.monotonic()
        if connection:
            connection.account = account
        problem = self._problem or (connection.problem if connection else None)
        state = await asyncio.to_thread(accounts.report, account, self._account_id, problem)
        self.sends_until = 0 if state is None else asked_at + accounts.LEASE_SECONDS
        if connection and state is not None and (self._upkeep is None or self._upkeep.done()):
            self._upkeep = asyncio.create_task(self._keep_up(connection, state))

    async def _keep_up(self, connection: Connection, state: Any) -> None:
        if (new := await connection.upkeep(state)) != state:
            with database.outage_logged():
                await asyncio.to_thread(accounts.save_state, self.account, new)

    async def _stay_connected(self, inbound: Inbound) -> None:
        platform = installed_platforms()[self.account.platform]
        labels = {"platform": platform.name, "bot": self.account.username}

        def logged_in(account_id: str) -> None:
            self._account_id, self._problem = account_id, None
            facts = {
                name.replace(" ", "_"): fact for name, fact in platform.facts(account_id).items()
            }
            log.info("logged_in", **labels, **facts)
            self._logged_in.set()

        while self.account.problem is None:
            try:
                self.connection = platform.connect(self.account, inbound)
                await self.connection.listen(logged_in)
            except Exception as error:  # One bot's trouble must not end the others' connections.
                if isinstance(error, PlatformError) and error.is_permanent:
                    self._problem = str(error)
                    break
                self._problem = explanation(f"cannot connect to {platform.label}: {error}", 300)
                log.warning("platform_unavailable", **labels, cause=self._problem)
            finally:
                self.connection = self._account_id = None
            await asyncio.sleep(RETRY_SECONDS)
        log.error("connection_given_up", **labels, cause=self._problem)


class Gateway:
    def __init__(self) -> None:
        self._links: dict[tuple[str, int], Link] = {}
        self._inbound = Inbound()
        self._senders = {
            name: Sender(platform, partial(self._sending_connections, name))
            for name, platform in installed_platforms().items()
        }
        self._logged_in = asyncio.Event()

    async def run(self) -> None:
        stopping = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        async with asyncio.TaskGroup() as group:
            writing = group.create_task(self._inbound.write_forever())
            tasks = [group.create_task(self._follow_configs())]
            tasks += [group.create_task(one.send_forever()) for one in self._senders.values()]
            await stopping.wait()
            tasks += [link.task for link in self._links.values()]
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=5)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._inbound.queue.join(), 30)
            writing.cancel()
        with database.outage_logged(), database.connect() as db:
            accounts.release_leases(db)

    def _sending_connections(self, platform: str) -> dict[int, Connection]:
        """By bot, those whose lease this process holds."""
        return {
            bot_id: link.connection
            for (name, bot_id), link in self._links.items()
            if name == platform and link.connection and link.sends_until > time.monotonic()
        }

    async def _drop(self, platform: str, bot_id: int) -> None:
        connection = self._sending_connections(platform).get(bot_id)
        link = self._links.pop((platform, bot_id))
        try:
            if connection:
                with suppress(TimeoutError):
                    await asyncio.wait_for(
                        self._senders[platform].previews.remove_all(connection), 2
                    )
        finally:
            link.task.cancel()

    async def _follow_configs(self) -> None:
        while True:
            with database.outage_logged():
                found = await asyncio.to_thread(accounts.enabled_accounts)
                enabled = {(account.platform, account.bot_id): account for account in found}
                for key, link in list(self._links.items()):
                    if key not in enabled or not link.serves(enabled[key]):
                        await self._drop(*key)
                for key, account in enabled.items():
                    if key not in self._links:
                        self._links[key] = Link(account, self._inbound, self._logged_in)
                    await self._links[key].refresh(account)
            with suppress(TimeoutError):  # A bot that has just logged in needs its lease now.
                await asyncio.wait_for(self._logged_in.wait(), RELOAD_SECONDS)
            self._logged_in.clear()
