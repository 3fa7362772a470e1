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


def words_in(question: str) -> list[str]:
    words = dict.fromkeys(word.lower() for word in _WORD.findall(question))
    return [word for word in words if word not in _STOP_WORDS][:MAX_TERMS]


def names_in(question: str) -> list[str]:
    """The words that look like identifiers, which an embedding blurs."""
    return [word for word in _WORD.findall(question) if _NAME.search(word)][:MAX_TERMS]


def holds_name(text: str, names: Iterable[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text, re.I) for name in names)


def expression(terms: Iterable[str], operator: str) -> str:
    """An FTS5 query. Each term is quoted, so nothing that a user types is syntax."""
    return f" {operator} ".join(f'"{term}"' for term in terms)
