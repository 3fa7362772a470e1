"""From what the steps left of a context to a prompt that every provider accepts."""

from collections.abc import Callable, Sequence

from botworker.core.context import BotContext
from botworker.core.errors import BotworkerError
from botworker.core.message import Message, Part, Prompt, Role, Text
from botworker.core.text import attributed, expanded_length, storable
from config.settings import settings

Said = tuple[Role, str, Sequence[str]]
"""A speaker, their text, and the ids of their attachments."""


def build_prompt(
    context: BotContext,
    stable: str = "",
    attached: Sequence[str] = (),
    parts_for: Callable[[str], Sequence[Part]] = lambda _id: (),
) -> Prompt:
    """`stable` is the system prompt as it was before anything that varies was put into it.

    `attached` are the ids of the message's files, and `parts_for` gives what a model sees of one.
    """
    incoming = storable(context.incoming_message)
    if not incoming.strip():
        raise BotworkerError("the message for the model is blank")
    if context.room_id is not None and context.from_username:
        incoming = attributed(context.from_username, incoming)

    messages: list[Message] = []
    for role, text, ids in [*_trimmed(context.conversation_history), ("user", incoming, attached)]:
        goes_on = bool(messages) and messages[-1].role == role
        files = [part for id in ids for part in parts_for(id)]
        parts = (*files, Text(f"\n\n{text}" if goes_on else text))
        if goes_on:
            messages[-1] = Message(role, (*messages[-1].parts, *parts))
        elif messages or role == "user":
            messages.append(Message(role, parts))
    system = storable(context.system_prompt)
    return Prompt(
        system if system.strip() else "",
        tuple(messages),
        history_parts=sum(len(message.parts) for message in messages) - len(parts),
        stable_chars=len(stable) if system.startswith(stable) else 0,
    )


def _trimmed(history: list[dict[str, str]]) -> list[Said]:
    room = settings().max_history_chars
    kept: list[Said] = []
    for entry in reversed(history):
        content = storable(entry["content"])
        room -= expanded_length(content)
        if room < 0:
            break
        if content.strip() and entry["role"] == "assistant":
            kept.append(("assistant", content, ()))
        elif content.strip():
            kept.append(("user", content, entry.get("attachments", "").split()))
    return kept[::-1]
