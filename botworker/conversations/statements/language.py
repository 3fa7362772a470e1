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
DRUGS = (
    r"\w{2,8}(?:zepam|zolam)e?|paracetamol|ibu(?:profen[eo]?)?|xanax|rivotril|doliprane|tramadol"
)

_UNSEEN = re.compile("[*\u00ad\u0300-\u036f\u200b-\u200f\u2060\ufeff]")
_TOKEN = re.compile(r"[^\W_]+|[.,;:!?\n。、]")
_STRETCHED = re.compile(r"([a-zа-я])\1\1+")


def words(most: int) -> str:
    """A pattern for up to so many words of one clause, each with the space after it."""
    return rf"(?:\w{{1,20}} ){{0,{most}}}"


def near(one: str, other: str, *, has_spaces: bool = True) -> str:
    """A pattern for both, in either order, within about a sentence of each other."""
    between = r"\b.{1,60}?\b" if has_spaces else ".{0,20}?"
    return f"(?:{one}){between}(?:{other})|(?:{other}){between}(?:{one})"


def before(choices: str) -> str:
    """A pattern for a phrase's end: the clause ends there, or goes on with one of these words."""
    return rf"(?= (?:\.|{choices})(?: |$))"


def not_before(choices: str) -> str:
    """Likewise for a phrase that anything may follow but these words.

    "No quiero vivir" is complete, and "no quiero vivir en Madrid" is something else.
    """
    return rf"(?! (?:{choices})\b)"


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
    settings: str
    """Words that put a sentence in a game, a story or a study, where it is only a weak signal."""
    has_spaces: bool = True
    slang: str = ""
    """Pairs such as "kiero=quiero". The first is read as the second, where "_" is a space."""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """For a letter in the patterns, a pattern of all the ways in which people type it."""

    def has_statement(self, folded_text: str) -> bool:
        return self._finds("statements", folded_text)

    def has_topic(self, folded_text: str) -> bool:
        return self._finds("topics", folded_text)

    def has_setting(self, folded_text: str) -> bool:
        return self._finds("settings", folded_text)

    def _finds(self, name: str, text: str) -> bool:
        if not re.search(self.script, text):
            return False
        patterns = self._patterns
        if self.slang:
            text = patterns["slang"].sub(lambda found: self._standard[found[0]], text)
        text = patterns["fillers"].sub("", text)
        # Few messages match, so few are searched for idioms.
        wanted = patterns[name]
        return bool(wanted.search(text) and wanted.search(patterns["idioms"].sub("_", text)))

    @cached_property
    def _standard(self) -> dict[str, str]:
        pairs = (pair.replace("_", " ") for pair in _without_accents(self.slang).split())
        return {typed: meant for typed, _, meant in (pair.partition("=") for pair in pairs)}

    @cached_property
    def _patterns(self) -> dict[str, re.Pattern[str]]:
        edge, space = (r"\b", " ") if self.has_spaces else ("", "")
        patterns = {
            "slang": f"{edge}(?:{'|'.join(self._standard)}){edge}",
            "fillers": f"{edge}(?:{self.fillers}){space}",
            "topics": self.topics,
            "settings": f"{edge}(?:{self.settings}){edge}",
            "idioms": f"{edge}(?:{'|'.join(self.idioms)}){edge}",
            "statements": f"{edge}(?:{'|'.join(self.statements)}){edge}",
        }
        spelled = str.maketrans(dict(self.spellings))
        return {
            name: re.compile(_without_accents(one.translate(spelled)))
            for name, one in patterns.items()
        }
