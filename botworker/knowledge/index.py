"""The index file: BinktermPHP's two tables, and in ours two more for words and sentences."""

import threading
from collections.abc import Iterable
from contextlib import closing
from functools import lru_cache
from pathlib import Path
from typing import Any

import apsw

from botworker.core.errors import BotworkerError, NotFound
from botworker.core.text import storable
from botworker.knowledge.chunks import Chunk
from botworker.knowledge.embedding import DIMENSIONS

# Raise it when the same chunk would get another vector, so that old vectors are not reused.
FORMAT = 2
VECTOR_BYTES = DIMENSIONS * 4

_SCHEMA = f"""
    PRAGMA user_version = {FORMAT};
    CREATE TABLE chunks (id INTEGER PRIMARY KEY, source TEXT, heading_context TEXT, content TEXT);
    CREATE VIRTUAL TABLE chunks_vec USING vec0(embedding FLOAT[{DIMENSIONS}]);
    CREATE TABLE sentences (chunk_id INTEGER, embedding BLOB);
    CREATE INDEX sentences_by_chunk ON sentences (chunk_id);
    CREATE VIRTUAL TABLE chunks_fts USING fts5(heading_context, content,
        content = chunks, content_rowid = id, tokenize = 'porter unicode61');
"""
_CHUNKS = "SELECT id, source, heading_context, content FROM chunks"


class BadIndex(BotworkerError):
    """The file is not an index, or is damaged."""


class Index:
    """A read-only connection that threads take turns with."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        try:
            self._db = _connect(path, apsw.SQLITE_OPEN_READONLY)
        except apsw.Error as error:
            raise BadIndex(f"Cannot open the index {path}: {error}") from None
        tables = {name for (name,) in self._rows("SELECT name FROM sqlite_schema")}
        if not {"chunks", "chunks_vec"} <= tables:
            raise BadIndex(f"{path} is not a usable index: it lacks chunks or chunks_vec")
        self.has_full_text = "chunks_fts" in tables
        self.has_sentences = "sentences" in tables
        self.is_current_format = self._rows("PRAGMA user_version") == [(FORMAT,)]

    def close(self) -> None:
        self._db.close()

    def nearest(self, vector: bytes, count: int) -> list[int]:
        query = "SELECT rowid FROM chunks_vec WHERE embedding MATCH ? AND k = ? ORDER BY distance"
        return [id_ for (id_,) in self._rows(query, vector, count)]

    def matching(self, expression: str, count: int) -> list[int]:
        if not (expression and self.has_full_text):
            return []
        query = "SELECT rowid FROM chunks_fts WHERE chunks_fts MATCH ? ORDER BY rank LIMIT ?"
        return [id_ for (id_,) in self._rows(query, expression, count)]

    def similarity(self, id_: int, vector: bytes) -> float:
        query = "SELECT 1 - vec_distance_cosine(embedding, ?) FROM chunks_vec WHERE rowid = ?"
        return next((cosine or 0.0 for (cosine,) in self._rows(query, vector, id_)), 0.0)

    def by_closest_sentence(self, ids: list[int], vector: bytes) -> list[int]:
        if not self.has_sentences:
            return []
        query = f"""
            SELECT chunk_id FROM sentences WHERE chunk_id IN ({", ".join("?" * len(ids))})
            GROUP BY chunk_id ORDER BY min(vec_distance_cosine(embedding, ?))
        """
        return [id_ for (id_,) in self._rows(query, *ids, vector)]

    def vectors(self, id_: int) -> bytes:
        """The chunk's vector, then those of its sentences."""
        rows = self._rows("SELECT embedding FROM chunks_vec WHERE rowid = ?", id_)
        rows += self._rows("SELECT embedding FROM sentences WHERE chunk_id = ?", id_)
        return b"".join(vector for (vector,) in rows)

    def chunks(self, ids: list[int] | None = None) -> dict[int, Chunk]:
        where = "" if ids is None else f" WHERE id IN ({', '.join('?' * len(ids))})"
        rows = self._rows(f"{_CHUNKS}{where} ORDER BY id", *(ids or ()))
        return {id_: Chunk(*(storable(str(text or "")) for text in row)) for id_, *row in rows}

    def _rows(self, query: str, *values: int | str | bytes) -> list[Any]:
        try:
            with self._lock:
                return self._db.execute(query, values).fetchall()
        except (apsw.Error, UnicodeDecodeError) as error:
            raise BadIndex(f"{self.path} is not a usable index: {error}") from None


_opening = threading.Lock()


def shared_index(path: Path) -> Index:
    """This process's connection to the file that is at `path` now.

    A search that began before a swap ends on the old file, which closes with its last user.
    """
    if not path.is_file():
        raise NotFound(f"There is no index at {path}. `botworker rag build` makes one.")
    with _opening:
        status, slot = path.stat(), _slot(path)
        version = (status.st_ino, status.st_mtime_ns, status.st_size)
        if version not in slot:
            slot.clear()
            slot[version] = Index(path)
        return slot[version]


@lru_cache(maxsize=64)
def _slot(_path: Path) -> dict[tuple[int, int, int], Index]:
    return {}


def write_index(path: Path, entries: Iterable[tuple[Chunk, bytes]]) -> None:
    """Replace the index in one step. Entries are as `Index.vectors` gives them.

    The caller keeps other writers away.
    """
    draft = path.with_name(path.name + ".draft")
    draft.unlink(missing_ok=True)  # Left by a build that was killed.
    try:
        with closing(_connect(draft, apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE)) as db:
            db.pragma("journal_mode", "memory")
            with db:
                db.execute(_SCHEMA)
                for id_, (chunk, vectors) in enumerate(entries, 1):
                    starts = range(0, len(vectors), VECTOR_BYTES)
                    vector, *others = (vectors[at : at + VECTOR_BYTES] for at in starts)
                    db.executemany(
                        "INSERT INTO sentences VALUES (?, ?)", [(id_, v) for v in others]
                    )
                    row = (id_, chunk.source, chunk.heading, chunk.content)
                    db.execute("INSERT INTO chunks VALUES (?, ?, ?, ?)", row)
                    db.execute(
                        "INSERT INTO chunks_vec (rowid, embedding) VALUES (?, ?)", (id_, vector)
                    )
                db.execute("INSERT INTO chunks_fts (chunks_fts) VALUES ('rebuild')")
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    except apsw.Error as error:
        raise BotworkerError(f"Cannot write the index {path}: {error}") from None
    finally:
        draft.unlink(missing_ok=True)


def _connect(path: Path, flags: int) -> apsw.Connection:
    import sqlite_vec  # Loads numpy.

    db = apsw.Connection(str(path), flags=flags)
    db.set_busy_timeout(2000)
    db.enable_load_extension(True)
    db.load_extension(sqlite_vec.loadable_path())
    db.enable_load_extension(False)
    return db
