"""What to look for in the full text, given a question."""

import re
from collections.abc import Iterable

MAX_TERMS = 32

_WORD = re.compile(r"--\w[\w-]*|\w+(?:\.\w+)*")
# snake_case, camelCase, --flags and file.names.
_NAME = re.compile(r"[^\W_]_+[^\W_]|[a-z]{2}[A-Z][a-z]|^--|[a-zA-Z]{2}\.[a-zA-Z]{2}")
_FILLER = """a about after all am an and another any are as at be been but by can could d did do
    does doesn don for from get had has have how i if in into is isn it its ll m me much my no not
    of on one or our please re s should so some someone t than that the their them then there these
    they this to up us ve was we were what when where which who whose why will with would you your
"""
_STOP_WORDS = frozenset(_FILLER.split())

# Chinese, Japanese and Korean. The first two have no spaces between their words.
UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_UNSPACED_RUN = re.compile(f"[{UNSPACED}]+")


def searchable(text: str) -> str:
    """Text without spaces becomes overlapping pairs of characters, which stand in for words."""

    def pairs(run: re.Match[str]) -> str:
        return f" {' '.join(run[0][at : at + 2] for at in range(max(len(run[0]) - 1, 1)))} "

    return _UNSPACED_RUN.sub(pairs, text)


def words_in(question: str, most: int = MAX_TERMS) -> list[str]:
    words = dict.fromkeys(word.lower() for word in _WORD.findall(searchable(question)))
    return [word for word in words if word not in _STOP_WORDS][:most]


def stems_in(text: str) -> set[str]:
    """Crude, but it takes "reserve" for "reservation" in any language."""
    return {word[:5] for word in words_in(text, most=2000)}


def names_in(question: str) -> list[str]:
    """The words that look like identifiers, which an embedding blurs."""
    words = _WORD.findall(searchable(question))
    return [word for word in words if _NAME.search(word)][:MAX_TERMS]


def has_proper_noun(question: str) -> bool:
    return bool(re.search(r"\w [A-Z][a-z]", question))


def holds_name(text: str, names: Iterable[str]) -> bool:
    text = searchable(text)
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.I) for name in names)


def expression(terms: Iterable[str], operator: str) -> str:
    """An FTS5 query. Each term is quoted, so nothing that a user types is syntax."""
    return f" {operator} ".join(f'"{term}"' for term in terms)
