"""Structured logs: a stable action name and fields, as text or as JSON."""

import logging
import logging.handlers
import sys

import structlog

from botworker.core.errors import BotworkerError
from botworker.core.text import redacted
from config.settings import settings

# These log a line per task or request, or at debug level the bodies of requests.
_TALKATIVE = (
    "alembic",
    "anthropic",
    "celery",
    "flower",
    "httpcore2",
    "httpx2",
    "kombu",
    "markdown_it",
    "openai",
    "tornado",
    "uvicorn",
    "python_multipart",
    "filelock",
    "asyncio",
    "psycopg",
    "redis",
)


class _RedactingFormatter(structlog.stdlib.ProcessorFormatter):
    def format(self, record: logging.LogRecord) -> str:
        return redacted(super().format(record))


def configure_logs(role: str) -> None:
    structlog.configure(
        processors=[structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.make_filtering_bound_logger(settings().log_level),
        cache_logger_on_first_use=True,
    )
    handler = _handler()
    handler.setFormatter(
        _RedactingFormatter(
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.contextvars.merge_contextvars,
                structlog.processors.add_log_level,
                structlog.processors.TimeStamper("iso"),
                lambda _logger, _method, event: {**event, "process": role},
                structlog.processors.format_exc_info,
                _renderer(),
            ]
        )
    )
    logging.basicConfig(handlers=[handler], level=settings().log_level.upper(), force=True)
    logging.captureWarnings(True)
    for name in _TALKATIVE:
        logging.getLogger(name).setLevel(max(logging.WARNING, logging.root.level))


def _handler() -> logging.Handler:
    file = settings().log_file
    if file is None:
        return logging.StreamHandler()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        return logging.handlers.WatchedFileHandler(file, encoding="utf-8")
    except OSError as error:
        raise BotworkerError(f"Cannot write the log file {file}: {error.strerror}.") from None


def _renderer() -> structlog.typing.Processor:
    if settings().log_format == "json":
        return structlog.processors.JSONRenderer(default=str)
    return structlog.dev.ConsoleRenderer(
        colors=settings().log_file is None and sys.stderr.isatty(),
        pad_event_to=18,
        exception_formatter=structlog.dev.plain_traceback,
    )
