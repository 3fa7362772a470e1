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
    return any(language.finds_crisis(plain) for language in LANGUAGES)
