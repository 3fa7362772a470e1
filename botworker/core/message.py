"""What is sent to a model and what comes back, in one shape for every provider."""

import json
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal

from pydantic import Field

# Generous room for the tokens that a chat template adds.
_TOKENS_PER_MESSAGE = 8
_TOKENS_PER_TOOL_PART = 32
_TOKENS_PER_PROMPT = 128
# Providers add instructions of their own to a prompt that offers tools.
_TOKENS_FOR_OFFERING_TOOLS = 1000

IMAGE_TOKENS = 2600
"""The most that usual models count for an image of 1,024 pixels a side."""
UNSEEN_IMAGE = (
    "(An image was attached here, but you cannot see it. Do not guess what it shows.)\n\n"
)
NO_MORE_TOOLS = (
    "(From the system: a limit is reached, so you can use no more tools. Answer with what you "
    "have, and say plainly what is left undone.)"
)


def most_tokens_in(text: str) -> int:
    """An upper bound: a token covers at least one byte, before or after normalisation."""
    return max(len(text.encode()), len(unicodedata.normalize("NFKC", text).encode()))


@dataclass(frozen=True, slots=True)
class Text:
    text: str
    kind: Literal["text"] = "text"
    phase: str | None = None
    """Commentary or answer: a label that OpenAI's Responses API gives, and wants back."""

    def most_tokens(self) -> int:
        return most_tokens_in(self.text)


@dataclass(frozen=True, slots=True)
class Attachment:
    """An image, by reference, so that neither the journal nor a trace holds its bytes."""

    id: str
    media_type: str
    tokens: int
    kind: Literal["attachment"] = "attachment"

    def most_tokens(self) -> int:
        return self.tokens


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be invalid."""
    kind: Literal["tool_call"] = "tool_call"

    def most_tokens(self) -> int:
        return most_tokens_in(self.id + self.name + self.arguments) + _TOKENS_PER_TOOL_PART


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    text: str
    is_error: bool = False
    kind: Literal["tool_result"] = "tool_result"

    def most_tokens(self) -> int:
        return most_tokens_in(self.call_id + self.text) + _TOKENS_PER_TOOL_PART


@dataclass(frozen=True, slots=True)
class Reasoning:
    """What a provider wants back unchanged in the next call. No other provider is sent it."""

    provider: str
    data: dict[str, Any]
    tokens: int
    """It is opaque, so its bound is all the output of the call that it came from."""
    kind: Literal["reasoning"] = "reasoning"

    def most_tokens(self) -> int:
        return self.tokens


Part = Annotated[Text | Attachment | ToolCall | ToolResult | Reasoning, Field(discriminator="kind")]
Role = Literal["user", "assistant"]


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    parts: tuple[Part, ...]

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def is_plain(self) -> bool:
        return all(isinstance(part, Text) for part in self.parts)

    def most_tokens(self) -> int:
        return sum(part.most_tokens() for part in self.parts) + _TOKENS_PER_MESSAGE


@dataclass(frozen=True)
class ToolSchema:
    """A tool as a model is told of it."""

    name: str
    description: str
    parameters: dict[str, Any]

    def most_tokens(self) -> int:
        return most_tokens_in(json.dumps(vars(self))) + _TOKENS_PER_TOOL_PART


@dataclass(frozen=True)
class Prompt:
    """No message is empty, roles alternate, and the first and last are the user's."""

    system: str
    messages: tuple[Message, ...]
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    """The content of each attachment, by its id."""
    history_parts: int = 0
    """How many parts at the start are earlier messages, which may be dropped to make room."""
    stable_chars: int = 0
    """How much of the start of `system` is the same in every turn, and so worth caching."""
    tools: tuple[ToolSchema, ...] = ()
    is_last: bool = False
    """The model must answer now, and may call no more tools."""
    lost_images: bool = False
    """Images were taken out, because the model would not take them."""

    @property
    def images(self) -> list[Attachment]:
        parts = (part for message in self.messages for part in message.parts)
        return [part for part in parts if isinstance(part, Attachment)]

    @property
    def follows_tools(self) -> bool:
        return isinstance(self.messages[-1].parts[0], ToolResult)

    def with_images_as(self, change: Callable[[Attachment], Part]) -> "Prompt":
        messages = (
            Message(m.role, tuple(change(p) if isinstance(p, Attachment) else p for p in m.parts))
            for m in self.messages
        )
        return replace(self, messages=tuple(messages))

    def without_images(self) -> "Prompt":
        if not self.images:
            return self
        return replace(self.with_images_as(lambda _: Text(UNSEEN_IMAGE)), lost_images=True)

    def as_last(self) -> "Prompt":
        """For a prompt that ends in tool results, when a limit allows no more calls."""
        if self.is_last:
            return self
        *earlier, results = self.messages
        closed = Message("user", (*results.parts, Text(NO_MORE_TOOLS)))
        return replace(self, messages=(*earlier, closed), is_last=True)

    def within(self, tokens: float) -> "Prompt":
        """Without as much of the oldest history as it takes to fit, or without all of it."""
        messages, left, excess = (
            list(self.messages),
            self.history_parts,
            self.most_tokens() - tokens,
        )
        while left and (excess > 0 or messages[0].role != "user"):
            dropped, *rest = messages[0].parts
            excess, left = excess - dropped.most_tokens(), left - 1
            messages[:1] = [Message(messages[0].role, tuple(rest))] if rest else []
        return replace(self, messages=tuple(messages), history_parts=left)

    def most_tokens(self) -> int:
        system = most_tokens_in(self.system) + _TOKENS_PER_MESSAGE
        if self.tools:
            system += _TOKENS_FOR_OFFERING_TOOLS + sum(tool.most_tokens() for tool in self.tools)
        return system + sum(message.most_tokens() for message in self.messages) + _TOKENS_PER_PROMPT
