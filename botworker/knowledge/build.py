"""Bringing an index up to date with its documents."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from botworker.core.errors import BotworkerError
from botworker.knowledge.chunks import Chunk
from botworker.knowledge.documents import OnSkip, read_chunks
from botworker.knowledge.embedding import MODEL, embed
from botworker.knowledge.index import BadIndex, Index, write_index

BATCH = 32
LOCK_WAIT_SECONDS = 30

Progress = Callable[[int, int], None]
"""Told how many chunks are done, and how many there are."""


class BeingBuilt(BotworkerError):
    """Another process holds the index's lock."""


@dataclass(frozen=True)
class Built:
    files: int
    chunks: int
    embedded: int


def build_index(
    path: Path,
    documents: Mapping[str, Path],
    progress: Progress = lambda _done, _total: None,
    wait_seconds: float = LOCK_WAIT_SECONDS,
    on_skip: OnSkip = lambda *_: None,
) -> Built:
    """Afterwards the index holds exactly these documents. A failure leaves it as it was."""
    chunks = read_chunks(documents, on_skip)
    if not chunks:
        raise BotworkerError("The files hold no text to index.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(f"{path}.lock", timeout=wait_seconds))
        except Timeout:
            raise BeingBuilt(f"Another process is building {path}.") from None
        old = stack.enter_context(closing(_existing(path))) if path.exists() else None
        kept = old.chunks() if old and old.has_our_vectors else {}
        known = {chunk.embedded_text: id_ for id_, chunk in kept.items()}

        def entries() -> Iterator[tuple[Chunk, bytes]]:
            for start in range(0, len(chunks), BATCH):
                progress(start, len(chunks))
                batch = chunks[start : start + BATCH]
                changed = [chunk for chunk in batch if chunk.embedded_text not in known]
                fresh = vectors_of(changed)
                for chunk in batch:
                    if old and chunk.embedded_text in known:
                        yield chunk, old.vectors(known[chunk.embedded_text])
                    else:
                        yield chunk, fresh[chunk]

        if list(kept.values()) != chunks or not (old and old.is_current_format):
            write_index(path, entries())
    progress(len(chunks), len(chunks))
    files = len({chunk.source for chunk in chunks})
    return Built(files, len(chunks), sum(c.embedded_text not in known for c in chunks))


def vectors_of(chunks: Sequence[Chunk], model: str = MODEL) -> dict[Chunk, bytes]:
    # Texts of like length together, because each is padded to the longest in its run.
    texts = sorted({chunk.embedded_text for chunk in chunks}, key=len)
    rows = dict(zip(texts, embed(texts, model), strict=True))
    return {chunk: rows[chunk.embedded_text].tobytes() for chunk in chunks}


def _existing(path: Path) -> Index:
    try:
        return Index(path)
    except BadIndex as error:  # A mistyped path must not cost the operator a file.
        raise BadIndex(f"{error}. Remove it, or choose another path.") from None
