"""Making text from users, models and errors fit to store and show."""

import json
import re
import unicodedata

from config.settings import secret_values

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_LINE_BREAKS_IN_JSON = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def storable(text: str) -> str:
    """Drop NUL and lone surrogates, which Postgres rejects."""
    return _UNSTORABLE.sub("", text)


def redacted(text: str) -> str:
    """Mask every key and password that this process knows."""
    for secret in secret_values():
        text = text.replace(secret, "[redacted]")
    return text


def explanation(text: str, limit: int = 1000) -> str:
    """An error's text as one short line that is safe to store, log and show."""
    line = " ".join(redacted(storable(text)).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def expanded_length(text: str) -> int:
    """Length for size limits. A tokeniser may expand one ligature into as many as 18 letters."""
    return max(len(text), len(unicodedata.normalize("NFKC", text)))


def quoted(text: str) -> str:
    """Text as a JSON string: it has no line break or bare quote to break out with."""
    return json.dumps(text, ensure_ascii=False).translate(_LINE_BREAKS_IN_JSON)


def attributed(speaker: str, text: str) -> str:
    """One line that names who said what, and that no message can forge."""
    return f"{as_name(speaker)}: {quoted(text)}"


def as_name(name: str) -> str:
    """A name that someone chose, quoted unless it is one plain word."""
    return name if re.fullmatch(r"[\w.-]+", name) else quoted(name)


def shortened(text: str, limit: int) -> str:
    """The start and the end, since that is where a log says what ran and what went wrong."""
    if len(text) <= limit:
        return text
    left_out = f"\n[… {len(text) - limit:,} characters are left out here …]\n"
    return text[: limit // 2] + left_out + text[-(limit - limit // 2) :]
