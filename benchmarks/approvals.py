"""What 1,000 waiting approvals add to another turn's CPU: python -m benchmarks.approvals"""

import argparse
import statistics
import time

from benchmarks.load import Crowd
from benchmarks.stack import machine, running_stack
from tests.support.provider import use
from tests.support.waiting import wait_for
from tests.tools.custom_tools import NOTE

IDLE_SECONDS, MOST_ADDED = 10, 0.10
NEEDS_A_YES = {"name": NOTE, "approval": "moderator"}


def leave_waiting(site, requests_each):
    """200 members each ask that often, and nobody decides."""
    askers = Crowd(site, model="gpt-4o", tools=[NEEDS_A_YES], staff_place=f"local:{site.room()}")
    askers.bot.model.always(use("Note", file="/dev/null"))
    askers.send(requests_each)
    states = """SELECT count(*) FILTER (WHERE state = 'paused') AS paused,
        count(*) FILTER (WHERE state NOT IN ('paused', 'done')) FROM botworker.turns"""
    count = len(askers.users) * requests_each
    wait_for(lambda: time.sleep(1) or tuple(site.sql(states)[0]) == (count, 0), "the requests", 900)
    return count


def cpu_ms(stack, runs, messages):
    """Of all processes, Postgres included: for a reply in a burst, and for an idle second."""
    stack.site.sql("VACUUM ANALYZE")  # Or autovacuum would do it during one of the bursts.
    bursts = [sum(stack.measure(Crowd(stack.site), messages)[1].values()) for _ in range(runs)]
    before = stack.cpu_seconds()
    time.sleep(IDLE_SECONDS)
    idle = (stack.cpu_seconds() - before).total() * 1000 / IDLE_SECONDS
    print(f"  {', '.join(f'{ms:.1f}' for ms in bursts)} ms a reply; {idle:.0f} ms an idle second")
    return statistics.median(bursts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="bursts before and after; default 3")
    parser.add_argument("--messages", type=int, default=5, help="from each of 200 members")
    parser.add_argument("--requests", type=int, default=5, help="left waiting by each of them")
    options = parser.parse_args()
    print(machine())
    with running_stack() as stack:
        Crowd(stack.site).ask(1)  # The first turns pay for imports and connections.
        print("With none waiting:")
        without = cpu_ms(stack, options.runs, options.messages)
        print(f"With {leave_waiting(stack.site, options.requests):,} waiting:")
        added = cpu_ms(stack, options.runs, options.messages) / without - 1
    print(f"They add {added:.1%} to the median. The target is under {MOST_ADDED:.0%}.")
    raise SystemExit(added >= MOST_ADDED)


if __name__ == "__main__":
    main()
