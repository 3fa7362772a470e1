"""Trying every language, since a member may write in another one than the bot's."""

from botworker.conversations.statements.chinese import CHINESE
from botworker.conversations.statements.french import FRENCH
from botworker.conversations.statements.german import GERMAN
from botworker.conversations.statements.japanese import JAPANESE
from botworker.conversations.statements.language import folded
from botworker.conversations.statements.portuguese import PORTUGUESE
from botworker.conversations.statements.russian import RUSSIAN
from botworker.conversations.statements.spanish import SPANISH

LANGUAGES = (GERMAN, SPANISH, FRENCH, PORTUGUESE, RUSSIAN, CHINESE, JAPANESE)


def has_statement(text: str) -> bool:
    plain = folded(text)
    return any(language.has_statement(plain) for language in LANGUAGES)


def names_the_subject(text: str) -> bool:
    """No classifier reads these languages, so the bot's model is asked to judge such a message."""
    plain = folded(text)
    return any(language.has_topic(plain) for language in LANGUAGES)
