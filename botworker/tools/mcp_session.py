"""One run of an MCP server: from starting or reaching it, until it is closed or dies."""

import asyncio
import logging
import os
import sys
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import Context, ContextVar
from pathlib import Path
from typing import Any, TextIO

import httpx2
import mcp
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from botworker.core.text import explanation
from botworker.tools.mcp_file import ServerConfig

START_SECONDS = 30
MAX_PAGES = 50

logging.getLogger("mcp").setLevel(logging.CRITICAL)  # Its messages quote URLs and raw replies.

http_statuses: ContextVar[list[int]] = ContextVar("http_statuses")
"""A caller sets a list here to learn its request's HTTP status, which the SDK's errors omit."""


class Session:
    """Used only on the event loop. One task owns the client, as anyio requires."""

    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.client: mcp.Client | None = None
        self.tools: list[mcp.Tool] = []
        self.problem: str | None = None
        self.settled = asyncio.Event()
        """Set once the server is ready, or has failed to start."""
        self._closing = asyncio.Event()
        self._last_words: deque[str] = deque(maxlen=3)
        self.task = asyncio.create_task(self._run(), context=Context())

    def close(self) -> None:
        self.client = None
        self._closing.set()

    async def list_tools(self, client: mcp.Client) -> None:
        tools, cursor = [], None
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools += page.tools
            if not (cursor := page.next_cursor):
                break
        self.tools = tools

    async def _run(self) -> None:
        try:
            async with (
                asyncio.timeout(START_SECONDS) as limit,
                mcp.Client(self._transport(), cache=None, validate_tool_results=False) as client,
            ):
                await self.list_tools(client)
                limit.reschedule(None)
                self.client = client
                self.settled.set()
                await self._closing.wait()
        except Exception as error:
            if not self.settled.is_set():
                await asyncio.sleep(0.1)  # For the last lines of a program that has just ended.
                cause = " ".join([_cause_of(error), *self._last_words])
                self.problem = explanation(self.config.scrubbed(cause), 400)
        finally:
            self.client = None
            self.settled.set()

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        config = self.config
        if config.command:
            # The SDK passes on only HOME, PATH and the like. A server that pip has installed
            # beside us is found although our environment is not activated.
            path = os.pathsep.join([os.environ.get("PATH", ""), str(Path(sys.executable).parent)])
            program = mcp.StdioServerParameters(
                command=config.command[0],
                args=config.command[1:],
                env={"PATH": path} | config.env,
                cwd=config.cwd,
            )
            with self._error_output() as errors:
                async with stdio_client(program, errors) as streams:
                    yield streams
        elif config.is_sse:
            async with sse_client(config.url, config.headers) as streams:
                yield streams
        else:
            timeout, hooks = httpx2.Timeout(10, read=None), {"response": [_note_status]}
            async with (
                httpx2.AsyncClient(
                    headers=config.headers, timeout=timeout, event_hooks=hooks
                ) as http,
                # One broken connection must not end the other calls that are under way.
                streamable_http_client(
                    config.url, http_client=http, keep_open_on_network_error=True
                ) as streams,
            ):
                yield streams

    @contextmanager
    def _error_output(self) -> Iterator[TextIO]:
        """Kept out of our log, since a server may print its secrets."""
        reading, writing = os.pipe()

        def read() -> None:
            with os.fdopen(reading, errors="replace") as lines:
                while line := lines.readline(10_000):
                    self._last_words.append(line)

        threading.Thread(target=read, name="mcp-errors", daemon=True).start()
        with os.fdopen(writing, "w") as errors:
            yield errors


async def _note_status(response: httpx2.Response) -> None:
    if response.request.method == "POST":
        http_statuses.get([]).append(response.status_code)


def _cause_of(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it was not ready within {START_SECONDS} s."
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"{error or type(error).__name__}."
