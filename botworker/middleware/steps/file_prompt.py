"""Adding a file's text to the system prompt."""

import errno
from contextlib import suppress
from pathlib import Path

from botworker.core.context import BotContext
from botworker.core.errors import Invalid
from botworker.files.paths import permitted_path
from botworker.middleware.step import Middleware, Next
from botworker.middleware.steps.injection import InjectionConfig
from config.settings import settings

MAX_FILE_BYTES = 256_000


class FilePromptConfig(InjectionConfig):
    path: str = ""

    def file(self) -> Path:
        """Raises `OSError` if there is no such file, and `Invalid` if it may not be used."""
        if not self.path:  # A board saves a step whose config was left empty.
            raise FileNotFoundError(errno.ENOENT, "The step has no path")
        # A board reads every path from its own folder, also one with a leading slash.
        in_root = self.path.lstrip("/")
        is_in_root = (settings().root / in_root).exists() or not Path(self.path).exists()
        file = permitted_path("path", in_root if is_in_root else self.path)
        if file.stat().st_size > MAX_FILE_BYTES:
            raise Invalid({"path": f"{self.path!r} is larger than {MAX_FILE_BYTES:,} bytes"})
        if not file.is_file():
            raise Invalid({"path": f"{self.path!r} is not a file"})
        return file


class FilePromptInjectorMiddleware(Middleware):
    Config = FilePromptConfig
    config: FilePromptConfig
    leaves_answer_alone = True
    varies_prompt = False

    @classmethod
    def check(cls, config: FilePromptConfig) -> None:
        if not config.path:
            raise Invalid({"path": "Field required"})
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
