"""Ranking chunks by meaning and by words, and fusing the two."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from botworker.knowledge.chunks import Chunk
from botworker.knowledge.conversation import context_for, is_small_talk
from botworker.knowledge.embedding import MODEL, MULTILINGUAL_MODEL, EmbeddingUnavailable, embed
from botworker.knowledge.index import Index
from botworker.knowledge.terms import UNSPACED, has_proper_noun, holds_name, names_in, words_in

MIN_SIMILARITY = 0.33
# The English model rates a question in a member's own words lower than the other models do.
SHARE_IN_ENGLISH = 0.9
# Where a chunk has every word of the question, this share of that similarity is enough.
SHARE_WITH_WORDS = 0.8
CANDIDATES = 20
# A chunk's score is its similarity, plus this much for being first by words or by a name. Later
# places earn less: the fourth gets half. So words settle near ties, and do not overrule meaning.
BONUS = {"words": 0.15, "name": 0.3}
HALVED_AFTER = 3
# How many of one section's chunks go before those of other sections.
PER_SECTION = 2
# The model's time and memory grow with the square of a text's length. Whoever pastes a long text
# asks before or after it, so its meaning is taken from this many characters at each end.
CHARACTERS_AT_EACH_END = 400

# Ranking by many words takes over a MiB, which the allocator would keep for each turn's thread.
_MANY_WORDS = 20
_for_many_words = ThreadPoolExecutor(2, "rank")


@dataclass(frozen=True)
class Hit:
    id: int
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
    earlier: Sequence[str] = (),
) -> Found:
    """The best chunks, or none unless one is similar enough or holds a name that was asked for.

    `earlier` are the member's last messages, the oldest first.
    """
    if not question.strip() or (is_small_talk(question) and min_similarity > 0):
        return Found([])
    alone = _search(index, question, top_k, min_similarity)
    if not (context := context_for(question, earlier)):
        return alone
    # It may be a follow-up or a new subject, so the best of each reading gets a place.
    together = _search(index, f"{context} {question}", top_k, min_similarity).hits
    own = alone.hits[: max(top_k // 4, 1)] if top_k > 1 or not together else []
    # "Can I run it with Docker?" points back, but names a section, which then goes first.
    is_new = own and set(words_in(own[0].chunk.heading)) & set(words_in(question))
    ordered = [*(own if is_new else []), *together[: top_k - len(own)], *own]
    ordered += [*together, *alone.hits]
    return Found(list({hit.chunk: hit for hit in ordered}.values())[:top_k], alone.warning)


def _search(index: Index, question: str, top_k: int, min_similarity: float) -> Found:
    meaning, warning = None, None
    try:
        meaning = _Meaning(index, question)
    except EmbeddingUnavailable as error:
        warning = str(error)
    rank = partial(_hits, index, question, meaning, top_k, min_similarity)
    is_long = len(words_in(question)) >= _MANY_WORDS
    return Found(_for_many_words.submit(rank).result() if is_long else rank(), warning)


def _hits(
    index: Index, question: str, meaning: "_Meaning | None", top_k: int, min_similarity: float
) -> list[Hit]:
    count, words, names = max(CANDIDATES, top_k), words_in(question), names_in(question)
    if index.model == MULTILINGUAL_MODEL and _is_another_language(index, words):
        words = []
    rankings = {
        "meaning": meaning.nearest(count) if meaning else [],
        # With no similarity to judge relevance by, a chunk must hold every word.
        "words": index.matching(words, "OR" if meaning else "AND", count),
        "name": index.matching(names, "OR", count),
    }
    chunks = index.chunks([id_ for ids in rankings.values() for id_ in ids])
    # The full-text index takes max_bytes for "max bytes", so check the spelling.
    rankings["name"] = [
        id_ for id_ in rankings["name"] if holds_name(chunks[id_].embedded_text, names)
    ]
    if meaning and not (
        rankings["name"] or _is_relevant(index, question, words, meaning, min_similarity)
    ):
        return []

    scores = {id_: meaning.similarity(id_) if meaning else 0.0 for id_ in chunks}
    for way, bonus in BONUS.items():
        for place, id_ in enumerate(rankings[way]):
            scores[id_] = scores.get(id_, 0) + bonus * HALVED_AFTER / (HALVED_AFTER + place)
    found = {id_ for ids in rankings.values() for id_ in ids}
    best = sorted((id_ for id_ in chunks if id_ in found), key=lambda id_: -scores[id_])
    return [
        Hit(
            id_,
            chunks[id_],
            scores[id_],
            meaning.similarity(id_) if meaning else None,
            tuple(way for way, ids in rankings.items() if id_ in ids),
        )
        for id_ in _varied(best, chunks)[:top_k]
    ]


def _is_relevant(
    index: Index, question: str, words: list[str], meaning: "_Meaning", min_similarity: float
) -> bool:
    closest = max(map(meaning.similarity, meaning.nearest(1)), default=-2)
    is_lenient = min_similarity <= MIN_SIMILARITY
    if closest >= min_similarity * (SHARE_IN_ENGLISH if is_lenient and index.model == MODEL else 1):
        return True
    # The model may take "Claude" for a person. A chunk with every word asked for settles it.
    is_near = closest >= SHARE_WITH_WORDS * min_similarity
    could_fit = is_near or (is_lenient and has_proper_noun(question))
    return could_fit and bool(index.matching(words, "AND", 1))


def _is_another_language(index: Index, words: list[str]) -> bool:
    """Then the few words that the documents have, such as "con" or "die", match only by chance."""
    spaced = [word for word in words if not re.search(f"[{UNSPACED}]", word)]
    return 2 * sum(bool(index.matching([word], "", 1)) for word in spaced) < len(spaced)


def _varied(ids: list[int], chunks: dict[int, Chunk]) -> list[int]:
    labels = [chunks[id_].label for id_ in ids]
    surplus = {id_ for n, id_ in enumerate(ids) if labels[:n].count(labels[n]) >= PER_SECTION}
    return sorted(ids, key=surplus.__contains__)


class _Meaning:
    def __init__(self, index: Index, question: str) -> None:
        if len(question) > 2 * CHARACTERS_AT_EACH_END:
            question = f"{question[:CHARACTERS_AT_EACH_END]} {question[-CHARACTERS_AT_EACH_END:]}"
        self.vector: Any = embed([question], index.model)[0]
        self._ids, self._cosines = index.similarities(self.vector)

    def nearest(self, count: int) -> list[int]:
        if not (count := min(count, len(self._ids))):
            return []
        places = self._cosines.argpartition(-count)[-count:]
        return [int(self._ids[at]) for at in sorted(places, key=lambda at: -self._cosines[at])]

    def similarity(self, id_: int) -> float:
        return float(self._cosines[min(self._ids.searchsorted(id_), len(self._ids) - 1)])
