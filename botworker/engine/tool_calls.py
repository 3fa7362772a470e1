"""Running the tool calls of one answer: each waits for its turn, and starts at most once."""

import re
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from random import uniform
from typing import Any

import structlog

from botworker.core.text import explanation
from botworker.core.turn import Wait
from botworker.engine.journal import CallRecord, Journal
from botworker.tools.call_queue import CallQueue, Ticket, queue_for
from botworker.tools.entry import Run, ToolEntry
from botworker.tools.tool import OutcomeUnknown, ToolContext, ToolError
from config.settings import settings

log = structlog.get_logger()

LOOK_SECONDS = 0.5

# What HTTP and database libraries name the errors of a request that may have reached its server.
_NETWORK_ERROR = re.compile(r"Timeout|Connection|Transport|HTTP|URLError|OperationalError")


@dataclass(frozen=True)
class ReadyCall:
    """A call whose arguments have been checked."""

    tool: ToolEntry
    run: Run
    context: ToolContext
    arguments: dict[str, Any]

    @property
    def queue(self) -> CallQueue:
        return queue_for(self.tool.capacity)


class ToolCalls:
    """Calls are known by their index in the answer. `clean` makes a result fit to be stored."""

    def __init__(
        self,
        calls: Mapping[int, ReadyCall],
        journal: Journal,
        clean: Callable[[CallRecord], CallRecord],
    ) -> None:
        self._calls, self._journal, self._clean = calls, journal, clean
        self._waiting: dict[int, Ticket] = {}
        self._running: dict[int, tuple[Ticket, Future[CallRecord]]] = {}
        self._records: dict[int, CallRecord] = {}
        self._began = time.monotonic()

    def run(self) -> dict[int, CallRecord]:
        for call in self._calls.values():
            if call.queue.is_crowded_for(call.context.bot.id):
                raise Wait(f"many calls wait for the tool {call.tool.source}", uniform(1, 4))
        try:
            for index, call in self._calls.items():
                if self._journal.was_started(index) and not call.tool.repeatable:
                    self._end(index, INTERRUPTED)
                else:
                    self._waiting[index] = call.queue.join(call.context.bot.id)
            while self._waiting or self._running:
                events: list[Future[Any]] = [ticket.verdict for ticket in self._waiting.values()]
                events += [result for _, result in self._running.values()]
                wait(events, LOOK_SECONDS, FIRST_COMPLETED)
                self._collect_results()
                self._start_admitted()
        finally:
            for index, ticket in self._waiting.items():
                self._calls[index].queue.leave(ticket)
        return self._records

    def _start_admitted(self) -> None:
        admitted = []
        for index, ticket in list(self._waiting.items()):
            if not ticket.verdict.done():
                self._calls[index].queue.advance()
            elif refusal := ticket.verdict.result():
                del self._waiting[index]
                was_started = self._journal.was_started(index)
                self._end(index, INTERRUPTED if was_started else not_run(refusal))
            else:
                admitted.append(index)
        # Only now is a call marked as started, so a crash while it waited leaves no doubt.
        unstarted = self._journal.begin(admitted) if admitted else set()
        for index in admitted:
            call, ticket = self._calls[index], self._waiting[index]
            if index in unstarted or call.tool.repeatable:
                self._running[index] = ticket, _start(call, ticket)
            else:
                call.queue.leave(ticket)
                self._end(index, INTERRUPTED)
            del self._waiting[index]

    def _collect_results(self) -> None:
        seconds = settings().tool_seconds
        for index, (ticket, result) in list(self._running.items()):
            is_overdue = time.monotonic() > ticket.started_at + seconds
            if result.done():
                self._end(index, result.result())
            elif is_overdue and self._calls[index].tool.capacity.can_hang:
                self._end(index, unknown(f"it did not answer within {seconds:g} s"))

    def _end(self, index: int, record: CallRecord) -> None:
        self._running.pop(index, None)
        ms = round((time.monotonic() - self._began) * 1000)
        self._records[index] = replace(self._clean(record), ms=ms)
        self._journal.end({index: self._records[index]})


def not_run(why: str) -> CallRecord:
    return CallRecord(f"{why} Nothing was run.", "refused")


def unknown(why: str) -> CallRecord:
    text = (
        f"The outcome of this call is unknown: {why}. It may or may not have taken effect. "
        "Do not repeat it unasked, and tell the user."
    )
    return CallRecord(text, "unknown")


INTERRUPTED = unknown("it was interrupted")


def _start(call: ReadyCall, ticket: Ticket) -> Future[CallRecord]:
    result: Future[CallRecord] = Future()

    def work() -> None:
        record = _outcome_of(call)
        call.queue.leave(ticket, has_run=True)
        result.set_result(record)

    ticket.started_at = time.monotonic()  # Marking it as started may have taken a while.
    threading.Thread(target=work, name="tool", daemon=True).start()
    return result


def _outcome_of(call: ReadyCall) -> CallRecord:
    try:
        return CallRecord(call.run(call.context))
    except ToolError as error:
        return CallRecord(str(error), "error")
    except OutcomeUnknown as error:
        return unknown(str(error))
    except BaseException as error:
        # Its text is for the operator. It may hold anything, and the model may repeat it.
        log.error("tool_raised", tool=call.tool.id, cause=explanation(repr(error)))
        kind = type(error)
        if not call.tool.repeatable and any(_NETWORK_ERROR.search(k.__name__) for k in kind.mro()):
            return unknown(f"it ended with {kind.__name__}")
        return CallRecord(f"The tool failed with {kind.__name__}.", "error")
