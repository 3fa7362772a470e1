"""Putting similar gaps into groups, and closing those that the documents have come to cover.

It is kept out of the turn that records a gap. Upkeep, a refresh and the list of gaps all call it.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.core.errors import BotworkerError, NotFound
from botworker.files.paths import permitted_path
from botworker.knowledge import own_docs
from botworker.knowledge.bases import copies
from botworker.knowledge.embedding import EmbeddingUnavailable, embed
from botworker.knowledge.index import Index, shared_index
from botworker.knowledge.likeness import (
    LOCAL_MODEL,
    differ_in_subject,
    matrix_of,
    model_for,
    spelling_of,
)
from botworker.knowledge.terms import words_in

BATCH = 100
# The mean cosine between a question and those of a group, from which it joins that group.
SAME_GROUP = 0.6
# Those who asked may be told of the answer with nobody having read their questions.
SAME_QUESTION = 0.7
# The documents cover a question once a sentence is this close to it, and closer than any was.
COVERS = 0.55
COVERS_WITH_EVERY_WORD = 0.4
CLOSER_BY = 0.1
_COMPARED_GAPS = 5000
_CANDIDATES = 5
_WITH = " indexed with "

_OPEN = "botworker.knowledge_gaps WHERE base = :base AND closed_as IS NULL"
_BASES = text("SELECT DISTINCT base FROM botworker.knowledge_gaps WHERE closed_as IS NULL")
_MODEL = text(f"SELECT {LOCAL_MODEL} FROM botworker.knowledge_bases WHERE name = :base")
_UNSORTED = text(f"""
    SELECT id, question, closest, checked_with,
        CASE WHEN embedded_with = :model THEN vector END AS vector
    FROM {_OPEN} AND id > :after
        AND (checked_with, embedded_with) IS DISTINCT FROM (:version, :model)
    ORDER BY id LIMIT {BATCH}
""")
_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('botworker.gaps'), hashtext(:base))")
_RECENT = text(f"""
    SELECT id, group_id, question, CASE WHEN embedded_with = :model THEN vector END AS vector
    FROM {_OPEN} AND (group_id IS NOT NULL OR id = ANY(:ids))
    ORDER BY id = ANY(:ids) DESC, id DESC LIMIT {_COMPARED_GAPS}
""")
_SAVE = text("""
    UPDATE botworker.knowledge_gaps SET vector = :vector, embedded_with = :model,
        closest = :closest, checked_with = :version
    WHERE id = :id
""")
_JOIN = text("UPDATE botworker.knowledge_gaps SET group_id = :group_id WHERE id = :id")
_COVER = text(f"""
    UPDATE botworker.knowledge_gaps SET closed_as = 'covered', event = NULL
    WHERE closed_as IS NULL AND group_id IN (SELECT group_id FROM {_OPEN} AND id = ANY(:ids))
""")
_FOR_AN_ANSWER = text(f"""
    SELECT id, question, CASE WHEN embedded_with = :model THEN vector END AS vector
    FROM {_OPEN} ORDER BY id DESC LIMIT {_COMPARED_GAPS}
