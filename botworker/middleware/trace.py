"""What each step of a pipeline did."""

import time
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import structlog
from structlog.typing import EventDict, FilteringBoundLogger

from botworker.bots.masking import scrubbed
from botworker.core.context import BotContext
from botworker.core.text import explanation

log = structlog.get_logger()

MAX_NOTES = 20

Snapshot = dict[str, str]


@dataclass
class StepTrace:
    name: str
    result: str = "continued"
    """Or answered, aborted, skipped, failed, or swallowed if it forgot to call `next()`."""
    ms: float = 0
    """The step's own time, without that of later steps and the model."""
    changes: dict[str, int] = field(default_factory=dict)
    """Each field that it changed, and by how many bytes that grew."""
    notes: list[str] = field(default_factory=list)

    def logger(self, config: Any) -> FilteringBoundLogger:
        """A logger for the step. Its lines are kept here as well, without the config's secrets."""
        logger: FilteringBoundLogger = structlog.wrap_logger(
            log,
            [partial(self._note, config)],
            structlog.make_filtering_bound_logger("debug"),
            step=self.name,
        )
        return logger

    def _note(self, config: Any, _logger: Any, _level: str, event: EventDict) -> dict[str, Any]:
        for key, value in event.items():
            if (safe := scrubbed(str(value), config)) != str(value):
                event[key] = safe
        fields = [f"{key}={value}" for key, value in event.items() if key not in ("event", "step")]
        if len(self.notes) < MAX_NOTES:
            self.notes.append(explanation(" ".join([str(event.get("event")), *fields]), 500))
        return dict(event)


class Stopwatch:
    """Credits a step with the time and changes between `start` and `stop`."""

    def __init__(self, trace: StepTrace, ctx: BotContext) -> None:
        self._trace, self._ctx = trace, ctx
        self.start()

    def start(self) -> None:
        self._before, self._started = _snapshot(self._ctx), time.perf_counter()

    def stop(self) -> None:
        self._trace.ms = round(self._trace.ms + (time.perf_counter() - self._started) * 1000, 2)
        for name, text in _snapshot(self._ctx).items():
            if text != self._before[name]:
                growth = _size(text) - _size(self._before[name])
                self._trace.changes[name] = self._trace.changes.get(name, 0) + growth


def _snapshot(ctx: BotContext) -> Snapshot:
    return {
        "system_prompt": ctx.system_prompt,
        "incoming_message": ctx.incoming_message,
        "conversation_history": "".join(entry["content"] for entry in ctx.conversation_history),
        "response": ctx.response or "",
    }


def _size(text: str) -> int:
    return len(text.encode(errors="ignore"))
