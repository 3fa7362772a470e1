"""Deciding when a call of a tool may start. Each worker has a queue for each tool or MCP server.

Calls wait here, and not inside a busy server, so that one which never gets its turn is known not to
have run. The queue also bounds the threads that a hanging Python tool can hold.
"""

import math
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field

from config.settings import settings

# A tool that answers quickly is given more calls at once, up to this many.
MOST_AT_ONCE = 32
# With this many hung calls of all bots together, a bot is paused after its first hung call.
MOST_HUNG = 64
LONGEST_PAUSE_SECONDS = 3600
# Overload is reported for this long after it was last seen, so that its alert does not flap.
OVERLOAD_SECONDS = 120

NOT_RESPONDING = "The tool is not responding."
TOO_BUSY = "The tool is too busy just now."


@dataclass(frozen=True)
class Capacity:
    """Tools with an equal capacity share one queue."""

    name: str
    calls: int
    """How many may run at once at first, and whenever the tool has been slow."""
    may_grow: bool = True
    can_hang: bool = True
    """False if a call ends by itself at its time limit. Python code cannot be made to."""


@dataclass(eq=False)
class Ticket:
    """One call, from joining the queue until its tool has returned."""

    bot_id: int
    joined_at: float
    verdict: Future[str | None] = field(default_factory=Future)
    """None once the call may start, or the reason why it never will."""
    started_at: float = math.inf
    is_extra: bool = False
    """It started although the queue's limit was reached."""


class CallQueue:
    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._limit = capacity.calls
        self._waiting: list[Ticket] = []
        self._started: list[Ticket] = []
        self._overloaded_at = -math.inf
        self._lock = threading.Lock()

    def is_crowded_for(self, bot_id: int) -> bool:
        """Each waiting call holds a worker's thread, so only a share of them may wait here."""
        with self._lock:
            own = sum(ticket.bot_id == bot_id for ticket in self._waiting)
            share = settings().concurrency / 4
            return own >= share or (own > 0 and len(self._waiting) >= 2 * share)

    def join(self, bot_id: int) -> Ticket:
        ticket = Ticket(bot_id, time.monotonic())
        with self._lock:
            self._waiting.append(ticket)
        self.advance()
        return ticket

    def leave(self, ticket: Ticket, *, has_run: bool = False) -> None:
        with self._lock:
            if ticket in self._waiting:
                self._waiting.remove(ticket)
            elif ticket in self._started:
                if has_run:
                    self._adapt(ticket)
                self._started.remove(ticket)
        self.advance()

    def advance(self) -> None:
        """Start or refuse waiting calls. Whoever waits calls this now and then, as time passes."""
        with self._lock:
            now = time.monotonic()
            hung = self._hung(now)
            paused = {ticket.bot_id for ticket in hung if self._is_paused(ticket.bot_id, hung, now)}
            for ticket in list(self._waiting):
                if ticket.bot_id in paused:
                    self._decide(ticket, NOT_RESPONDING)
                elif now - ticket.joined_at > settings().tool_turn_seconds / 2:
                    self._overloaded_at = now
                    self._decide(ticket, TOO_BUSY)
            while chosen := self._next(hung):
                chosen.started_at = now
                self._started.append(chosen)
                self._decide(chosen, None)

    def problem(self) -> str | None:
        with self._lock:
            now = time.monotonic()
            if self._hung(now):
                return "has calls that hang. Only restarting the worker can end them"
            if now < self._overloaded_at + OVERLOAD_SECONDS:
                return "is too slow or too busy, so calls have timed out or were not run"
            return None

    def _next(self, hung: list[Ticket]) -> Ticket | None:
        """The bot with the fewest calls under way goes first. Hung calls count only against it."""
        running = Counter(ticket.bot_id for ticket in self._started if ticket not in hung)
        hanging, total = Counter(ticket.bot_id for ticket in hung), running.total()
        for ticket in sorted(self._waiting, key=lambda ticket: running[ticket.bot_id]):
            if total + hanging[ticket.bot_id] < self._limit and len(hung) < MOST_HUNG:
                return ticket
            # A bot with nothing under way need not wait for the calls of others, which may hang.
            most = 2 * self._limit if self._capacity.may_grow else self._limit
            if not running[ticket.bot_id] and total < most:
                ticket.is_extra = True
                return ticket
        return None

    def _is_paused(self, bot_id: int, hung: list[Ticket], now: float) -> bool:
        """A bot whose calls fill the limit by hanging may try one more after a pause.

        So it gets the tool back once that has recovered. Each try that hangs doubles the pause.
        """
        own = [ticket for ticket in hung if ticket.bot_id == bot_id]
        if len(own) < self._limit and len(hung) < MOST_HUNG:
            return False
        seconds, tries = settings().tool_seconds, sum(ticket.is_extra for ticket in own)
        pause: float = min(seconds * 2 ** min(tries, 20), LONGEST_PAUSE_SECONDS)
        return now < max(ticket.started_at for ticket in own) + seconds + pause

    def _hung(self, now: float) -> list[Ticket]:
        if not self._capacity.can_hang:
            return []
        since = now - settings().tool_seconds
        return [ticket for ticket in self._started if ticket.started_at <= since]

    def _adapt(self, ended: Ticket) -> None:
        """A server that takes one call at a time answers more slowly the more it is sent."""
        share_of_time_limit = (time.monotonic() - ended.started_at) / settings().tool_seconds
        # One bot's quick calls must not make room for those of another, which may all hang.
        wants_more = any(ticket.bot_id == ended.bot_id for ticket in self._waiting)
        if share_of_time_limit >= 1:
            self._overloaded_at = time.monotonic()
        if share_of_time_limit > 0.25:
            self._limit = max(self._capacity.calls, self._limit // 2)
        elif share_of_time_limit < 0.1 and wants_more and self._capacity.may_grow:
            self._limit = min(MOST_AT_ONCE, self._limit + 1)

    def _decide(self, ticket: Ticket, verdict: str | None) -> None:
        self._waiting.remove(ticket)
        ticket.verdict.set_result(verdict)


_queues: dict[Capacity, CallQueue] = {}


def queue_for(capacity: Capacity) -> CallQueue:
    return _queues.get(capacity) or _queues.setdefault(capacity, CallQueue(capacity))


def has_queues() -> bool:
    return bool(_queues)


def queue_problems() -> Iterator[tuple[str, str]]:
    """The name of each tool or server that is in trouble in this process, and the trouble."""
    for capacity, queue in list(_queues.items()):
        if problem := queue.problem():
            yield capacity.name, problem
