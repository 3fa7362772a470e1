"""Bringing a base up to date with its sources. Beat runs this module as a program of its own.

Vectors are stored as they are made, so a refresh that is interrupted has lost little. The documents
of all sources are replaced in one commit at the end.
"""

import hashlib
import json
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import text

from botworker import database
from botworker.core.errors import BotworkerError
from botworker.core.text import explanation
from botworker.knowledge.answers.search import embed_answers
from botworker.knowledge.bases.losses import Documents, merged
from botworker.knowledge.bases.sources import Fetched, from_folder, from_git, from_uploads
from botworker.knowledge.bases.website.crawl import from_website
from botworker.knowledge.build import BATCH, BeingBuilt, vectors_of
from botworker.knowledge.chunks import Chunk
from botworker.knowledge.embedding import Hosted
from botworker.knowledge.formats import chunks_in
from botworker.knowledge.gap_sorting import sort_gaps
from botworker.knowledge.index import FORMAT
from botworker.knowledge.languages import model_for

LEASE_SECONDS = 15
MAX_CHUNKS = 200_000
# Raise this when a reader gets more out of the same file, so that every file is read again.
READERS_VERSION = 2
# One short answer can be taken for another language.
_ANSWER_CHARS_FOR_A_LANGUAGE = 200

_READERS = {"folder": from_folder, "git": from_git, "uploads": from_uploads}
_OURS = "WHERE id = :id AND token = :token"
_LEASE = f"now() + interval '{LEASE_SECONDS} seconds'"
# A request that comes during the refresh sets `due_at` again, and so gets a refresh of its own.
_CLAIM = text(f"""
    UPDATE botworker.knowledge_bases
    SET problem = CASE WHEN token IS NULL THEN problem ELSE 'the last refresh was interrupted' END,
        token = gen_random_uuid(), lease_until = {_LEASE}, due_at = NULL, progress = 'Starting'
    WHERE name = lower(:name) AND (lease_until IS NULL OR lease_until < now())
    RETURNING id, token, model, is_model_automatic
""")
_RENEW = text(f"""
    UPDATE botworker.knowledge_bases SET lease_until = {_LEASE}, progress = :progress {_OURS}
""")
_FINISH = text(f"""
    UPDATE botworker.knowledge_bases SET token = NULL, lease_until = NULL, problem = :problem,
        version = CASE WHEN :has_changed THEN gen_random_uuid() ELSE version END,
        indexed_with = CASE WHEN :has_changed THEN model ELSE indexed_with END,
        refreshed_at = CASE WHEN CAST(:problem AS text) IS NULL THEN now() ELSE refreshed_at END,
        due_at = coalesce(due_at, now() + CASE WHEN refresh_hours > 0 THEN interval '1 hour'
            * CASE WHEN CAST(:problem AS text) IS NULL THEN refresh_hours ELSE 1 END END)
    {_OURS}
""")
_CHOOSE = text(f"UPDATE botworker.knowledge_bases SET model = :model {_OURS}")
_CHOOSE_LOCAL = text(f"UPDATE botworker.knowledge_bases SET local_model = :model {_OURS}")
_ANSWERS = text("""
    SELECT question || ' ' || answer FROM botworker.knowledge_answers
    WHERE base_id = :id AND NOT is_draft ORDER BY id
""")
_SOURCES = text("SELECT * FROM botworker.knowledge_sources WHERE base_id = :id ORDER BY id")
_DOCUMENTS = text("""
    SELECT source_id, name, digest, url, chunks, chunk_count, skipped_because, missing_because,
        left_out
    FROM botworker.knowledge_documents WHERE source_id = :id
""")
_SAVE = text("""
    INSERT INTO botworker.knowledge_documents VALUES (:source_id, :name, :digest, :url,
        CAST(:chunks AS jsonb), :chunk_count, :skipped_because, :missing_because, :left_out)
""")
_DROP = text(
    "DELETE FROM botworker.knowledge_documents WHERE source_id = :id AND name = ANY(:names)"
)
_REPORT = text("UPDATE botworker.knowledge_sources SET problem = :problem WHERE id = :id")
_KEYS = text("SELECT key FROM botworker.knowledge_vectors WHERE base_id = :id")
_SAVE_VECTORS = text("""
    INSERT INTO botworker.knowledge_vectors VALUES (:id, :key, :vectors) ON CONFLICT DO NOTHING
""")
_DROP_VECTORS = text("""
    DELETE FROM botworker.knowledge_vectors WHERE base_id = :id AND key = ANY(:keys)
""")


