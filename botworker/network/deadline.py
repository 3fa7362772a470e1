"""HTTP with a deadline for the whole exchange, and a limit on the size of its response.

An HTTP client's time-out applies to each read, so a trickling response outlives it, and Celery's
thread pool ignores time limits. A watchdog thread shuts the socket of an overdue exchange instead.
"""

import math
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any
from weakref import WeakSet

import httpx2

_deadlines: dict["BoundedClient", float] = {}
_lock = threading.Lock()


class TooLarge(Exception):
    """The response, once decompressed, is larger than its limit."""


class _Stream(httpx2.SyncByteStream):
    def __init__(self, chunks: Iterator[bytes], close: Callable[[], None]) -> None:
        self._chunks, self._close = chunks, close

    def __iter__(self) -> Iterator[bytes]:
        return self._chunks

    def close(self) -> None:
        self._close()


class BoundedClient:
    """An HTTP client for one exchange at a time."""

    def __init__(self, check_peer: Callable[[str], None] | None = None) -> None:
        """`check_peer` gets the address of each new connection, and may raise to refuse it."""
        self._check_peer = check_peer
        self.client = httpx2.Client(
            verify=_trust(), event_hooks={"request": [self._observe], "response": [self._meter]}
        )
        self.request_sent = False
        self._sockets: WeakSet[socket.socket] = WeakSet()
        self._overdue = False
        self._bytes_left = math.inf
        self._began = self._seconds = 0.0

    @contextmanager
    def limit(self, seconds: float, max_bytes: float = math.inf) -> Iterator[None]:
        """Raise `TimeoutError` or `TooLarge` if the block's exchange passes a limit."""
        self.request_sent = self._overdue = False
        self._bytes_left = max_bytes
        with _lock:
            _start_watchdog()
            self._began, self._seconds = time.monotonic(), seconds
            _deadlines[self] = self._began + seconds
        try:
            yield
        finally:
            with _lock:
                del _deadlines[self]
            # Whatever a cut socket looked like to the client, the cause was the deadline.
            if self._overdue:
                raise TimeoutError(f"no complete answer within {self._seconds:.0f} s")
            if self._bytes_left < 0:
                raise TooLarge(f"the answer is larger than {max_bytes:,} bytes")

    def extend(self, seconds: float) -> None:
        """Give the current exchange this long in all."""
        with _lock:
            self._seconds, _deadlines[self] = seconds, self._began + seconds

    def interrupt(self) -> None:
        """End the current exchange now, from any thread."""
        with _lock:
            if self in _deadlines:
                self.cut()

    def hang_up(self) -> None:
        """Make the next exchange open a new connection."""
        with _lock:
            self._shut_sockets()

    def cut(self) -> None:
        self._overdue = True
        self._shut_sockets()

    def _shut_sockets(self) -> None:
        for open_socket in self._sockets:
            with suppress(OSError):
                # The plain method: the TLS one would pull state from under the reading thread.
                socket.socket.shutdown(open_socket, socket.SHUT_RDWR)

    def _observe(self, request: httpx2.Request) -> None:
        request.extensions["trace"] = self._trace

    def _meter(self, response: httpx2.Response) -> None:
        """Put a counting stream under the response, since the SDKs read an error's body whole."""
        if self._bytes_left == math.inf:
            return
        assert isinstance(response.stream, httpx2.SyncByteStream)
        chunks: Iterable[bytes] = response.stream
        # What counts is the decompressed size, so decompression has to come before the count.
        if encoding := response.headers.pop("content-encoding", None):
            headers = {"content-encoding": encoding}
            chunks = httpx2.Response(200, headers=headers, stream=response.stream).iter_bytes()
        response.stream = _Stream(self._counted(chunks), response.stream.close)

    def _counted(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._bytes_left -= len(chunk)
            if self._bytes_left < 0:
                raise TooLarge
            yield chunk

    def _trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            opened = info["return_value"].get_extra_info("socket")
            if self._check_peer:
                self._check_peer(opened.getpeername()[0])
            with _lock:
                self._sockets.add(opened)
        elif event.endswith("send_request_body.started") and info["request"].method != b"CONNECT":
            self.request_sent = True


@cache
def _trust() -> ssl.SSLContext:
    # Loading the certificates is most of what a new client costs.
    return httpx2.create_ssl_context()


@cache
def _start_watchdog() -> None:
    threading.Thread(target=_watch, name="deadlines", daemon=True).start()


def _watch() -> None:
    while True:
        time.sleep(0.1)
        with _lock:
            now = time.monotonic()
            for http, deadline in _deadlines.items():
                if deadline <= now:
                    http.cut()
