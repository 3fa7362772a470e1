"""Using MCP servers from a worker's threads. Each is started when it is first needed."""

import asyncio
import atexit
import threading
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from functools import cache, partial
from typing import Any, TypeVar

import jsonschema
import mcp
import referencing
from mcp.shared.exceptions import (
    ConnectionClosedError,
    MCPError,
    RequestTimeoutError,
    SessionNotFoundError,
)

from botworker.core.errors import BotworkerError
from botworker.tools.call_queue import Capacity
from botworker.tools.entry import Run, ToolEntry
from botworker.tools.mcp_file import ServerConfig
from botworker.tools.mcp_results import failure_of, text_of
from botworker.tools.mcp_session import Session, http_statuses
from botworker.tools.tool import OutcomeUnknown, ToolContext, ToolError
from config.settings import settings

T = TypeVar("T")

CALLS_AT_ONCE = 4
# A call that stands behind others in its server gets at most this many time limits in all.
MOST_TIME_LIMITS = 4
PROBE_SECONDS = 5
# After a failed start, the next one comes this much later, and a turn waits only briefly for it.
RETRY_SECONDS = 5
RETRY_WAIT_SECONDS = 5

_servers: dict[str, "_Server"] = {}
_first_use = threading.Lock()


def entries_of(config: ServerConfig, *, keep_open: bool = True) -> list[ToolEntry]:
    """Raises `BotworkerError` if the server cannot be used."""
    server = _servers.setdefault(config.name, _Server()) if keep_open else _Server()
    try:
        tools = _on_loop(server.tools(config))
    finally:
        if not keep_open:
            _on_loop(server.close())
    fixed = config.calls_at_once
    capacity = Capacity(config.name, fixed or CALLS_AT_ONCE, may_grow=not fixed, can_hang=False)
    return [
        ToolEntry(
            f"{config.name}.{tool.name}",
            config.name,
            tool.description or tool.title or tool.name,
            tool.input_schema,
            partial(_prepare, server, config, tool),
            capacity,
            approval="none"
            if tool.annotations and tool.annotations.read_only_hint
            else "moderator",
        )
        for tool in tools
    ]


class _Server:
    def __init__(self) -> None:
        self.problem: str | None = None
        self._session: Session | None = None
        self._started_at = 0.0
        self._calls: dict[asyncio.Timeout, float] = {}
        """The time limit of each call under way and how far it may be put off, oldest first."""
        self._probe: asyncio.Task[None] | None = None

    async def tools(self, config: ServerConfig) -> list[mcp.Tool]:
        # A server that is busy may be slow to answer, and its calls will show whether it lives.
        if self._session and not self._calls:
            await self._start_probe(self._session)
        return (await self._ready(config)).tools

    async def call(self, config: ServerConfig, name: str, arguments: dict[str, Any]) -> str:
        if self._probe:  # A call that is sent to a frozen server would have an unknown outcome.
            await asyncio.wait([self._probe])
        try:
            session = await self._ready(config)
        except BotworkerError as error:
            raise ToolError(f"The tool was not run: {error}") from None
        assert session.client
        statuses: list[int] = []
        http_statuses.set(statuses)
        try:
            async with self._time_limit():
                result = await session.client.call_tool(name, arguments)
        except (TimeoutError, RequestTimeoutError):
            self._start_probe(session)
            raise OutcomeUnknown(
                f"it did not answer within {settings().tool_seconds:g} s"
            ) from None
        except MCPError as error:
            if isinstance(error, ConnectionClosedError | SessionNotFoundError):
                self._start_probe(session)
            status = statuses[-1] if statuses else None
            raise failure_of(error, config.scrubbed(str(error)), status) from None
        except Exception:
            raise OutcomeUnknown("its answer could not be read") from None
        text = config.scrubbed(text_of(result))
        if result.is_error:
            raise ToolError(text)
        return text

    @asynccontextmanager
    async def _time_limit(self) -> AsyncIterator[None]:
        """Many servers take one call at a time, so an answer restarts the clock of later calls."""
        seconds, now = settings().tool_seconds, asyncio.get_running_loop().time
        async with asyncio.timeout(seconds) as limit:
            self._calls[limit] = now() + MOST_TIME_LIMITS * seconds
            try:
                yield
            finally:
                limits = list(self._calls)
                for later in () if limit.expired() else limits[limits.index(limit) + 1 :]:
                    if not later.expired():
                        later.reschedule(min(now() + seconds, self._calls[later]))
                del self._calls[limit]

    async def close(self) -> None:
        if session := self._session:
            session.close()
            await asyncio.wait([session.task], timeout=PROBE_SECONDS)

    async def _ready(self, config: ServerConfig) -> Session:
        session = self._session
        if session and session.config != config:
            session.close()
            session = self.problem = None
        may_start = not self.problem or time.monotonic() > self._started_at + RETRY_SECONDS
        if session is None or (session.settled.is_set() and not session.client and may_start):
            session = self._session = Session(config)
            self._started_at = time.monotonic()
        with suppress(TimeoutError):
            patience = self._started_at + RETRY_WAIT_SECONDS - time.monotonic()
            async with asyncio.timeout(patience if self.problem else None):
                await session.settled.wait()
        self.problem = None if session.client else session.problem or self.problem
        if not session.client:
            raise BotworkerError(self.problem or "its server went away")
        return session

    def _start_probe(self, session: Session) -> asyncio.Future[None]:
        """Read the list of tools anew, and end a server that does not give it.

        A server that still has calls under way may only be busy, and is left to finish them.
        """

        async def probe() -> None:
            while client := session.client:
                was_busy = bool(self._calls)
                with suppress(Exception):
                    async with asyncio.timeout(PROBE_SECONDS):
                        await session.list_tools(client)
                        return
                if was_busy:
                    await asyncio.sleep(0.2)
                else:
                    session.close()

        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(probe(), context=Context())
        return asyncio.shield(self._probe)


def _prepare(server: _Server, config: ServerConfig, tool: mcp.Tool, written: dict[str, Any]) -> Run:
    # A schema that we cannot apply is left to its server. The empty registry fetches no `$ref`.
    problem = None
    with suppress(Exception):
        kind: Any = jsonschema.validators.validator_for(tool.input_schema)
        checker = kind(tool.input_schema, registry=referencing.Registry())
        problem = jsonschema.exceptions.best_match(checker.iter_errors(written))
    if problem:
        raise ToolError(f"Bad arguments: {problem.json_path}: {problem.message}")

    def run(_: ToolContext) -> str:
        return _on_loop(server.call(config, tool.name, written))

    return run


def _on_loop(work: Coroutine[Any, Any, T]) -> T:
    with _first_use:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(work, loop).result()


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="mcp", daemon=True).start()

    async def close_all() -> None:
        await asyncio.gather(*(server.close() for server in _servers.values()))

    atexit.register(lambda: _on_loop(close_all()))
    return loop
