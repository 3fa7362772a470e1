"""Comparing short texts with one another, always with a model that runs here and costs nothing."""

import re
from collections.abc import Iterable
from typing import Any

from botworker.knowledge.embedding import DIMENSIONS, MODEL, MODELS

# "Where can I park my car?" and "Where can I park my bike?" reach a cosine of 0.84.
_DESPITE_A_SWAPPED_WORD = 0.88
# For a query of the bases. One with a provider's model also has a local one for its language.
LOCAL_MODEL = "CASE WHEN model ~ ' for ' THEN coalesce(local_model, model) ELSE model END"


def model_for(base_model: str | None) -> str:
    return base_model if base_model and base_model in MODELS.values() else MODEL


def matrix_of(vectors: Iterable[bytes]) -> Any:
    import numpy as np

    return np.frombuffer(b"".join(vectors), np.float32).reshape(-1, DIMENSIONS)


def spelling_of(question: str) -> list[str]:
    """The same for questions that differ only in letter case, spacing or punctuation."""
    return re.findall(r"\w+", question.lower())


def differ_in_subject(one: str, other: str, cosine: float) -> bool:
    """The same sentence with one word swapped looks alike to the model, and seldom asks alike."""
    ours, theirs = spelling_of(one), spelling_of(other)
    if cosine >= _DESPITE_A_SWAPPED_WORD or len(ours) != len(theirs):
        return False
    return sum(a != b for a, b in zip(ours, theirs, strict=True)) == 1
