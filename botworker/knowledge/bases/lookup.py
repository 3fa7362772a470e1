"""What a base has for a question: its saved answers together with its documents' passages."""

from collections.abc import Sequence
from dataclasses import replace

from botworker.core.errors import BotworkerError, NotFound
from botworker.knowledge.answers.search import saved_answers_for
from botworker.knowledge.bases import copies
from botworker.knowledge.bases.upload_links import ADMINS, Readers, with_address
from botworker.knowledge.quoting import widened
from botworker.knowledge.search import MIN_SIMILARITY, Found, Hit, search

# A saved answer this close to the question goes before any passage.
_SURELY_FITS = 0.55


class BeingCopied(BotworkerError):
    """This host's copy of the base is not ready yet."""


def look_up(
    name: str,
    question: str,
    top_k: int = 4,
    min_similarity: float = MIN_SIMILARITY,
    *,
    earlier: Sequence[str] = (),
    patience: float | None = None,
    readers: Readers = ADMINS,
    widens: bool = False,
) -> Found:
    """Saved answers come on top of `top_k`. `widens` adds its section to the best passage."""
    try:
        index = copies.index_of(name, patience)
    except NotFound:  # A base may have saved answers and no documents.
        if (answers := saved_answers_for(name, question, earlier)) is None:
            raise
        return Found(answers)
    if index is None:
        raise BeingCopied("The knowledge base is still being loaded. Try again shortly.")
    found = search(index, question, top_k, min_similarity, earlier=earlier)
    hits = found.hits
    answers = saved_answers_for(name, question, earlier, [hit.chunk for hit in hits]) or []
    if hits and widens:
        hits[0] = replace(hits[0], chunk=widened(index, hits[0]))
    hits = [replace(hit, chunk=with_address(hit.chunk, readers)) for hit in hits]
    first = [answer for answer in answers if not hits or _goes_before(answer, hits[0])]
    return replace(found, hits=[*first, *hits, *(one for one in answers if one not in first)])


def _goes_before(answer: Hit, passage: Hit) -> bool:
    return answer.score >= min(_SURELY_FITS, passage.similarity or 0)
