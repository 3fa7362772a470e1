"""This host's copy of a base, as an index file. It is made from Postgres when it is needed."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from sqlalchemy import Connection, text

from botworker import database
from botworker.core.errors import NotFound
from botworker.knowledge.chunks import UPLOADED, Chunk
from botworker.knowledge.index import FORMAT, Index, shared_index, write_index
from config.settings import home

_VERSION = database.Statement(
    "SELECT version, indexed_with FROM botworker.knowledge_bases WHERE name = lower(:name)"
)
_DOCUMENTS = text("""
    SELECT s.base_id, s.id, s.kind, d.name, d.url, d.chunks FROM botworker.knowledge_documents d
    JOIN botworker.knowledge_sources s ON s.id = d.source_id
    JOIN botworker.knowledge_bases b ON b.id = s.base_id WHERE b.name = :name ORDER BY s.id, d.name
""")
_VECTORS = text("""
    SELECT key, vectors FROM botworker.knowledge_vectors WHERE base_id = :id AND key = ANY(:keys)
""")

_copying: dict[str, Future[None]] = {}
_lock = threading.Lock()


def index_of(name: str, patience: float | None = None) -> Index | None:
    """None if the copy is not ready within `patience` seconds, and an older one is not at hand."""
    name = name.lower()
    with database.connect() as db:
        base = _VERSION.first(db, {"name": name})
    if base is None:
        raise NotFound(f"There is no knowledge base named {name!r}.")
    if base.version is None:
        raise NotFound(f"The knowledge base {name!r} has no content yet.")
    file = _file(name, base.version)
    if not file.exists():
        with suppress(TimeoutError):
            _start_copying(name).result(patience)
    for found in (file, *_copies(name)):
        with suppress(NotFound, FileNotFoundError):  # A newer copy may just have replaced it.
            return shared_index(found, key=file.with_name(name))
    return None


def _file(name: str, version: object) -> Path:
    return home().folder("knowledge") / f"{name}.{version}.v{FORMAT}.base"


def _copies(name: str) -> list[Path]:
    return list(home().folder("knowledge").glob(f"{name}.*.base"))


def _start_copying(name: str) -> Future[None]:
    def run(future: Future[None]) -> None:
        try:
            _copy(name)
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)

    with _lock:
        if name not in _copying or _copying[name].done():
            _copying[name] = Future()
            threading.Thread(target=run, args=(_copying[name],), daemon=True).start()
        return _copying[name]


def _copy(name: str) -> None:
    with FileLock(home().folder("knowledge") / f"{name}.lock"), database.transaction() as db:
        # One snapshot, so that a refresh which ends meanwhile takes no vector away.
        db.execute(text("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"))
        db.execute(text("SET LOCAL idle_in_transaction_session_timeout = '10min'"))
        base = _VERSION.first(db, {"name": name})
        if base and not (file := _file(name, base.version)).exists():
            write_index(file, _entries(db, name), base.indexed_with)
            for older in set(_copies(name)) - {file}:
                older.unlink(missing_ok=True)


def _entries(db: Connection, name: str) -> Iterator[tuple[Chunk, bytes]]:
    for document in db.execute(_DOCUMENTS, {"name": name}).all():
        keys = {"id": document.base_id, "keys": [one["key"] for one in document.chunks]}
        vectors = {key: value for key, value in db.execute(_VECTORS, keys)}  # noqa: C416
        url = f"{UPLOADED}{document.id}" if document.kind == "uploads" else document.url
        for one in document.chunks:
            link = url + one["link"] if url else ""
            yield Chunk(document.name, one["heading"], one["content"], link), vectors[one["key"]]
