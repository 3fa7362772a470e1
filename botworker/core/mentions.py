"""Finding `@name` in a message."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

T = TypeVar("T")

# Thai, Lao, Burmese, Khmer, Korean, Japanese and Chinese put no space between a name and a word.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u3000-\u9fff\uac00-\ud7af\uf900-\ufaff"
    "\uff66-\uff9f\U00020000-\U0003ffff"
)
_LETTER = rf"[^\W{_UNSPACED}]"
_AT_SIGN = re.compile(rf"(?<!{_LETTER})(?<![@/])[@＠]")
# What makes a name part of a longer word or address: @bot2, @bot-two, @bot.org.
_CONTINUATION = re.compile(rf"[-.@]?{_LETTER}")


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
    word = rf"{_LETTER}+(?:[-.]{_LETTER}+)*"
    name = rf"{re.escape(display_name.strip())}|{word}|\w+(?=\s)"
    mention = rf"[@＠](?:{name})(?!{_CONTINUATION.pattern})[\s,:，、：]*"
    return re.sub(rf"\A\s*(?:{mention})*+", "", text, flags=re.IGNORECASE)


def without_mentions_of(text: str, username: str) -> str:
    mention = rf"{_AT_SIGN.pattern}{re.escape(username)}(?!{_CONTINUATION.pattern})"
    return re.sub(mention, "", text, flags=re.IGNORECASE)