""")


def sort_all_gaps() -> None:
    with database.connect() as db:
        bases = db.scalars(_BASES).all()
    for base in bases:
        sort_gaps(base, batches=20)


def sort_gaps(base: str, batches: int = 1000) -> None:
    """It does next to nothing unless there is a new gap, or the documents have changed."""
    with database.connect() as db:
        if not db.scalar(text(f"SELECT true FROM {_OPEN} LIMIT 1"), {"base": base}):
            return
        base_model = db.scalar(_MODEL, {"base": base})
    index, version = _documents_of(base, is_file=base_model is None)
    version += f"{_WITH}{index.model}" if index else ""
    model = model_for(base_model or (index.model if index else None))
    values: dict[str, Any] = {"base": base, "model": model, "version": version, "after": 0}
    for _ in range(batches):
        with database.connect() as db:
            if not (gaps := db.execute(_UNSORTED, values).all()):
                return
        values |= {"after": gaps[-1].id, "ids": [gap.id for gap in gaps]}
        checked, covered = [], []
        with suppress(BotworkerError):  # Then they are grouped by spelling, and checked later.
            for gap, vector in zip(gaps, _vectors_of(gaps, model), strict=True):
                before = _closest_before(gap, version)
                closest, is_enough = (
                    _closest(index, gap.question, vector, model) if index else (0, 0)
                )
                if is_enough and before is not None and closest >= before + CLOSER_BY:
                    covered.append(gap.id)
                # Documents that could not be read say nothing about how close they were.
                first = before if before is not None else closest if version else None
                checked.append(values | {"id": gap.id, "vector": vector, "closest": first})
        with database.transaction() as db:
            db.execute(_LOCK, values)
            if checked:
                db.execute(_SAVE, checked)
            _group(db, values)
            db.execute(_COVER, values | {"ids": covered})


def gaps_asking(db: Connection, base: str, question: str) -> list[int]:
    """The open gaps that ask the same as a question for which there is now a saved answer."""
    model = model_for(db.scalar(_MODEL, {"base": base}))
    gaps = db.execute(_FOR_AN_ANSWER, {"base": base, "model": model}).all()
    found = {gap.id for gap in gaps if spelling_of(gap.question) == spelling_of(question)}
    unsorted = [gap for gap in gaps if not gap.vector][:BATCH]
    with suppress(EmbeddingUnavailable):
        if gaps := [*unsorted, *(gap for gap in gaps if gap.vector)]:
            cosines = matrix_of(_vectors_of(gaps, model)) @ embed([question], model)[0]
            found |= {
                gap.id
                for gap, cosine in zip(gaps, cosines, strict=True)
                if cosine >= SAME_QUESTION and not differ_in_subject(gap.question, question, cosine)
            }
    return sorted(found)


def _documents_of(base: str, *, is_file: bool) -> tuple[Index | None, str]:
    """With a name that changes when they do. It is empty if they cannot be read just now."""
    try:
        if not is_file:
            index = copies.index_of(base)
            return index, index.path.name if index else ""
        path = own_docs.ready_index() if base == own_docs.NAME else permitted_path("", base)
        return (shared_index(path), str(path.stat().st_mtime_ns)) if path else (None, "")
    except NotFound:
        return None, "" if is_file else "no documents"
    except (BotworkerError, OSError):
        return None, ""


def _closest_before(gap: Any, version: str) -> float | None:
    """None if it was measured with other models, since a change of model covers nothing."""
    models = {one.partition(_WITH)[2] for one in (gap.checked_with or "", version)} - {""}
    had_no_documents = gap.closest == 0
    closest: float | None = gap.closest
    return closest if had_no_documents or (gap.vector and len(models) < 2) else None


def _vectors_of(gaps: Sequence[Any], model: str) -> list[bytes]:
    return [gap.vector or embed([gap.question], model).tobytes() for gap in gaps]


def _closest(index: Index, question: str, vector: bytes, model: str) -> tuple[float, bool]:
    """The cosine of the closest passage or sentence, and whether that could be the answer."""
    asked, words = matrix_of([vector])[0], words_in(question)
    with_every_word = index.matching(words, "AND", _CANDIDATES)
    candidates = [*with_every_word, *index.matching(words, "OR", _CANDIDATES)]
    if index.model == model:
        ids, cosines = index.similarities(asked)
        nearest = {int(ids[at]): float(cosines[at]) for at in cosines.argsort()[-_CANDIDATES:]}
        sentences = index.closest_sentences([*nearest, *candidates], vector)
        scores = {id: max(nearest.get(id, 0), sentences.get(id, 0)) for id in nearest | sentences}
    else:  # The index's vectors cannot be compared with ours.
        scores = {
            id: float((embed([chunk.embedded_text, *chunk.sentences], model) @ asked).max())
            for id, chunk in index.chunks(candidates).items()
        }
    closest = max(scores.values(), default=0)
    is_spelled_out = any(scores.get(id, 0) >= COVERS_WITH_EVERY_WORD for id in with_every_word)
    return closest, closest >= COVERS or is_spelled_out


def _group(db: Connection, values: dict[str, Any]) -> None:
    import numpy as np

    gaps = sorted(db.execute(_RECENT, values), key=lambda gap: (gap.group_id is None, gap.id))
    groups = np.array([gap.group_id or gap.id for gap in gaps])
    spelt: dict[tuple[str, ...], int] = {}
    embedded = np.array([at for at, gap in enumerate(gaps) if gap.vector], int)
    matrix = matrix_of(gaps[at].vector for at in embedded)
    for at, gap in enumerate(gaps):
        spelling = tuple(spelling_of(gap.question))
        if gap.group_id is None:
            earlier = embedded[embedded < at]
            if spelling in spelt:
                groups[at] = spelt[spelling]
            elif gap.vector and len(earlier):
                cosines = matrix[: len(earlier)] @ matrix[len(earlier)]
                others = [gaps[one].question for one in earlier]
                groups[at] = _group_for(gap.question, others, groups[earlier], cosines) or gap.id
            db.execute(_JOIN, {"id": gap.id, "group_id": int(groups[at])})
        spelt.setdefault(spelling, int(groups[at]))


def _group_for(question: str, others: list[str], groups: Any, cosines: Any) -> int | None:
    import numpy as np

    ids, members = np.unique(groups, return_inverse=True)
    means = np.bincount(members, cosines) / np.bincount(members)
    for best in np.argsort(-means)[: int((means >= SAME_GROUP).sum())]:
        inside = np.flatnonzero(members == best)
        if not any(differ_in_subject(question, others[at], cosines[at]) for at in inside):
            return int(ids[best])
    return None
