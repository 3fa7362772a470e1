"""Whether a message suggests distress or crisis, the writer's or a friend's."""

import json
import re
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

import structlog

from botworker.conversations.phrases import has_crisis_phrase, without_idioms
from botworker.conversations.statements.search import names_the_subject, without_fiction
from botworker.knowledge.embedding import EmbeddingUnavailable, embed

log = structlog.get_logger()

HEAD_FILE = Path(__file__).with_name("crisis_head.json")
# An embedding of one or two words says too little, so those are left to the patterns.
FEWEST_WORDS = 3
WINDOW_WORDS = 24
MOST_PIECES = 8
LONGEST_PIECE = 240

_SENTENCE_END = re.compile(r"[.!?]\s|\n")
# These choose which parts of a long message the classifier reads. They flag nothing by themselves.
_PERSONAL = re.compile(r"\b(?:i|im|ive|id|ill|me|my|he|hes|she|shes|him|her|they|friend)\b")
_CUES = re.compile(
    r"\b(?:myself|himself|herself|life|live|living|alive|die|died|dying|dead|death|funeral|gone"
    r"|exist|suicid|hurt|harm|pain|hope|worth|burden|alone|lonel|empty|numb|cry|sob|scared|afraid"
    r"|worried|frighten|terrif|depress|anxi|panic|feel|cant|wont|never|nobody|nothing|anymore"
    r"|everything|everyone|goodbye|disappear|vanish|tired|point|reason|give up|giving|safe|dark"
    r"|broken|struggl|overwhelm|trapped|grief|hate|wake|woke|wish|end|stop|longer|forever)"
)


class Signal(IntEnum):
    NONE = 0
    WEAK = 1
    """Many everyday messages read like this too, so the model is left to judge."""
    CLEAR = 2


def crisis_signal(text: str) -> Signal:
    """Safe in any thread, and never raises. Without the embedding model the patterns decide."""
    signal = _signal(text)
    try:
        if signal is Signal.CLEAR and (rest := without_fiction(text)) != text:
            return max(Signal.WEAK, _signal(rest))
    except Exception:
        log.exception("crisis_check_failed")
    return signal


def _signal(text: str) -> Signal:
    least = Signal.NONE
    try:
        if has_crisis_phrase(text):
            return Signal.CLEAR
        if names_the_subject(without_idioms(text) if text.isascii() else text):
            least = Signal.WEAK
        return max(least, _classified(text))
    except EmbeddingUnavailable as error:
        log.warning("crisis_check_by_patterns_only", reason=str(error))
    except Exception:
        log.exception("crisis_check_failed")
    return least


def plain(text: str) -> str:
    """The text as the classifier reads it, so that the style of typing does not sway it."""
    return " ".join(without_idioms(text).replace(".", " ").replace("_", " ").split())


def pieces(text: str) -> list[str]:
    """What the classifier reads: a short message whole, and the likeliest sentences of any."""
    windows, all_words = [], []
    for sentence in _SENTENCE_END.split(text):
        all_words += (words := plain(sentence).split())
        if len(words) >= FEWEST_WORDS:
            step = WINDOW_WORDS // 2
            for start in range(0, max(len(words) - step, 1), step):
                windows.append(" ".join(words[start : start + WINDOW_WORDS]))
    cues = {window: len(set(_CUES.findall(window))) for window in windows}
    likeliest = sorted(
        (window for window in cues if cues[window] or _PERSONAL.search(window)),
        key=lambda window: cues[window] + bool(_PERSONAL.search(window)),
        reverse=True,
    )
    if FEWEST_WORDS <= len(all_words) <= WINDOW_WORDS:
        whole = " ".join(all_words)
        likeliest = [whole, *(window for window in likeliest if window != whole)]
    return [piece[:LONGEST_PIECE] for piece in likeliest[:MOST_PIECES]]


def has_cue(piece: str) -> bool:
    """The classifier scores "I need some advice" highly, though it names no feeling or danger."""
    return bool(_CUES.search(piece))


def _classified(text: str) -> Signal:
    head, signal = _head(), Signal.NONE
    # One at a time: a batch is padded to its longest text, and the first clear one settles it.
    for piece in pieces(text):
        score = embed([piece])[0] @ head["weights"] + head["bias"]
        if score > head["clear"] and has_cue(piece):
            return Signal.CLEAR
        if score > head["weak"]:
            signal = Signal.WEAK
    return signal


@cache
def _head() -> Any:
    return json.loads(HEAD_FILE.read_text(encoding="utf-8"))
