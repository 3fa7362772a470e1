"""From what the steps left of a context to a prompt that every provider accepts."""

from botworker.core.context import BotContext
from botworker.core.errors import BotworkerError
from botworker.core.message import Message, Prompt, Role, Text
from botworker.core.text import attributed, expanded_length, storable
from config.settings import settings


def build_prompt(context: BotContext, stable: str = "") -> Prompt:
    """`stable` is the system prompt as it was before anything that varies was put into it."""
    incoming = storable(context.incoming_message)
    if not incoming.strip():
        raise BotworkerError("the message for the model is blank")
    if context.room_id is not None and context.from_username:
        incoming = attributed(context.from_username, incoming)

    said = _trimmed(context.conversation_history)
    said.append(("user", incoming))
    messages: list[Message] = []
    for role, text in said:
        if messages and messages[-1].role == role:
            messages[-1] = Message(role, (*messages[-1].parts, Text(f"\n\n{text}")))
        elif messages or role == "user":
            messages.append(Message(role, (Text(text),)))
    system = storable(context.system_prompt)
    return Prompt(
        system if system.strip() else "",
        tuple(messages),
        history_parts=sum(len(message.parts) for message in messages) - 1,
        stable_chars=len(stable) if system.startswith(stable) else 0,
    )


def _trimmed(history: list[dict[str, str]]) -> list[tuple[Role, str]]:
    room = settings().max_history_chars
    kept: list[tuple[Role, str]] = []
    for entry in reversed(history):
        content = storable(entry["content"])
        room -= expanded_length(content)
        if room < 0:
            break
        if content.strip():
            kept.append(("assistant" if entry["role"] == "assistant" else "user", content))
    return kept[::-1]
