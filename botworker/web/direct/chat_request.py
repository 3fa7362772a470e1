"""The body of a request to `/v1/chat/completions`. Fields that are not named here are ignored."""

import base64
import hashlib
from typing import Any, Literal

from pydantic import BaseModel, Field

from botworker import database
from botworker.attachments import intake, store
from botworker.core.chat import ONLY_FILES
from botworker.core.errors import Invalid


class ImageUrl(BaseModel):
    url: str = Field(description="A `data:` URL in base64. Other addresses are not fetched.")


class ContentPart(BaseModel):
    type: Literal["text", "image_url"]
    text: str = ""
    image_url: ImageUrl | None = None


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool"] = Field(
        description="A `system` or `tool` message counts as the member's, not as the prompt."
    )
    content: str | list[ContentPart] | None = None


class StreamOptions(BaseModel):
    include_usage: bool = False


class ChatRequest(BaseModel):
    model: str = Field(description="A bot's username.")
    messages: list[ChatMessage] = Field(min_length=1, max_length=1000)
    stream: bool | None = False
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = 1
    tools: list[Any] | None = Field(None, description="Ignored. A bot uses its own tools.")
    tool_choice: str | dict[str, Any] | None = Field(
        None, description="A value that forces a call of one of `tools` is refused."
    )

    @property
    def wants_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)

    @property
    def has_images(self) -> bool:
        lists = (one.content for one in self.messages if isinstance(one.content, list))
        return any(part.image_url for parts in lists for part in parts)

    def check_tool_choice(self) -> None:
        choice = self.tool_choice
        if isinstance(choice, dict):  # It names one tool, or gives a mode for a list of them.
            allowed = choice.get("allowed_tools", choice)
            choice = allowed.get("mode", choice.get("type")) if isinstance(allowed, dict) else ""
        if choice not in (None, "auto", "none"):
            raise Invalid({"tool_choice": "a bot uses its own tools, and cannot call the client's"})

    def stored_messages(self, person: str) -> list[dict[str, Any]]:
        """With their images stored as attachments."""
        stored, images_left = [], intake.MAX_FILES
        for message in reversed(self.messages):
            content = message.content or ""
            parts = (
                [ContentPart(type="text", text=content)] if isinstance(content, str) else content
            )
            urls = [part.image_url.url for part in parts if part.image_url]
            if len(urls) > intake.MAX_FILES:
                raise Invalid({"messages": intake.TOO_MANY})
            files = [_stored(person, url) for url in urls[: max(images_left, 0)]]
            images_left -= len(urls)
            text = "\n".join(part.text for part in parts).strip() or (ONLY_FILES if urls else "")
            role = "assistant" if message.role == "assistant" else "user"
            stored.append({"role": role, "text": text, "files": files})
        if self.messages[-1].role != "user" or not stored[0]["text"]:
            raise Invalid({"messages": "the last message must be the user's, and not be empty"})
        return stored[::-1]


def _stored(person: str, url: str) -> str:
    """A client sends an image again with each turn of its chat, and it is stored once."""
    id = hashlib.sha256(f"{person} {url}".encode()).hexdigest()[:32]
    try:
        with database.connect() as db:
            if store.known(db, [id]):
                return id
            store.check_allowance(db, person)
        if not url.startswith("data:"):
            raise intake.Unusable("send it as a data: URL")
        file = intake.prepare(base64.b64decode(url.partition(",")[2]))
    except (intake.Unusable, ValueError) as error:
        raise Invalid({"messages": f"an image cannot be used: {error}"}) from None
    with database.connect() as db:
        return store.add(db, person, "image", file, id=id).id
