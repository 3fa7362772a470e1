"""The gateway process: a connection for each bot on each outside platform. It calls no model."""

import asyncio
import signal
import time
from collections.abc import Callable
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
        self._login = account.config.login  # Kept, since `.env` can change under the config.
        self.connection: Connection | None = None
        self.sends_until = 0.0
        self._account_id: str | None = None
        self._problem = account.problem
        self._upkeep: asyncio.Task[None] | None = None
        self._platform = installed_platforms()[account.platform]
        self._has_lease, self._has_given_up = asyncio.Event(), False
        self.task = asyncio.create_task(self._stay_connected(inbound))

    def serves(self, account: Account) -> bool:
        """False if the bot's config has changed so much that it must connect anew."""
        return (self._login, self.account.problem) == (account.config.login, account.problem)

    @property
    def is_logged_in(self) -> bool:
        return self._account_id is not None

    async def refresh(self, account: Account) -> None:
        self.account, connection, asked_at = account, self.connection, time.monotonic()
        if connection:
            connection.account = account
        faults = (connection.problem, *connection.missing_rights) if connection else ()
        problem = self._problem or "; ".join(filter(None, faults)) or None
        # Where only one may listen, the lease comes first. Elsewhere it is for one that can send.
        is_trying = self._platform.abilities.listens_alone and not self._has_given_up
        leases = self.is_logged_in or (is_trying and account.problem is None)
        report = partial(accounts.report, account, self._account_id, problem, leases=leases)
        state = await asyncio.to_thread(report)
        self.sends_until = 0 if state is None else asked_at + accounts.LEASE_SECONDS
        (self._has_lease.clear if state is None else self._has_lease.set)()
        connection = connection if self.is_logged_in else None
        if connection and state is not None and (self._upkeep is None or self._upkeep.done()):
            self._upkeep = asyncio.create_task(self._keep_up(connection, state))

    async def _keep_up(self, connection: Connection, state: Any) -> None:
        if (new := await connection.upkeep(state)) != state:
            with database.outage_logged():
                await asyncio.to_thread(accounts.save_state, self.account, new)

    async def _stay_connected(self, inbound: Inbound) -> None:
        platform, pause = self._platform, 1
        labels = {"platform": platform.name, "bot": self.account.username}

        def logged_in(account_id: str) -> None:
            self._account_id, self._problem = account_id, None
            facts = {
                name.replace(" ", "_"): fact for name, fact in platform.facts(account_id).items()
            }
            log.info("logged_in", **labels, **facts)
            self._logged_in.set()

        while self.account.problem is None:
            started = time.monotonic()
            try:
                await self._listen(inbound, logged_in)
            except Exception as error:  # One bot's trouble must not end the others' connections.
                if isinstance(error, PlatformError) and error.is_permanent:
                    self._problem = str(error)
                    break
                self._problem = explanation(f"cannot connect to {platform.label}: {error}", 300)
                log.warning("platform_unavailable", **labels, cause=self._problem)
            finally:
                self.connection = self._account_id = None
            pause = 1 if time.monotonic() - started > 2 * RETRY_SECONDS else pause
            await asyncio.sleep(pause)
            pause = min(2 * pause, RETRY_SECONDS)
        self._has_given_up = True
        log.error("connection_given_up", **labels, cause=self._problem)

    async def _listen(self, inbound: Inbound, logged_in: Callable[[str], None]) -> None:
        if not self._platform.abilities.listens_alone:
            self.connection = self._platform.connect(self.account, inbound)
            return await self.connection.listen(logged_in)
        await self._has_lease.wait()
        self.connection = self._platform.connect(self.account, inbound)
        listening = asyncio.create_task(self.connection.listen(logged_in))
        try:
            # While Postgres is away nobody else can take the lease, so only a refusal ends this.
            while self._has_lease.is_set() and not listening.done():
                await asyncio.wait([listening], timeout=0.5)
            return listening.result() if listening.done() else None
        finally:
            listening.cancel()
            await asyncio.wait([listening], timeout=2)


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
            if name == platform
            and link.connection
            and link.is_logged_in
            and link.sends_until > time.monotonic()
        }

    async def _drop(self, platform: str, bot_id: int) -> None:
        connection = self._sending_connections(platform).get(bot_id)
        link = self._links.pop((platform, bot_id))
        try:
            if connection:
                with suppress(TimeoutError):
                    async with asyncio.timeout(2):
                        await self._senders[platform].previews.remove_all(connection)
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
                async with asyncio.timeout(RELOAD_SECONDS):
                    await self._logged_in.wait()
            self._logged_in.clear()
