"""Finding `@name` in a message."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

T = TypeVar("T")

_AT_SIGN = re.compile(r"(?<![\w@/])@")
# What makes a name part of a longer word or address: @bot2, @bot-two, @bot.org.
_CONTINUATION = re.compile(r"[-.@]?\w")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


class Names(Generic[T]):
    """Names that can be mentioned. A search costs the same however many there are."""

    def __init__(self, named: Iterable[tuple[str, T]]) -> None:
        self._owners: dict[str, list[T]] = defaultdict(list)
        for name, owner in named:
            if name.strip():
                self._owners[_folded(name.strip())].append(owner)
        self._lengths = sorted({len(name) for name in self._owners}, reverse=True)

    def mentioned_in(self, text: str) -> list[T]:
        """The owner of each mention, with repeats. Where two names fit, the longer one counts."""
        text = _folded(text)
        found = []
        for at_sign in _AT_SIGN.finditer(text):
            start = at_sign.end()
            for length in self._lengths:
                owners = self._owners.get(text[start : start + length])
                if owners and not _CONTINUATION.match(text, start + length):
                    found += owners
                    break
        return found


def without_leading_mentions(text: str, display_name: str) -> str:
    """What a message says after `@bot`, `@Display Name,` or several of them."""
    name = rf"{re.escape(display_name.strip())}|\w+(?:[-.]\w+)*"
    mention = rf"@(?:{name})(?!{_CONTINUATION.pattern})[\s,:]*"
    return re.sub(rf"\A\s*(?:{mention})*+", "", text, flags=re.IGNORECASE)
