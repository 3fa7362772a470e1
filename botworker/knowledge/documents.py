"""Finding the files to index, and reading them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from botworker.core.errors import BotworkerError
from botworker.core.text import storable
from botworker.knowledge.chunks import Chunk
from botworker.knowledge.formats import MAX_FILE_BYTES, READERS, UNKNOWN_FORMAT, chunks_in

OnSkip = Callable[[str, str], object]
"""Is given the name of a file that cannot be used (or words for a part of it), and the reason."""

# Nobody expects these to be read, so naming each would only bury the files that matter.
ASSETS = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".svg", ".ico", ".css", ".js", ".map"}
ASSETS |= {".woff", ".woff2", ".ttf", ".eot", ".mp4", ".pyc"}


def find_documents(places: Sequence[Path]) -> dict[str, Path]:
    """Files by the name that a bot cites them by: their path from the folders' common parent."""
    places = [Path(os.path.abspath(place)) for place in places]  # noqa: PTH100 (keeps links)
    files = sorted({file for place in places for file in _files_in(place)})
    if not any(file.suffix.lower() in READERS for file in files):
        raise BotworkerError(
            f"No files ending in {', '.join(READERS)} are in {', '.join(map(str, places))}."
        )
    base = os.path.commonpath([place if place.is_dir() else place.parent for place in places])
    return {storable(str(file.relative_to(base))): file for file in files}


def read_chunks(documents: Mapping[str, Path], on_skip: OnSkip = lambda *_: None) -> list[Chunk]:
    chunks: list[Chunk] = []
    for source, file in documents.items():
        try:
            chunks += chunks_in(
                source, content_of(file), on_left_out=partial(on_skip, f"a part of {source}")
            )
        except BotworkerError as error:
            on_skip(source, str(error))
    return chunks


def content_of(file: Path, target: Path | None = None) -> bytes:
    """It stops just past the limit of size, which `chunks_in` then reports.

    `target` is where the file's links lead, if that has been checked.
    """
    if file.suffix.lower() not in READERS:
        raise BotworkerError(UNKNOWN_FORMAT)
    try:
        with (target or file).open("rb") as stream:
            return stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BotworkerError(f"it cannot be read: {error.strerror}") from None


def _files_in(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield place
        return
    for folder, folders, names in os.walk(place, onerror=_unreadable):
        folders[:] = [name for name in folders if name[0] != "." and name != "node_modules"]
        for file in (Path(folder, name) for name in names if not name.startswith(".")):
            if file.suffix.lower() not in ASSETS and file.is_file():
                yield file


def _unreadable(error: OSError) -> None:
    raise BotworkerError(f"Cannot read {error.filename}: {error.strerror}.")
