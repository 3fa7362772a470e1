"""Ranking chunks by meaning and by words, and fusing the two."""

from collections import defaultdict
from dataclasses import dataclass

from botworker.knowledge.chunks import Chunk
from botworker.knowledge.embedding import EmbeddingUnavailable, embed
from botworker.knowledge.index import Index
from botworker.knowledge.terms import expression, holds_name, names_in, words_in

MIN_SIMILARITY = 0.2
CANDIDATES = 20
# Reciprocal rank fusion: a chunk scores 1 / (RANK_OFFSET + rank) in each ranking that has it.
# A small offset keeps the first of one ranking ahead of chunks that are middling in two.
RANK_OFFSET = 2


@dataclass(frozen=True)
class Hit:
    chunk: Chunk
    score: float
    similarity: float | None
    """The cosine with the question, or None without the model."""
    found_by: tuple[str, ...]


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    warning: str | None = None


def search(
    index: Index,
    question: str,
    top_k: int = 4,
    min_similarity: float = MIN_SIMILARITY,
    *,
    full_text: bool = True,
) -> Found:
    """The best chunks, or none unless one is similar enough or holds a name that was asked for."""
    if not question.strip():
        return Found([])
    count = max(CANDIDATES, top_k)
    words, names = (words_in(question), names_in(question)) if full_text else ([], [])
    vector, warning = None, None
    try:
        vector = embed([question])[0].tobytes()
    except EmbeddingUnavailable as error:
        warning = str(error)
    rankings = {
        "meaning": index.nearest(vector, count) if vector else [],
        # With no similarity to judge relevance by, a chunk must hold every word.
        "words": index.matching(expression(words, "OR" if vector else "AND"), count),
        "name": index.matching(expression(names, "OR"), count),
    }
    chunks = index.chunks([id_ for ids in rankings.values() for id_ in ids])
    # The full-text index takes max_bytes for "max bytes", so check the spelling.
    rankings["name"] = [
        id_ for id_ in rankings["name"] if holds_name(chunks[id_].embedded_text, names)
    ]
    if vector and not rankings["name"]:
        closest = [index.similarity(id_, vector) for id_ in rankings["meaning"][:1]]
        if not closest or closest[0] < min_similarity:
            return Found([])

    if vector and full_text:
        # A chunk's own vector blurs the one sentence in it that answers the question.
        rankings["sentence"] = index.by_closest_sentence(list(chunks), vector)
    scores: defaultdict[int, float] = defaultdict(float)
    for ids in rankings.values():
        for rank, id_ in enumerate(ids, 1):
            scores[id_] += 1 / (RANK_OFFSET + rank)
    best = sorted((id_ for id_ in scores if id_ in chunks), key=lambda id_: -scores[id_])
    hits = [
        Hit(
            chunks[id_],
            scores[id_],
            index.similarity(id_, vector) if vector else None,
            tuple(way for way, ids in rankings.items() if id_ in ids),
        )
        for id_ in best[:top_k]
    ]
    return Found(hits, warning)
