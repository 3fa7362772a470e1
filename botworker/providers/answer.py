"""The part of a model's text that is meant for the member."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from botworker.core.message import Message, ToolCall
from botworker.core.text import quoted, storable
from botworker.providers.completion import Completion, Stop

SILENCE = "NO_RESPONSE"
"""With exactly this answer, a model says that nothing is to be posted."""

_TAG = "think|thinking|thought|reasoning|seed:think"
# Code comes first, so that a tag inside it is passed over. A fence may be left open.
_CODE_OR_TAG = re.compile(
    r"^[ \t]*(?P<fence>```|~~~)(?:.*?^[ \t]*(?P=fence)|.*)|``[^\n]{1,500}?``|`[^`\n]{1,500}`"
    rf"|<(?P<slash>/?)(?P<tag>{_TAG})>",
    re.DOTALL | re.IGNORECASE | re.MULTILINE,
)
_SENTENCE_GOES_ON = re.compile(r" +[a-z]|[.,;:!?)\]\"'’”]")
_THOUGHT_ENDS = re.compile(r"(?:\A|[\n.!?…。！？])[ \t]*\Z|[A-Za-z0-9)]\Z")
_NEW_PARAGRAPH = re.compile(r"[^:\s]\s*\n[ \t]*\Z")
_ANY_TAG = re.compile(rf"<(/?)(?:{_TAG})>", re.IGNORECASE)
_UNDECIDED = re.compile(rf"^[ \t]*<(?:{_TAG})>|</?[a-z:]{{0,10}}\Z", re.IGNORECASE | re.MULTILINE)
_LOOK_BACK = 80


def without_reasoning(text: str) -> str:
    """Drops what some models write between think tags. A tag that the answer mentions stays."""
    text = storable(text)
    if "<" not in text:
        return text.strip()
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
    """A room's history reads `name: "text"`, and some models answer in that form or near it."""
    labels = _labels((*own_names, "assistant"))
    label = next((one for one in labels if text[: len(one)].lower() == one), None)
    if label is None or text[len(label) : len(label) + 1].strip():
        return text
    said = text[len(label) :].strip()
    if said.startswith('"'):
        for closing in ("", '"'):  # An answer that was cut off lacks its last quote.
            with suppress(ValueError):
                return storable(json.loads(said + closing, strict=False)).strip()
    return said


def _labels(names: Iterable[str]) -> list[str]:
    """The ways in which a model writes who is speaking, in lower case."""
    written = (form for name in names for form in (name, f"@{name}", quoted(name), f"[{name}]"))
    return [
        label.lower() for name in written for label in (f"{name}:", f"**{name}:**", f"**{name}**:")
    ]


def is_empty(completion: Completion) -> bool:
    """Whether the model has neither said anything, nor called a tool, nor declined."""
    calls_tools = any(isinstance(part, ToolCall) for part in completion.message.parts)
    is_usable = completion.stop is Stop.REFUSED or (
        calls_tools and completion.stop is Stop.COMPLETE
    )
    return not (is_usable or without_reasoning(completion.message.text))


def starts_inside_reasoning(text: str) -> bool:
    """Whether the text has reasoning of which only the closing tag is there."""
    first = _ANY_TAG.search(text)
    return bool(
        first and first[1] and not without_reasoning(text).startswith(text.strip()[: first.end()])
    )


def without_unfinished_reasoning(completion: Completion) -> Completion:
    """For a model that starts inside reasoning: cut off before the closing tag, that is all."""
    if completion.stop is Stop.CUT_OFF and not _ANY_TAG.search(completion.message.text):
        return replace(completion, message=Message("assistant", ()))
    return completion


def previewable(text: str, own_names: Sequence[str], *, reasons_untagged: bool) -> str:
    """Of an answer that is still being written, the part that is sure to be in the reply."""
    if reasons_untagged and not (_ANY_TAG.match(text.lstrip()) or starts_inside_reasoning(text)):
        return ""
    shown = without_reasoning(text)
    # What follows an open tag may yet turn out to be reasoning, and a last "<th" may become one.
    if "<" in shown and (undecided := _UNDECIDED.search(shown)):
        shown = shown[: undecided.start()].rstrip()
    if own_names:
        if any(label.startswith(shown.lower()) for label in _labels((*own_names, "assistant"))):
            return ""
        shown = without_attribution(shown.removesuffix("\\"), own_names)
    return "" if SILENCE.startswith(shown) else shown