def refresh(name: str, on_progress: Callable[[str], None] = lambda _words: None) -> int:
    """Returns how many chunks were embedded. What went wrong is recorded in the base."""
    with database.connect() as db:
        base = db.execute(_CLAIM, {"name": name}).first()
    if base is None:
        raise BeingBuilt(f"{name} is being refreshed already.")
    run = _Refresh(base, on_progress)
    with run.leased():
        try:
            sort_gaps(name.lower())  # So that it is known how close the old documents came.
            embedded = run.run()
        except Exception as error:
            is_ours = isinstance(error, BotworkerError)
            cause = str(error) if is_ours else f"{type(error).__name__}: {database.cause_of(error)}"
            with database.connect() as db:
                db.execute(_FINISH, run.key | {"problem": explanation(cause), "has_changed": False})
            return 0
    embed_answers(name)
    sort_gaps(name.lower())
    return embedded


class _Refresh:
    def __init__(self, base: Any, on_progress: Callable[[str], None]) -> None:
        self.key, self._model = {"id": base.id, "token": base.token}, base.model
        self._is_model_automatic = base.is_model_automatic
        self._on_progress, self._progress, self._is_lost = on_progress, "Starting", False

    @contextmanager
    def leased(self) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(1):
                with suppress(*database.ERRORS), database.connect_for_upkeep() as db:
                    values = self.key | {"progress": self._progress}
                    self._is_lost = not db.execute(_RENEW, values).rowcount

        threading.Thread(target=renew, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def run(self) -> int:
        with database.connect() as db:
            sources, stored = db.execute(_SOURCES, self.key).all(), set(db.scalars(_KEYS, self.key))
        old, new, problems = {}, {}, {}
        for source in sources:
            with database.connect() as db:
                found = db.execute(_DOCUMENTS, {"id": source.id}).mappings()
                old[source.id] = {row["name"]: dict(row) for row in found}
            new[source.id], problems[source.id] = self._read(source, old[source.id])
        # What was kept of a failing source is embedded too, since the model may have changed.
        documents = [row for rows in new.values() for row in rows.values()]
        if self._is_model_automatic or Hosted.named(self._model):
            self._choose_model([one["content"] for row in documents for one in row["chunks"]])
        wanted: dict[str, Chunk] = {}
        for row in documents:
            row["chunks"] = [self._keyed(one, wanted) for one in row["chunks"]]
        if len(wanted) > MAX_CHUNKS:
            raise BotworkerError(f"it has {len(wanted):,} chunks, and the limit is {MAX_CHUNKS:,}")
        missing = {key: chunk for key, chunk in wanted.items() if key not in stored}
        self._embed(missing)

        failed = (f"{s.location or s.kind}: {problems[s.id]}" for s in sources if problems[s.id])
        with database.transaction() as db:
            ending = {"problem": explanation("; ".join(failed)) or None, "has_changed": new != old}
            if not db.execute(_FINISH, self.key | ending).rowcount:
                return 0
            for id, rows in new.items():
                changed = [row for name, row in rows.items() if row != old[id].get(name)]
                stale = [name for name, row in old[id].items() if row != rows.get(name)]
                db.execute(_DROP, {"id": id, "names": stale})
                for row in changed:
                    db.execute(_SAVE, row | {"chunks": json.dumps(row["chunks"])})
                db.execute(_REPORT, {"id": id, "problem": problems[id]})
            db.execute(_DROP_VECTORS, self.key | {"keys": list(stored - wanted.keys())})
        return len(missing)

    def _read(self, source: Any, old: Documents) -> tuple[Documents, str | None]:
        """The source's documents, and why some or all of them are only the old ones."""
        kept = {name: dict(row) for name, row in old.items()}
        found: Documents = {}
        files: dict[str, Fetched] = {}
        try:
            for file in _files_of(source, old):
                self._report(f"Reading {source.location or source.kind}: {len(found) + 1} files")
                name = file.name[:500]
                found[name] = _document(source.id, file, kept.get(name))
                files[name] = replace(file, content=b"")
        except BeingBuilt:
            raise
        except BotworkerError as error:
            return kept, explanation(str(error), 400)
        are_uploads = source.kind == "uploads"  # Only the operator removes those.
        new, problem = merged(kept, found, files, may_lose_most=are_uploads)
        if not (are_uploads or any(row["chunks"] for row in new.values())):
            problem = problem or "none of its files holds text that can be read"
        return new, problem and explanation(problem, 400)

    def _choose_model(self, passages: list[str]) -> None:
        """With a provider's model, only the local one that compares saved answers and gaps."""
        if not passages:
            with database.connect() as db:
                passages = list(db.scalars(_ANSWERS, self.key))
            if sum(map(len, passages)) < _ANSWER_CHARS_FOR_A_LANGUAGE:
                return
        model = model_for(passages)
        if self._is_model_automatic:
            self._model = model
        with database.connect() as db:
            choose = _CHOOSE if self._is_model_automatic else _CHOOSE_LOCAL
            db.execute(choose, self.key | {"model": model})

    def _keyed(self, stored: dict[str, str], wanted: dict[str, Chunk]) -> dict[str, str]:
        chunk = Chunk("", stored["heading"], stored["content"])
        key = _digest(self._model, chunk.embedded_text)
        wanted[key] = chunk
        return stored | {"key": key}

    def _embed(self, missing: dict[str, Chunk]) -> None:
        keys = list(missing)
        for start in range(0, len(keys), BATCH):
            self._report(f"Embedding: {start:,} of {len(keys):,} passages")
            batch = {key: missing[key] for key in keys[start : start + BATCH]}
            vectors = vectors_of(list(batch.values()), self._model)
            rows = [self.key | {"key": key, "vectors": vectors[c]} for key, c in batch.items()]
            with database.transaction() as db:
                db.execute(_SAVE_VECTORS, rows)

    def _report(self, progress: str) -> None:
        if self._is_lost:
            raise BeingBuilt("the base was changed meanwhile")
        self._progress = progress
        self._on_progress(progress)


def _files_of(source: Any, old: Documents) -> Iterator[Fetched]:
    if source.kind == "website":
        return from_website(source.location, {row["url"] for row in old.values() if row["chunks"]})
    return _READERS[source.kind](source)


def _document(source_id: int, file: Fetched, old: dict[str, Any] | None) -> dict[str, Any]:
    content = hashlib.sha256(file.content).hexdigest()
    digest = _digest(f"{FORMAT}.{READERS_VERSION}", file.url, file.problem, content)
    if old and old["digest"] == digest and not old["skipped_because"]:
        return old | {"missing_because": None}
    chunks, problem, left_out = [], file.problem, list[str]()
    try:
        chunks = [] if problem else chunks_in(file.name, file.content, file.suffix, left_out.append)
    except BotworkerError as error:
        problem = str(error)
    return {
        "source_id": source_id,
        "name": file.name[:500],
        "digest": digest,
        "url": file.url,
        "chunks": [{"heading": c.heading, "content": c.content, "link": c.link} for c in chunks],
        "chunk_count": len(chunks),
        "skipped_because": problem and explanation(problem, 300),
        "missing_because": None,
        "left_out": "; ".join(left_out) or None,
    }


def _digest(*texts: str | None) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()[:32]


if __name__ == "__main__":
    os.nice(15)  # Replies come first.
    with suppress(BeingBuilt, KeyboardInterrupt), database.outage_logged():
        refresh(sys.argv[1])
