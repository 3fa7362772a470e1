"""Reading a streamed response. An answer has hundreds of pieces, so every call here counts."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import httpx2

LONGEST_PAUSE_SECONDS = 0.25
SHARE_OF_AGE = 1 / 5
SECONDS_PER_OTHER_STREAM = 0.004

_writing: set[object] = set()


@contextmanager
def in_batches(
    response: httpx2.Response, on_text: Callable[[str], None]
) -> Iterator[Callable[[str], None]]:
    """Gives the `on_text` to use. After the first text, the pieces are left to pile up.

    Waking a thread costs far more than reading a piece, so a reader that has caught up pauses.
    It does so in the socket's `read`, which is called only once all earlier bytes are parsed.
    """
    socket: Any = response.extensions["network_stream"]
    read_now, first_at = socket.read, 0.0

    def read(max_bytes: int, timeout: float | None = None) -> Any:
        if not socket.get_extra_info("is_readable"):
            time.sleep(pause_for(time.monotonic() - first_at, len(_writing) - 1))
        return read_now(max_bytes, timeout)

    def add(piece: str) -> None:
        nonlocal first_at
        if not first_at:
            first_at, socket.read = time.monotonic(), read
            _writing.add(socket)
        on_text(piece)

    try:
        yield add
    finally:
        vars(socket).pop("read", None)
        _writing.discard(socket)


def pause_for(age: float, other_streams: int) -> float:
    """A pause can delay the answer's end, so it is short for a young answer on a quiet worker."""
    seconds = max(age * SHARE_OF_AGE, other_streams * SECONDS_PER_OTHER_STREAM)
    return min(seconds, LONGEST_PAUSE_SECONDS)


def lines_in(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """As bytes, since text also breaks at characters such as U+0085, which JSON leaves as is."""
    rest = b""
    for chunk in chunks:
        whole, newline, rest = (rest + chunk).rpartition(b"\n")
        yield from (whole + newline).splitlines()
    yield from rest.splitlines()


def event_data_in(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The data of each complete server-sent event. httpx2's own reader costs far more CPU."""
    data: list[bytes] = []
    for line in lines_in(chunks):
        if line.startswith(b"data:"):
            data.append(line[5:].removeprefix(b" "))
        elif data and not line:
            yield b"\n".join(data)
            data = []
