"""The part of a model's text that is meant for the member."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

from botworker.core.text import storable

SILENCE = "NO_RESPONSE"
"""With exactly this answer, a model says that nothing is to be posted."""

# Code comes first, so that a tag inside it is passed over. A fence may be left open.
_CODE_OR_TAG = re.compile(
    r"^[ \t]*(?P<fence>```|~~~)(?:.*?^[ \t]*(?P=fence)|.*)|``[^\n]{1,500}?``|`[^`\n]{1,500}`"
    r"|<(?P<slash>/?)(?P<tag>think|thinking)>",
    re.DOTALL | re.IGNORECASE | re.MULTILINE,
)
_SENTENCE_GOES_ON = re.compile(r" +[a-z]|[.,;:!?)\]\"'’”]")
_THOUGHT_ENDS = re.compile(r"(?:\A|[\n.!?…。！？])[ \t]*\Z|[A-Za-z0-9)]\Z")
_NEW_PARAGRAPH = re.compile(r"[^:\s]\s*\n[ \t]*\Z")
_ANY_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)
_UNDECIDED = re.compile(r"^[ \t]*<think(?:ing)?>|</?[a-z]{0,8}\Z", re.IGNORECASE | re.MULTILINE)
_LOOK_BACK = 80


def without_reasoning(text: str) -> str:
    """Drops what some models write between think tags. A tag that the answer mentions stays."""
    text = storable(text)
    kept: list[str] = []
    start = position = 0
    has_seen_a_tag = False
    while found := _CODE_OR_TAG.search(text, position):
        position = found.end()
        if not found["tag"]:
            continue
        before = text[max(start, found.start() - _LOOK_BACK) : found.start()]
        in_a_sentence = _SENTENCE_GOES_ON.match(text, position)
        if found["slash"]:
            # Some chat templates put the opening tag into the prompt, so only this one is seen.
            if not (has_seen_a_tag or in_a_sentence) and _THOUGHT_ENDS.search(before):
                start = position
        elif not before.strip() or _NEW_PARAGRAPH.search(before):
            closing = re.compile(f"</{found['tag']}>", re.IGNORECASE).search(text, position)
            if in_a_sentence and not closing:
                break
            kept.append(text[start : found.start()])
            start = position = closing.end() if closing else len(text)
        has_seen_a_tag = True
    return "".join([*kept, text[start:]]).strip()


def without_attribution(text: str, own_names: Iterable[str]) -> str:
    """A room's history reads `name: "text"`, and some models answer in the same form."""
    speaker, _, said = text.partition(': "')
    names = {name.casefold() for name in (*own_names, "assistant")}
    if said and speaker.strip('@"').casefold() in names:
        for closing in ("", '"'):  # An answer that was cut off lacks its last quote.
            with suppress(ValueError):
                return storable(json.loads(f'"{said}{closing}', strict=False)).strip()
    return text


def starts_inside_reasoning(text: str) -> bool:
    """Whether the text has reasoning of which only the closing tag is there."""
    first = _ANY_TAG.search(text)
    return bool(
        first and first[1] and not without_reasoning(text).startswith(text.strip()[: first.end()])
    )


def previewable(text: str, own_names: Sequence[str], *, reasons_untagged: bool) -> str:
    """Of an answer that is still being written, the part that is sure to be in the reply."""
    if reasons_untagged and not _ANY_TAG.search(text):
        return ""
    shown = without_reasoning(text)
    # What follows an open tag may yet turn out to be reasoning, and a last "<th" may become one.
    if undecided := _UNDECIDED.search(shown):
        shown = shown[: undecided.start()].rstrip()
    openings = [SILENCE, *(f'{name}: "' for name in own_names)]
    if any(opening.casefold().startswith(shown.casefold()) for opening in openings):
        return ""
    return without_attribution(shown.removesuffix("\\"), own_names) if own_names else shown
