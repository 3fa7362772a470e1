"""Dropping, answering or rewriting messages that match a pattern."""

import re
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import BeforeValidator

from botworker.core.context import BotContext
from botworker.core.errors import Invalid
from botworker.core.stored_config import StoredConfig
from botworker.middleware.pcre.matching import MatchFailed, matches, replace
from botworker.middleware.pcre.syntax import BadPattern, works_on_bytes
from botworker.middleware.step import Middleware, Next
from config.models import lowered


class RegexFilterConfig(StoredConfig):
    pattern: str = ""
    """A board saves a step whose config was left empty. Then it does nothing."""
    action: Annotated[Literal["abort", "answer", "rewrite", "reply"], BeforeValidator(lowered)] = (
        "abort"
    )
    replacement: str = ""

    def result_for(self, message: str) -> str | None:
        """The reply or the rewritten message. None if the pattern does not match."""
        return replace(self.pattern, self.replacement, message, alone=self.action == "answer")


class RegexFilterMiddleware(Middleware):
    Config = RegexFilterConfig
    config: RegexFilterConfig
    leaves_answer_alone = True
    varies_prompt = False

    @classmethod
    def check(cls, config: RegexFilterConfig) -> None:
        try:
            matches(config.pattern, "")
        except (BadPattern, MatchFailed) as error:
            raise Invalid({"pattern": str(error)}) from None
        if config.action == "answer" and not config.replacement.strip():
            raise Invalid({"replacement": "write the reply"})

    @classmethod
    def problems(cls, config: RegexFilterConfig) -> list[str]:
        # Outside a class, the bytes of a letter still match that letter and no other.
        if re.search(r"\[[^\]]*[^\x00-\x7f]", config.pattern) and works_on_bytes(config.pattern):
            return [f"the pattern {config.pattern} can match half a letter; add u at its end"]
        return []

    def handle(self, ctx: BotContext, next: Next) -> None:
        pattern, message = self.config.pattern, ctx.incoming_message
        try:
            if self.config.action == "abort":
                ctx.aborted = matches(pattern, message)
            elif (result := self.config.result_for(message)) is not None:
                if self.config.action != "rewrite":
                    ctx.response = result
                else:
                    ctx.incoming_message = result
        except BadPattern as error:
            self.logger.warning("invalid_pattern_skipped", cause=str(error))
        if not ctx.aborted and ctx.response is None:
            next()

    def filter_history(self, text: str) -> str | None:
        with suppress(BadPattern):
            if self.config.action != "rewrite":
                return None if matches(self.config.pattern, text) else text
            if (result := self.config.result_for(text)) is not None:
                return result
        return text

    def filter_tool_result(self, text: str) -> str | None:
        """The other actions say which messages the bot answers, and a result is no message."""
        return self.filter_history(text) if self.config.action == "rewrite" else text
