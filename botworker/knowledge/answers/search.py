"""Finding saved answers. They are in no index file, so a change counts from the next question."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from sqlalchemy import text

from botworker import database
from botworker.knowledge.chunks import SAVED_ANSWER, Chunk
from botworker.knowledge.conversation import context_for, is_small_talk
from botworker.knowledge.embedding import EmbeddingUnavailable, embed
from botworker.knowledge.index import VECTOR_BYTES
from botworker.knowledge.likeness import LOCAL_MODEL, matrix_of, model_for
from botworker.knowledge.search import CHARACTERS_AT_EACH_END, Hit
from botworker.knowledge.terms import stems_in

MOST_ANSWERS = 2
# One short text is close to another by chance more often than a passage is.
MIN_SIMILARITY = 0.4
# An answer that is this close to a passage may correct it, so the model is given both.
SAME_SUBJECT = 0.6
_MOST_SENTENCES = 12

_IN_USE = """botworker.knowledge_answers a JOIN botworker.knowledge_bases b ON b.id = a.base_id
    WHERE b.name = lower(:name) AND NOT is_draft"""
_VERSION = database.Statement(f"""
    SELECT min({LOCAL_MODEL}) AS model, count(*), sum(uuid_hash_extended(revision, 0))
    FROM {_IN_USE}
""")
_ANSWERS = text(f"SELECT a.* FROM {_IN_USE} ORDER BY updated_at DESC")
_SAVE_VECTORS = text("""
    UPDATE botworker.knowledge_answers SET vectors = :vectors, embedded_with = :model
    WHERE id = :id AND revision = :revision
""")


@dataclass(frozen=True)
class _Answers:
    version: tuple[Any, ...]
    model: str
    chunks: list[Chunk]
    matrix: Any
    starts: list[int]
    """Each answer's first row. It is for all its text, and the next ones are for its parts."""


_loaded: dict[str, _Answers] = {}
_loading: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def saved_answers_for(
    base: str, question: str, earlier: Sequence[str] = (), passages: Sequence[Chunk] = ()
) -> list[Hit] | None:
    """Those that fit the question or may correct a passage. None if the base has none at all."""
    with database.connect() as db:
        version = _VERSION.first(db, {"name": base})
    if version.model is None:
        _loaded.pop(base.lower(), None)
        return None
    if not question.strip() or is_small_talk(question):
        return []
    try:
        answers = _answers_of(base.lower(), tuple(version), model_for(version.model))
        return _by_meaning(answers, question, earlier, passages)
    except EmbeddingUnavailable:
        return _by_words(base, question)


def embed_answers(base: str) -> None:
    """After a change of model, so that no member's question waits for all of them."""
    with database.connect() as db:
        model = _VERSION.first(db, {"name": base}).model
    with suppress(EmbeddingUnavailable):
        for row in _rows(base):
            _vectors_of(row, model_for(model))


def _by_meaning(
    answers: _Answers, question: str, earlier: Sequence[str], passages: Sequence[Chunk]
) -> list[Hit]:
    import numpy as np

    if not answers.chunks:
        return []
    if len(question) > 2 * CHARACTERS_AT_EACH_END:
        question = f"{question[:CHARACTERS_AT_EACH_END]} {question[-CHARACTERS_AT_EACH_END:]}"
    readings = list({question, f"{context_for(question, earlier)} {question}".strip()})
    cosines = (answers.matrix @ embed(readings, answers.model).T).max(axis=1)
    closeness = np.maximum.reduceat(cosines, answers.starts)
    best = np.argsort(-closeness, kind="stable")[:MOST_ANSWERS]

    def may_correct(at: int) -> bool:
        if not passages or closeness[at] < MIN_SIMILARITY / 2:
            return False
        vector = embed([passages[0].embedded_text], answers.model)[0]
        return bool(answers.matrix[answers.starts[at]] @ vector >= SAME_SUBJECT)

    return [
        Hit(0, answers.chunks[at], float(closeness[at]), float(closeness[at]), ("saved answer",))
        for at in best
        if closeness[at] >= MIN_SIMILARITY or (at == best[0] and may_correct(at))
    ]


def _by_words(base: str, question: str) -> list[Hit]:
    """With no similarity to judge relevance by, an answer must hold every word."""
    asked = stems_in(question)
    fitting = (c for c in map(_chunk_of, _rows(base)) if asked <= stems_in(c.embedded_text))
    hits = [Hit(0, chunk, 1, None, ("saved answer",)) for chunk in fitting]
    return hits[:MOST_ANSWERS] if asked else []


def _answers_of(base: str, version: tuple[Any, ...], model: str) -> _Answers:
    with _loading[base]:
        if base not in _loaded or _loaded[base].version != version:
            rows = _rows(base)
            vectors = [_vectors_of(row, model) for row in rows]
            starts = [0, *accumulate(len(one) // VECTOR_BYTES for one in vectors)][:-1]
            chunks = list(map(_chunk_of, rows))
            _loaded[base] = _Answers(version, model, chunks, matrix_of(vectors), starts)
        return _loaded[base]


def _rows(base: str) -> Sequence[Any]:
    with database.connect() as db:
        return db.execute(_ANSWERS, {"name": base}).all()


def _vectors_of(row: Any, model: str) -> bytes:
    """The first search after a change makes them, for every other process too."""
    if row.vectors and row.embedded_with == model:
        return bytes(row.vectors)
    chunk = _chunk_of(row)
    texts = [chunk.embedded_text, row.question, *chunk.sentences[:_MOST_SENTENCES]]
    vectors = embed(list(filter(None, texts)), model).tobytes()
    with database.connect() as db:
        values = {"id": row.id, "revision": row.revision, "vectors": vectors, "model": model}
        db.execute(_SAVE_VECTORS, values)
    return vectors


def _chunk_of(row: Any) -> Chunk:
    return Chunk(f"{SAVED_ANSWER} {row.id}", row.question, row.answer, row.link or "")
