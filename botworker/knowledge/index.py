"""The index file: BinktermPHP's two tables, and in ours more for words and the model."""

import os
import threading
from collections.abc import Iterable
from contextlib import closing, nullcontext
from functools import lru_cache
from itertools import accumulate, chain, islice
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import apsw

from botworker.core.errors import BotworkerError, NotFound
from botworker.core.text import storable
from botworker.knowledge.chunks import Chunk
from botworker.knowledge.embedding import DIMENSIONS, MODEL, EmbeddingUnavailable, Hosted, embed
from botworker.knowledge.terms import UNSPACED, expression, searchable

FORMAT = 3
# In these formats the same chunk gets the same vectors, so a build can reuse them.
_SAME_VECTORS = (2, 3)
VECTOR_BYTES = DIMENSIONS * 4
CONNECTIONS = min(os.cpu_count() or 1, 4)
# Ranking by words costs time for each chunk that has one, and the commonest words say the least.
MAX_RANKED_BY_WORDS = 4000

_WORDS = """CREATE VIRTUAL TABLE chunks_fts
    USING fts5(heading_context, content, content = '', tokenize = 'porter unicode61')"""
_SCHEMA = f"""
    PRAGMA user_version = {FORMAT};
    CREATE TABLE chunks (
        id INTEGER PRIMARY KEY, source TEXT, heading_context TEXT, content TEXT, link TEXT);
    CREATE VIRTUAL TABLE chunks_vec USING vec0(embedding FLOAT[{{dimensions}}]);
    CREATE TABLE model (name TEXT);
    {_WORDS};
"""


class BadIndex(BotworkerError):
    """The file is not an index, or is damaged."""


