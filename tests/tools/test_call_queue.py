"""The queue's rules, on a clock that the test moves. A call's time limit is 30 s."""

from types import SimpleNamespace

import pytest

from botworker.tools import call_queue
from botworker.tools.call_queue import MOST_AT_ONCE, NOT_RESPONDING, TOO_BUSY, CallQueue, Capacity

NOISY, QUIET = 1, 2


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(call_queue, "time", clock)
    return clock


def state(ticket):
    return (ticket.verdict.result() or "started") if ticket.verdict.done() else "waiting"


def test_hung_calls_pause_their_own_bot_and_no_other(clock):
    queue = CallQueue(Capacity("t", 16))
    tickets = [queue.join(NOISY) for _ in range(40)]
    quick = queue.join(QUIET)
    assert (state(quick), queue.problem()) == ("started", None)
    queue.leave(quick, has_run=True)

    clock.now += 30
    queue.advance()

    assert list(map(state, tickets)) == ["started"] * 16 + [NOT_RESPONDING] * 24
    assert [state(queue.join(3)) for _ in range(10)] == ["started"] * 10
    assert "hang" in queue.problem()


def test_a_paused_bot_tries_ever_more_rarely_and_gets_a_recovered_tool_back(clock):
    queue, started = CallQueue(Capacity("t", 16)), 0
    for _ in range(360):  # An hour.
        ticket = queue.join(NOISY)
        started += state(ticket) == "started"
        if state(ticket) == "waiting":
            queue.leave(ticket)
        clock.now += 10
    assert 16 < started <= 23

    clock.now += 3600
    for _ in range(3):
        ticket = queue.join(NOISY)
        assert state(ticket) == "started"
        queue.leave(ticket, has_run=True)


def test_the_bot_with_the_fewest_calls_goes_first_and_a_long_wait_ends_unrun(clock):
    queue = CallQueue(Capacity("t", 2, may_grow=False, can_hang=False))
    first, _, third = (queue.join(NOISY) for _ in range(3))
    late = queue.join(QUIET)
    assert state(late) == "waiting"

    queue.leave(first, has_run=True)
    assert (state(late), state(third)) == ("started", "waiting")

    clock.now += 91
    queue.advance()
    assert (state(third), "too busy" in queue.problem()) == (TOO_BUSY, True)
    clock.now += 121
    assert queue.problem() is None


@pytest.mark.parametrize(("seconds", "at_once"), [(0.1, MOST_AT_ONCE), (10, 4)])
def test_only_a_quick_tool_is_given_more_calls_at_once(clock, seconds, at_once):
    queue = CallQueue(Capacity("t", 4, can_hang=False))
    tickets = [queue.join(NOISY) for _ in range(200)]
    for _ in range(4):
        clock.now += seconds
        for ticket in [one for one in tickets if state(one) == "started"]:
            queue.leave(ticket, has_run=True)
            tickets.remove(ticket)

    assert list(map(state, tickets)).count("started") == at_once


def test_one_bots_waiting_calls_hold_only_a_share_of_the_threads():
    queue = CallQueue(Capacity("t", 4))
    while not queue.is_crowded_for(NOISY):
        queue.join(NOISY)

    assert not queue.is_crowded_for(QUIET)
