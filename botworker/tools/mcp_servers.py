"""Using MCP servers from a worker's threads. Each is started when it is first needed."""

import asyncio
import atexit
import json
import threading
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar

import jsonschema
import mcp
import referencing
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError

from botworker.core.errors import BotworkerError
from botworker.tools.entry import Run, ToolEntry
from botworker.tools.mcp_file import ServerConfig
from botworker.tools.mcp_session import Session
from botworker.tools.tool import OutcomeUnknown, ToolContext, ToolError
from config.settings import settings

T = TypeVar("T")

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
    return [
        ToolEntry(
            f"{config.name}.{tool.name}",
            config.name,
            tool.description or tool.title or tool.name,
            tool.input_schema,
            partial(_prepare, server, config, tool),
        )
        for tool in tools
    ]


class _Server:
    def __init__(self) -> None:
        self.problem: str | None = None
        self._session: Session | None = None
        self._started_at = 0.0
        self._calls = 0
        self._probe: asyncio.Task[None] | None = None

    async def tools(self, config: ServerConfig) -> list[mcp.Tool]:
        # A server that is busy may be slow to answer, and its calls will show whether it lives.
        if self._session and not self._calls:
            await self._start_probe(self._session)
        return (await self._ready(config)).tools

    async def call(self, config: ServerConfig, name: str, arguments: dict[str, Any]) -> str:
        try:
            session = await self._ready(config)
        except BotworkerError as error:
            raise ToolError(f"The tool was not run: {error}") from None
        assert session.client
        seconds, self._calls = settings().tool_seconds, self._calls + 1
        try:
            async with asyncio.timeout(seconds):
                result = await session.client.call_tool(name, arguments)
        except (TimeoutError, RequestTimeoutError):
            self._start_probe(session)
            raise OutcomeUnknown(f"it did not answer within {seconds:g} s") from None
        except ConnectionClosedError:
            session.close()
            raise OutcomeUnknown("its server went away") from None
        except MCPError as error:
            raise ToolError(config.scrubbed(str(error))) from None
        except Exception:
            raise OutcomeUnknown("its answer could not be read") from None
        finally:
            self._calls -= 1
        text = config.scrubbed(_text_of(result))
        if result.is_error:
            raise ToolError(text)
        return text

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
        """Read the list of tools anew, and end a server that does not give it."""

        async def probe() -> None:
            try:
                async with asyncio.timeout(PROBE_SECONDS):
                    if session.client:
                        await session.list_tools(session.client)
            except Exception:
                session.close()

        if self._probe is None or self._probe.done():
            self._probe = asyncio.create_task(probe())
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


def _text_of(result: Any) -> str:
    texts = []
    for part in result.content:
        text = getattr(getattr(part, "resource", part), "text", None)
        link = str(part.uri) if part.type == "resource_link" else None
        texts.append(text if text is not None else link or f"[{part.type} content is not shown]")
    if not texts and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(texts)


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
