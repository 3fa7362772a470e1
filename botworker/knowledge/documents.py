"""Finding the files to index, and reading them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from botworker.core.errors import BotworkerError
from botworker.core.text import storable
from botworker.knowledge.chunks import Chunk, chunks_of
from botworker.knowledge.formats import READERS

MAX_FILE_BYTES = 10_000_000


def find_documents(places: Sequence[Path]) -> dict[str, Path]:
    """Files by the name that a bot cites them by: their path from the folders' common parent."""
    places = [Path(os.path.abspath(place)) for place in places]  # noqa: PTH100 (keeps links)
    files = sorted({file for place in places for file in _files_in(place)})
    if not files:
        raise BotworkerError(
            f"No files ending in {', '.join(READERS)} are in {', '.join(map(str, places))}."
        )
    base = os.path.commonpath([place if place.is_dir() else place.parent for place in places])
    return {storable(str(file.relative_to(base))): file for file in files}


def read_chunks(documents: Mapping[str, Path]) -> list[Chunk]:
    chunks: list[Chunk] = []
    for source, file in documents.items():
        text = _text_of(file)
        try:
            chunks += chunks_of(source, READERS[file.suffix.lower()](text))
        except BotworkerError as error:
            raise BotworkerError(f"Cannot read {file}: {error}.") from None
    return chunks


def _files_in(place: Path) -> Iterator[Path]:
    if place.is_file():
        if place.suffix.lower() not in READERS:
            raise BotworkerError(f"{place} does not end in one of {', '.join(READERS)}.")
        yield place
        return
    for folder, folders, names in os.walk(place, onerror=_unreadable):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for file in (Path(folder, name) for name in names if not name.startswith(".")):
            if file.suffix.lower() in READERS and file.is_file():
                yield file


def _unreadable(error: OSError) -> None:
    raise BotworkerError(f"Cannot read {error.filename}: {error.strerror}.")


def _text_of(file: Path) -> str:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise BotworkerError(f"{file} is larger than {MAX_FILE_BYTES // 10**6} MB. Split it.")
    try:
        return storable(file.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError as error:
        raise BotworkerError(f"{file} is not UTF-8 (at byte {error.start}). Convert it.") from None
