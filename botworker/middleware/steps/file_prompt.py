"""Adding a file's text to the system prompt."""

from contextlib import suppress
from pathlib import Path

from pydantic import Field

from botworker.errors import Invalid
from botworker.middleware.context import BotContext
from botworker.middleware.paths import permitted_path
from botworker.middleware.step import Middleware, Next
from botworker.middleware.steps.injection import InjectionConfig

MAX_FILE_BYTES = 256_000


class FilePromptConfig(InjectionConfig):
    path: str = Field(min_length=1)

    def file(self) -> Path:
        """Raises `OSError` if there is no such file, and `Invalid` if it may not be used."""
        file = permitted_path("path", self.path)
        if file.stat().st_size > MAX_FILE_BYTES:
            raise Invalid({"path": f"{self.path!r} is larger than {MAX_FILE_BYTES:,} bytes"})
        if not file.is_file():
            raise Invalid({"path": f"{self.path!r} is not a file"})
        return file


class FilePromptInjectorMiddleware(Middleware):
    Config = FilePromptConfig
    config: FilePromptConfig

    @classmethod
    def check(cls, config: FilePromptConfig) -> None:
        with suppress(OSError):  # It may be written later, or exist only where the workers run.
            config.file()

    def handle(self, ctx: BotContext, next: Next) -> None:
        try:
            self.config.inject(ctx, self.config.file().read_text(encoding="utf-8-sig"))
        except OSError as error:
            self.logger.warning("file_unreadable", path=self.config.path, cause=error.strerror)
        except UnicodeDecodeError:
            self.logger.warning("file_unreadable", path=self.config.path, cause="not UTF-8 text")
        next()