class Index:
    """Read-only. Several threads can search it at once."""

    def __init__(self, path: Path) -> None:
        self.path, self._loading = path, threading.Lock()
        try:
            # All now, since a later one might open the file that has replaced this one.
            self._all = [_connect(path, apsw.SQLITE_OPEN_READONLY) for _ in range(CONNECTIONS)]
        except apsw.Error as error:
            raise BadIndex(f"Cannot open the index {path}: {error}") from None
        self._idle: SimpleQueue[apsw.Connection] = SimpleQueue()
        for db in self._all:
            self._idle.put(db)
        tables = {name for (name,) in self._rows("SELECT name FROM sqlite_schema")}
        if not {"chunks", "chunks_vec"} <= tables:
            raise BadIndex(f"{path} is not a usable index: it lacks chunks or chunks_vec")
        [(version,)] = self._rows("PRAGMA user_version")
        self.is_current_format = version == FORMAT and "model" in tables
        self.model = self._rows("SELECT name FROM model")[0][0] if self.is_current_format else MODEL
        self.has_our_vectors = version in _SAME_VECTORS and self.model == MODEL
        self._has_words = "chunks_fts" in tables
        self._loaded: tuple[Any, Any, apsw.Connection | None] | None = None

    def close(self) -> None:
        for db in self._all:
            db.close()

    def similarities(self, vector: Any) -> tuple[Any, Any]:
        """The ids of all chunks in ascending order, and the cosine of each with a unit vector."""
        ids, matrix, _ = self._load()
        if not len(ids):
            return ids, matrix[:, 0]
        if len(vector) != matrix.shape[1]:
            raise EmbeddingUnavailable(f"The vectors of {self.model} have changed their length.")
        return ids, matrix @ vector

    def matching(self, terms: list[str], operator: str, count: int) -> list[int]:
        ids, _, words = self._load()
        found = "SELECT rowid FROM chunks_fts WHERE chunks_fts MATCH ?"
        if operator == "OR" and len(ids) > MAX_RANKED_BY_WORDS:
            counting = f"SELECT count(*) FROM ({found} LIMIT {MAX_RANKED_BY_WORDS + 1})"
            sizes = {t: self._rows(counting, expression([t], ""), on=words)[0][0] for t in terms}
            rarest = sorted(terms, key=sizes.__getitem__)
            totals = accumulate(sizes[term] for term in rarest)
            terms = [t for t, n in zip(rarest, totals, strict=True) if n <= MAX_RANKED_BY_WORDS]
        if not terms:
            return []
        # Ranking costs far more than finding, and is needless to learn whether there is any.
        query = f"{found} {'ORDER BY rank' if count > 1 else ''} LIMIT ?"
        return [id_ for (id_,) in self._rows(query, expression(terms, operator), count, on=words)]

    def closest_sentences(self, ids: list[int], vector: bytes) -> dict[int, float]:
        """The cosine of each chunk's closest sentence. It runs the model, so ask for few."""
        import numpy as np

        asked = np.frombuffer(vector, np.float32)
        return {
            id_: float((embed(chunk.sentences, self.model) @ asked).max(initial=0))
            for id_, chunk in self.chunks(ids).items()
        }

    def vectors(self, id_: int) -> bytes:
        return bytes(self._rows("SELECT embedding FROM chunks_vec WHERE rowid = ?", id_)[0][0])

    def chunks(self, ids: list[int] | None = None) -> dict[int, Chunk]:
        where = "" if ids is None else f"WHERE id IN ({', '.join('?' * len(ids))})"
        link = "link" if self.is_current_format else "NULL"
        query = (
            f"SELECT id, source, heading_context, content, {link} FROM chunks {where} ORDER BY id"
        )
        rows = self._rows(query, *(ids or ()))
        return {id_: Chunk(*(storable(str(text or "")) for text in row)) for id_, *row in rows}

    def _load(self) -> tuple[Any, Any, apsw.Connection | None]:
        """The vectors in memory, where a scan is several times faster than in the file."""
        import numpy as np

        with self._loading:
            if self._loaded is None:
                rows = sorted(self._rows("SELECT rowid, embedding FROM chunks_vec"))
                size = len(rows[0][1]) if rows and Hosted.named(self.model) else VECTOR_BYTES
                if any(len(vector) != size for _, vector in rows):
                    raise BadIndex(f"{self.path} was built with another embedding model")
                matrix = np.frombuffer(bytearray().join(row[1] for row in rows), np.float32)
                matrix = matrix.reshape(-1, size // 4)
                matrix /= np.sqrt(np.einsum("ij,ij->i", matrix, matrix)).clip(1e-9)[:, None]
                self._loaded = np.array([row[0] for row in rows]), matrix, self._own_words()
            return self._loaded

    def _own_words(self) -> apsw.Connection | None:
        """For an older file that has no words to search, or no Chinese or Japanese ones."""
        unspaced = f"SELECT 1 FROM chunks WHERE content GLOB '*[{UNSPACED}]*' LIMIT 1"
        if self.is_current_format or (self._has_words and not self._rows(unspaced)):
            return None
        db = apsw.Connection(":memory:")
        with db:
            db.execute(_WORDS)
            for id_, chunk in self.chunks().items():
                _add_words(db, id_, chunk)
        return db

    def _rows(
        self, query: str, *values: int | str | bytes, on: apsw.Connection | None = None
    ) -> list[Any]:
        db = self._idle.get()
        try:
            with self._loading if on else nullcontext():
                return (on or db).execute(query, values).fetchall()
        except (apsw.Error, UnicodeDecodeError) as error:
            raise BadIndex(f"{self.path} is not a usable index: {error}") from None
        finally:
            self._idle.put(db)


_opening = threading.Lock()


def shared_index(path: Path, key: Path | None = None) -> Index:
    """This process's connection to the file that is at `path` now.

    A search that began before a swap ends on the old file, which closes with its last user.
    Files with the same `key` replace one another.
    """
    if not path.is_file():
        raise NotFound(f"There is no index at {path}. `botworker rag build` makes one.")
    with _opening:
        status, slot = path.stat(), _slot(key or path)
        version = (status.st_ino, status.st_mtime_ns, status.st_size)
        if version not in slot:
            slot.clear()
            slot[version] = Index(path)
        return slot[version]


@lru_cache(maxsize=64)
def _slot(_path: Path) -> dict[tuple[int, int, int], Index]:
    return {}


def write_index(path: Path, entries: Iterable[tuple[Chunk, bytes]], model: str = MODEL) -> None:
    """Replace the index in one step. Entries are as `Index.vectors` gives them.

    The caller keeps other writers away.
    """
    rest = iter(entries)
    first = list(islice(rest, 1))
    size = len(first[0][1]) if first and Hosted.named(model) else VECTOR_BYTES
    draft = path.with_name(path.name + ".draft")
    draft.unlink(missing_ok=True)  # Left by a build that was killed.
    try:
        with closing(_connect(draft, apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE)) as db:
            db.pragma("journal_mode", "memory")
            with db:
                db.execute(_SCHEMA.format(dimensions=size // 4))
                db.execute("INSERT INTO model VALUES (?)", (model,))
                for id_, (chunk, stored) in enumerate(chain(first, rest), 1):
                    # Earlier releases stored the vectors of a chunk's sentences after its own.
                    vector = stored[:size]
                    row = (id_, chunk.source, chunk.heading, chunk.content, chunk.link)
                    db.execute("INSERT INTO chunks VALUES (?, ?, ?, ?, ?)", row)
                    _add_words(db, id_, chunk)
                    db.execute(
                        "INSERT INTO chunks_vec (rowid, embedding) VALUES (?, ?)", (id_, vector)
                    )
                db.execute("INSERT INTO chunks_fts (chunks_fts) VALUES ('optimize')")
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except apsw.Error as error:
        raise BotworkerError(f"Cannot write the index {path}: {error}") from None
    finally:
        draft.unlink(missing_ok=True)


def _add_words(db: apsw.Connection, id_: int, chunk: Chunk) -> None:
    insert = "INSERT INTO chunks_fts (rowid, heading_context, content) VALUES (?, ?, ?)"
    db.execute(insert, (id_, searchable(chunk.heading), searchable(chunk.content)))


def _connect(path: Path, flags: int) -> apsw.Connection:
    import sqlite_vec  # Loads numpy.

    db = apsw.Connection(str(path), flags=flags)
    db.set_busy_timeout(2000)
    db.enable_load_extension(True)
    db.load_extension(sqlite_vec.loadable_path())
    db.enable_load_extension(False)
    return db
