"""A prompt that every provider accepts."""

import json
import re
import unicodedata
from dataclasses import dataclass

from botworker.errors import BotworkerError
from botworker.middleware.context import BotContext
from botworker.text import expanded_length, storable
from config.settings import settings

# Generous room for the tokens that a chat template adds.
_TOKENS_PER_MESSAGE = 8
_TOKENS_PER_PROMPT = 128

_LINE_BREAKS_IN_JSON = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


@dataclass(frozen=True)
class Prompt:
    """No message is blank, roles alternate, and the first and last are the user's."""

    system: str
    messages: tuple[dict[str, str], ...]

    def most_tokens(self) -> int:
        """An upper bound: a token covers at least one byte, before or after normalisation."""
        texts = [self.system, *(message["content"] for message in self.messages)]
        size = sum(
            max(len(text.encode()), len(unicodedata.normalize("NFKC", text).encode()))
            for text in texts
        )
        return size + _TOKENS_PER_MESSAGE * len(texts) + _TOKENS_PER_PROMPT


def quoted(text: str) -> str:
    """Text as a JSON string: it has no line break or bare quote to break out with."""
    return json.dumps(text, ensure_ascii=False).translate(_LINE_BREAKS_IN_JSON)


def attributed(speaker: str, text: str) -> str:
    """One line that names who said what, and that no message can forge."""
    name = speaker if re.fullmatch(r"[\w.-]+", speaker) else quoted(speaker)
    return f"{name}: {quoted(text)}"


def build_prompt(context: BotContext) -> Prompt:
    incoming = storable(context.incoming_message)
    if not incoming.strip():
        raise BotworkerError("the message for the model is blank")
    if context.room_id is not None and context.from_username:
        incoming = attributed(context.from_username, incoming)

    merged: list[dict[str, str]] = []
    for role, content in [*_trimmed(context.conversation_history), ("user", incoming)]:
        if merged and merged[-1]["role"] == role:
            merged[-1]["content"] += "\n\n" + content
        elif merged or role == "user":
            merged.append({"role": role, "content": content})
    system = storable(context.system_prompt)
    return Prompt(system if system.strip() else "", tuple(merged))


def _trimmed(history: list[dict[str, str]]) -> list[tuple[str, str]]:
    room = settings().max_history_chars
    kept = []
    for entry in reversed(history):
        content = storable(entry["content"])
        room -= expanded_length(content)
        if room < 0:
            break
        if content.strip():
            kept.append(("assistant" if entry["role"] == "assistant" else "user", content))
    return kept[::-1]
