"""The config of `watch`, and trying its patterns on a message."""

import re
import time
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from botworker.activities.unasked import PlaceName
from botworker.core.errors import Invalid
from botworker.core.event import ChatEvent
from botworker.core.stored_config import StoredConfig
from botworker.middleware.pcre.matching import MatchFailed, any_matches, matches
from botworker.middleware.pcre.syntax import BadPattern

# What the listener gives one bot's patterns: this much CPU for each line, and in each period a
# reserve for the lines that need more.
LINE_SECONDS, RESERVE_SECONDS, PERIOD_SECONDS = 0.0005, 0.02, 10

_INVISIBLE = re.compile("[\u00ad\u034f\u180e\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]")


class Rule(StoredConfig):
    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, Field(pattern=r"\S", max_length=60)]
    pattern: str | None = Field(
        None, title="Pattern", description="It costs nothing. Such as /free nitro/i"
    )
    prompt: Annotated[str, Field(pattern=r"\S", max_length=2000)] | None = Field(
        None,
        title="Or a question for the model",
        description="A message is flagged if the answer is yes. Each message costs a call.",
    )

    @model_validator(mode="after")
    def _check_kind(self) -> Self:
        if bool(self.pattern) == bool(self.prompt):
            raise ValueError("set either a pattern or a prompt")
        return self

    @property
    def unicode_pattern(self) -> str:
        """Without `u`, /[äö]/ would match half of an é."""
        return f"{self.pattern}u"


class WatchConfig(StoredConfig):
    places: list[PlaceName] = Field(default_factory=list, max_length=100)
    rules: list[Rule] = Field(default_factory=list, max_length=50)
    dry_run: bool = Field(
        False,
        title="Dry run",
        description="It flags nothing, and records what it would have posted. Model calls cost.",
    )

    @property
    def patterns(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.pattern]

    @property
    def questions(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.prompt]


@dataclass(frozen=True)
class Match:
    rule: str
    is_unsure: bool = False
    """The rule gave no verdict. A message can be written to bring that about, so it is flagged."""


def check_rules(rules: Sequence[Rule]) -> None:
    for index, rule in enumerate(rules):
        if rule.name in (earlier.name for earlier in rules[:index]):
            raise Invalid({f"rules.{index}.name": f"{rule.name!r} is used twice"})
        try:
            if rule.pattern and all(matches(rule.unicode_pattern, one) for one in ("", "Hi 1.")):
                raise BadPattern("it matches every message; look for a stray | or *")
        except (BadPattern, MatchFailed) as error:
            raise Invalid({f"rules.{index}.pattern": str(error)}) from None


def words_of(message: ChatEvent) -> str:
    title = message.title if message.opens_thread else None
    return "\n".join(filter(None, (title, message.text))).strip()


def undisguised(words: str) -> str:
    """With plain letters for decorated ones, single spaces, and nothing that is invisible."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFKC", words)).split())


def first_match(rules: Sequence[Rule], words: str) -> Match | None:
    """For a worker, which can give each pattern its full time."""
    unsure, spellings = None, {words, undisguised(words)}
    for rule in rules:
        try:
            if any(matches(rule.unicode_pattern, one) for one in spellings):
                return Match(rule.name)
        except MatchFailed:
            unsure = unsure or Match(rule.name, is_unsure=True)
        except BadPattern:  # `doctor` reports it, and the other rules go on.
            continue
    return unsure


class Sieve:
    """One bot's patterns in the listener, which every bot's messages have to pass.

    Patterns that use up their reserve are not tried here for the rest of the period. Their lines
    go to the workers unread, so none is missed and no other message is held up.
    """

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._patterns = [rule.unicode_pattern for rule in rules]
        self._reserve, self._renews_at = 0.0, 0.0

    def may_match(self, words: str) -> bool:
        if not self._patterns:
            return False
        if time.monotonic() >= self._renews_at:
            self._reserve, self._renews_at = RESERVE_SECONDS, time.monotonic() + PERIOD_SECONDS
        if self._reserve <= 0:
            return True
        try:
            spellings = list({words, undisguised(words)})
            found, seconds = any_matches(self._patterns, spellings, RESERVE_SECONDS)
        except MatchFailed:
            self._reserve = 0
            return True
        self._reserve -= max(seconds - LINE_SECONDS, 0)
        return found
