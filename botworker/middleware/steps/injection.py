"""What the steps that add to the system prompt share."""

from typing import Annotated, Literal

from pydantic import BeforeValidator

from botworker.core.context import BotContext
from botworker.core.stored_config import StoredConfig
from config.models import lowered


class InjectionConfig(StoredConfig):
    position: Annotated[Literal["append", "prepend"], BeforeValidator(lowered)] = "append"
    separator: str = "\n\n"

    def inject(self, ctx: BotContext, content: str) -> None:
        if content.strip():
            parts = [part for part in (ctx.system_prompt, content) if part]
            ctx.system_prompt = self.separator.join(
                parts if self.position == "append" else reversed(parts)
            )
