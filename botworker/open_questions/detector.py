"""Telling a question to the room from other chat, by its words alone.

The listener runs this on every line of a watched channel, so it uses no model of any kind.
"""

import re
import unicodedata

from botworker.knowledge.terms import UNSPACED
from botworker.open_questions import phrases

# A question stands before a long paste or after it.
_READ_CHARS = 600

_NOT_OWN_WORDS = re.compile(r"```.*?(?:```|\Z)|^>[^\n]*", re.DOTALL | re.MULTILINE)
_CODE_OR_LINK = re.compile(r"`[^`\n]*`|https?://\S+|\"[^\"\n]*\?\"")
_ACCENT = re.compile("(?<=[a-z])[\u0300-\u036f]+")
_SENTENCE = re.compile(r".+?(?:[.!?؟]+(?=\s|$)|[。\n]|[!?]+(?=[^\x00-\x7f])|$)")
_QUESTION_MARK = re.compile(r"[?؟]\W*$|¿")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_EVERYONE = r"(?!(?:here|everyone|all|room|channel|mods?|moderators|admins?|staff|team)\b)"
_MENTIONS = re.compile(
    rf"^\W*(?:(?:hey|hi|hello)\W+)?@{_EVERYONE}\w|(?:[,?]\s*|\bcc )@{_EVERYONE}[\w.-]+\W*$"
    r"|^\w{1,8}(?:さん|くん|ちゃん)(?<!皆さん)(?<!みなさん)[、,\s]|^[小老]\w[,、]",
    re.IGNORECASE,
)
_NAME_FIRST = re.compile(r"^(?:(?i:hey|hi|hallo|hola|salut|oi|привет) )?([^\W\d][\w-]{1,19})[,:] ")
_NAME_LAST = re.compile(r", ([A-ZА-Я][a-zа-яà-ÿ]{2,15}) ?\?+$")


def plain(text: str) -> str:
    """A person's own words as the patterns expect them, without code, links and quotations."""
    if len(text) > 2 * _READ_CHARS:
        text = _NOT_OWN_WORDS.sub("\n", text[:10_000] + text[10_000:][-10_000:])
        text = f"{text[:_READ_CHARS]}\n{text[_READ_CHARS:][-_READ_CHARS:]}"
    text = _CODE_OR_LINK.sub("x", _NOT_OWN_WORDS.sub("\n", text)).casefold()
    if not text.isascii():
        bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text.replace("ё", "е")))
        text = unicodedata.normalize("NFC", bare).replace("’", "'")
    return text.strip()


def is_question(text: str, title: str | None = None) -> bool:
    """Whether it asks the room for help. A `title` says that it opens a forum post."""
    if names_someone(text):
        return False
    words = plain(f"{title}\n{text}" if title else text)
    if any(map(_asks, _SENTENCE.findall(words))):
        return True
    is_trouble = phrases.COMPLAINS.search(words) or (title and phrases.TROUBLE.search(words))
    return bool(is_trouble) and not (
        says_solved(words) or phrases.CHATS.search(words) or phrases.ADVISES.search(words)
    )


def names_someone(text: str) -> bool:
    """As in "@bob why?", "bob: why?" and "Why, Bob?". A name that is only talked about is none."""
    text = unicodedata.normalize("NFKC", text[:_READ_CHARS]).strip()
    if _MENTIONS.search(text):
        return True
    found = _NAME_FIRST.search(text) or _NAME_LAST.search(text)
    if not found or _UNSPACED.search(name := plain(found[1])):
        return False
    return not (phrases.OPENING.fullmatch(name) or phrases.NO_NAMES.fullmatch(name))


def says_solved(words: str) -> bool:
    """`words` are from `plain`."""
    return bool(phrases.SOLVED.search(words)) and not (
        "?" in words or phrases.NOT_YET.search(words)
    )


def _asks(sentence: str) -> bool:
    rest = _without_opening(sentence)
    has_mark = _QUESTION_MARK.search(sentence)
    if not (has_mark or phrases.ASKS_AT_START.match(rest) or phrases.ASKS.search(sentence)):
        return False
    if phrases.CHATS.search(sentence) or phrases.TO_SOMEONE.search(sentence):
        return False
    # "Really?" and "wait, what?" are about what was just said.
    words = re.findall(r"[\w']+", _UNSPACED.sub(" ", rest))
    size = len(words) + len(_UNSPACED.findall(rest)) / 2
    is_terse = len(words) == 2 and min(map(len, words)) > 4
    return size >= 3 or is_terse or (size >= 2 and bool(phrases.ASKS.search(sentence)))


def _without_opening(sentence: str) -> str:
    while True:
        sentence = sentence.lstrip(" ,:;!-—¿¡*、")
        if not (opening := phrases.OPENING.match(sentence)):
            return sentence
        sentence = sentence[opening.end() :]
