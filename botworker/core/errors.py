"""Errors that an operator sees as one message, with no traceback."""

from pydantic import ValidationError

from botworker.core.problems import in_words


class BotworkerError(Exception):
    """Something that the operator can put right. The message names the cause."""


class NotFound(BotworkerError):
    """The bot, turn, user or room that was asked for does not exist."""


class Invalid(BotworkerError):
    """Input was rejected. `problems` maps each field's dotted path to what is wrong with it."""

    def __init__(self, problems: dict[str, str]) -> None:
        super().__init__(
            "; ".join(f"{path}: {what}" if path else what for path, what in problems.items())
        )
        self.problems = problems

    @classmethod
    def of(cls, error: ValidationError) -> "Invalid":
        return cls(
            {".".join(map(str, problem["loc"])): in_words(problem) for problem in error.errors()}
        )

    def within(self, parent: str) -> "Invalid":
        return Invalid(
            {f"{parent}.{path}".rstrip("."): what for path, what in self.problems.items()}
        )
