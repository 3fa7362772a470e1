"""The built-in tool `knowledge`, with which a model searches its bot's knowledge base."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, Field

from botworker import database
from botworker.core.errors import BotworkerError
from botworker.knowledge.bases.lookup import look_up
from botworker.knowledge.bases.upload_links import Readers
from botworker.knowledge.chunks import Chunk
from botworker.knowledge.embedding import paid_by
from botworker.tools.tool import Tool, ToolContext, ToolError
from config.settings import settings


class Knowledge(Tool):
    description = (
        "Search the documentation. Use it when the passages that you have do not answer the "
        "question. The sources are listed under your answer for you. Where a saved answer and "
        "another passage disagree, go by the saved answer."
    )
    repeatable = True

    class Arguments(BaseModel):
        query: str = Field(
            min_length=1, max_length=500, description="A whole question, in the docs' language."
        )

    def is_offered(self, context: ToolContext) -> bool:
        return bool(context.turn and context.turn.settings.knowledge)

    @database.retried
    def run(self, arguments: Arguments, context: ToolContext) -> Any:
        base = (context.turn.settings.knowledge if context.turn else None) or ""
        try:
            is_local = context.turn is not None and context.turn.is_in_local_chat
            readers = Readers(context.bot.id, is_local)
            with paid_by(context.turn):
                hits = look_up(base, arguments.query, patience=10, readers=readers).hits
            found = [vars(hit.chunk) for hit in hits]
        except BotworkerError as error:
            raise ToolError(str(error)) from None
        # A result that was cut in its middle could not be read again for its links.
        while len(found) > 1 and len(json.dumps(found)) > settings().tool_result_chars:
            found.pop()
        return found or "Nothing in the documentation fits."


def passages_in(calls: Iterable[dict[str, Any]]) -> Iterator[Chunk]:
    """From a turn's trace, which also has the calls of an earlier run of it."""
    for call in calls:
        if (call["name"], call["status"]) == ("knowledge", "ok"):
            with suppress(ValueError):
                yield from (Chunk(**one) for one in json.loads(call["result"]))
