"""Fixed replies to `/commands`."""

from typing import Annotated

from pydantic import Field

from botworker.core.context import BotContext
from botworker.core.errors import Invalid
from botworker.core.mentions import without_leading_mentions
from botworker.core.stored_config import EmptyAsObject, StoredConfig
from botworker.middleware.step import Middleware, Next


class SlashCommandConfig(StoredConfig):
    commands: Annotated[dict[str, str], EmptyAsObject] = Field(default_factory=dict)
    case_sensitive: bool = False


class SlashCommandMiddleware(Middleware):
    Config = SlashCommandConfig
    config: SlashCommandConfig
    leaves_answer_alone = True
    varies_prompt = False

    @classmethod
    def check(cls, config: SlashCommandConfig) -> None:
        for command in config.commands:
            if command.split() != [command]:
                raise Invalid({"commands": f"{command!r} is not one word, so it can never match"})

    @classmethod
    def problems(cls, config: SlashCommandConfig) -> list[str]:
        """A board saves these, so they are not refused."""
        fold, found = str if config.case_sensitive else str.casefold, []
        first: dict[str, str] = {}
        for command, reply in config.commands.items():
            if (earlier := first.setdefault(fold(command), command)) != command:
                found.append(f"the command {command} never answers, since {earlier} does")
            elif not reply.strip():
                found.append(f"the command {command} has no reply")
        return found

    def handle(self, ctx: BotContext, next: Next) -> None:
        words = without_leading_mentions(ctx.incoming_message, ctx.bot.name).split(maxsplit=1)
        fold = str if self.config.case_sensitive else str.casefold
        for command, reply in self.config.commands.items():
            if words and fold(words[0]) == fold(command):
                ctx.response = reply
                return
        next()
