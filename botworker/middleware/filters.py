"""Applying a bot's filters to text that does not pass its steps: history, files and tools' results.

A filter is a step that overrides `filter_history`. Where one cannot do its work, nothing of the
text is let through, unless the step has `on_error: skip`.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import structlog

from botworker.bots.masking import scrubbed
from botworker.core.bot import Bot
from botworker.core.chat import ChatMessage
from botworker.core.stored_config import parse_config
from botworker.middleware.entries import Entry, short_name, step_class
from botworker.middleware.step import Middleware
from botworker.middleware.trace import StepTrace

log = structlog.get_logger()

_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*+"')


def let_through(
    entries: Sequence[Entry], messages: Iterable[ChatMessage], bot: Bot
) -> Iterator[ChatMessage]:
    """Earlier messages, as the filters among these steps leave them."""
    filters = list(filter(is_filter, entries))
    for message in messages:
        if filters and not (message.is_filtered or message.user_id == bot.user_id):
            message = replace(message, body=filtered(filters, message.body))
        if message.body.strip():
            yield message


def filtered(entries: Sequence[Entry], text: str) -> str:
    """What the filters among these steps leave of a text, such as that of a file."""
    return _apply(entries, lambda step, text: step.filter_history(text), text)


def filtered_tool_result(entries: Sequence[Entry], text: str) -> str:
    """Empty if a filter withholds the result, or fails."""
    if not (filters := list(filter(is_filter, entries))):
        return text
    apply = partial(_apply, filters, lambda step, text: step.filter_tool_result(text))

    def unescaped_and_filtered(string: re.Match[str]) -> str:
        if "\\" not in string[0]:
            return string[0]
        return json.dumps(apply(json.loads(string[0])), ensure_ascii=False)

    # JSON writes a line break as \n. A pattern such as \b\d{16}\b would take that n for a part of
    # the word that follows, and miss a card number at the start of a line.
    if "\\" in text and _is_json(text):
        text = _JSON_STRING.sub(unescaped_and_filtered, text)
    return apply(text)


def is_filter(entry: Entry) -> bool:
    """A step that cannot be loaded may be one."""
    try:
        return step_class(entry.name).filter_history is not Middleware.filter_history
    except Exception as error:
        return not entry.is_skipped_after(error)


def _apply(
    entries: Sequence[Entry], ask: Callable[[Middleware, str], str | None], text: str
) -> str:
    for entry in filter(is_filter, entries):
        try:
            step = step_class(entry.name)
            logger = StepTrace(short_name(entry.name)).logger(entry.config)
            text = ask(step(parse_config(step.Config, entry.config), logger), text) or ""
        except Exception as error:
            log.warning("text_not_filtered", cause=scrubbed(str(error), entry.config))
            text = text if entry.is_skipped_after(error) else ""
        if not text:
            break
    return text


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
