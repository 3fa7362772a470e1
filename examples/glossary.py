"""A custom step: answers `/define TERM` for free, and teaches the model the terms in a message."""

import re

from pydantic import BaseModel

from botworker import BotContext, Middleware, Next


class Glossary(Middleware):
    class Config(BaseModel):
        terms: dict[str, str]
        footer: str = ""

    def handle(self, ctx: BotContext, next: Next) -> None:
        used = [
            f"{term}: {meaning}"
            for term, meaning in self.config.terms.items()
            if re.search(rf"\b{re.escape(term)}\b", ctx.incoming_message, re.IGNORECASE)
        ]
        if "/define" in ctx.incoming_message.split():
            ctx.response = "\n".join(used) or "That is not in my glossary."
            return

        if used:
            self.logger.debug("terms_found", count=len(used))
            ctx.system_prompt += "\n\nGlossary:\n" + "\n".join(used)
        next()
        if used and ctx.response:
            ctx.response += self.config.footer
