"""Choosing the embedding model that suits the language of some documents."""

import re
from collections.abc import Sequence

from botworker.knowledge.embedding import MODEL, MULTILINGUAL_MODEL

SAMPLE = 400
# The English model is the better and smaller one for English, so a few foreign pages do not count.
FOREIGN_SHARE = 0.2
# Names, commands and rows of figures resemble no language strongly.
MIN_CONFIDENCE = 0.5

_NOT_PROSE = re.compile(r"```.*?(```|\Z)|`[^`\n]*`|https?://\S+", re.DOTALL)
_NO_LANGUAGE = ("und", "zxx")
# The identifier takes terse English for Nigerian Pidgin now and then.
_ENGLISH = ("en", "pcm")


def model_for(passages: Sequence[str]) -> str:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(
        MODEL_FILE, norm_probs=True, min_confidence=MIN_CONFIDENCE
    )
    foreign = total = 0
    for passage in passages[:: len(passages) // SAMPLE + 1]:
        prose = _NOT_PROSE.sub(" ", passage)
        language, size = identifier.classify(prose)[0], len(prose.encode())
        if language not in _NO_LANGUAGE:
            total += size
            foreign += 0 if language in _ENGLISH else size
    return MULTILINGUAL_MODEL if foreign > FOREIGN_SHARE * total else MODEL
