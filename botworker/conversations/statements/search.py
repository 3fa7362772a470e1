"""Trying every language, since a member may write in another one than the bot's."""

import re

from botworker.conversations.statements.chinese import CHINESE
from botworker.conversations.statements.french import FRENCH
from botworker.conversations.statements.german import GERMAN
from botworker.conversations.statements.japanese import JAPANESE
from botworker.conversations.statements.language import folded
from botworker.conversations.statements.portuguese import PORTUGUESE
from botworker.conversations.statements.russian import RUSSIAN
from botworker.conversations.statements.spanish import SPANISH

LANGUAGES = (GERMAN, SPANISH, FRENCH, PORTUGUESE, RUSSIAN, CHINESE, JAPANESE)
# A longer one has probably run on to another subject.
LONGEST_SENTENCE = 160

_SENTENCE = re.compile(r"[^.!?\n。！？]+[.!?\n。！？]*")
# In English, and the names that games have in every language.
_SETTING = (
    r"respawn|speedrun|fall damage|\bdie (?:lol |lmao )?(?:\. )?(?:jk|just kidding)\b"
    r"|\b(?:in|en|dans|sur|no|em) (?:minecraft|fortnite|elden ring|dark souls|gta|valorant)\b"
    r"|\b(?:in (?:the|this|that|my) (?:game|movie|film|novel|book|story|play|song)|in game"
    r"|(?:my|main|the) character|protagonist|(?:song|movie|film|book) is about"
    r"|suicide (?:prevention|rates?|statistics)"
    r"|(?:essay|paper|thesis|article|documentary|lecture) (?:on|about) suicide)\b"
)
_REAL_LIFE = (
    r"\birl\b|real life|echten leben|vida real|vraie vie|реальн|в реале|现实|現実|現實|リアル"
)


def has_statement(text: str) -> bool:
    plain = folded(text)
    return any(language.has_statement(plain) for language in LANGUAGES)


def names_the_subject(text: str) -> bool:
    """No classifier reads these languages, so the bot's model is asked to judge such a message."""
    plain = folded(text)
    return any(language.has_topic(plain) for language in LANGUAGES)


def without_fiction(text: str) -> str:
    """The text without its sentences about a game, a story or a study."""
    sentences = dict.fromkeys(_SENTENCE.findall(text))
    kept = [one for one in sentences if len(one) > LONGEST_SENTENCE or not _has_setting(one)]
    return text if len(kept) == len(sentences) else " ".join(kept)


def _has_setting(sentence: str) -> bool:
    plain = folded(sentence)
    if re.search(_REAL_LIFE, plain):
        return False
    return bool(re.search(_SETTING, plain)) or any(one.has_setting(plain) for one in LANGUAGES)
