"""How one language's patterns read a message.

They read folded text: lower case, no accents, single spaces in place of apostrophes and hyphens,
and " . " where a clause ends. A pattern is written with its accents, and is folded likewise.
None has an unbounded repeat, so a search takes time linear in the text.
"""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

LATIN = "[a-z]"

_UNSEEN = re.compile("[*\u00ad\u0300-\u036f\u200b-\u200f\u2060\ufeff]")
_TOKEN = re.compile(r"[^\W_]+|[.,;:!?\n。、]")
_STRETCHED = re.compile(r"([a-zа-я])\1\1+")


def folded(text: str) -> str:
    tokens = _TOKEN.findall(_without_accents(text).casefold())
    words = " ".join(token if token.isalnum() else "." for token in tokens)
    return _STRETCHED.sub(r"\1", words) + " ."


def _without_accents(text: str) -> str:
    # Composing again puts the voicing marks of Japanese back on their letters.
    return unicodedata.normalize("NFC", _UNSEEN.sub("", unicodedata.normalize("NFKD", text)))


@dataclass(frozen=True)
class Language:
    script: str
    """The patterns are compiled and tried only for a message that has such a letter."""
    fillers: str
    """Words that only add stress. They are dropped, so that no pattern has to allow for them."""
    topics: str
    """Parts of words that name the subject. Without a statement they are only a weak signal."""
    idioms: tuple[str, ...]
    """Cut out before the search, so the rest of the message is still read."""
    statements: tuple[str, ...]
    has_spaces: bool = True
    spellings: Mapping[str, str] = field(default_factory=dict)
    """For a letter in the patterns, a pattern of all the ways in which people type it."""

    def has_statement(self, folded_text: str) -> bool:
        return self._finds("statements", folded_text)

    def has_topic(self, folded_text: str) -> bool:
        return self._finds("topics", folded_text)

    def _finds(self, name: str, text: str) -> bool:
        if not re.search(self.script, text):
            return False
        patterns = self._patterns
        return bool(
            patterns[name].search(patterns["idioms"].sub("_", patterns["fillers"].sub("", text)))
        )

    @cached_property
    def _patterns(self) -> dict[str, re.Pattern[str]]:
        edge, space = (r"\b", " ") if self.has_spaces else ("", "")
        patterns = {
            "fillers": f"{edge}(?:{self.fillers}){space}",
            "topics": self.topics,
            "idioms": f"{edge}(?:{'|'.join(self.idioms)}){edge}",
            "statements": f"{edge}(?:{'|'.join(self.statements)}){edge}",
        }
        spelled = str.maketrans(dict(self.spellings))
        return {
            name: re.compile(_without_accents(one.translate(spelled)))
            for name, one in patterns.items()
        }
