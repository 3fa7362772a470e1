"""How soon conversations resume after each fault by itself: python -m benchmarks.recovery"""

import argparse
import itertools
import random
import sys
import threading
import time
from contextlib import suppress

import psycopg

from benchmarks.audit import audit, slowest_resumption, unanswered_before
from benchmarks.breaking import Faults, plain_and_covered
from benchmarks.faults import send_all
from benchmarks.stack import machine, migrated_site
from tests.support.waiting import wait_for

LEASE_SECONDS, MOST_SECONDS = 15, 45


def keep_sending(site, bots, users, rate, is_over):
    for number in itertools.count():
        if is_over.is_set():
            return
        send_all(site, bots, users, 1, rate, first=number)


def once_answered(site, bots, moment):
    """The chat's messages, when all that were sent before that moment have their replies."""

    def answered():
        time.sleep(1)
        with suppress(psycopg.OperationalError):
            rows = site.sql("SELECT * FROM chat_messages ORDER BY id")
            return not any(unanswered_before(rows, bot.user_id, moment) for bot in bots) and rows

    return wait_for(answered, "the site to catch up", 600)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="how often each fault comes")
    parser.add_argument("--rate", type=int, default=20, help="messages a second")
    parser.add_argument("--only", action="append", metavar="FAULT", help="such as 'kill a worker'")
    options = parser.parse_args()
    print(machine())
    with migrated_site() as (site, postgres, redis):
        plain, covered = bots = plain_and_covered(site, LEASE_SECONDS)
        users, is_over = [site.user() for _ in range(200)], threading.Event()
        breaker = Faults(site, postgres, redis, plain.model, covered.model, LEASE_SECONDS)
        faults = breaker.all(random.Random(1))
        if unknown := set(options.only or ()) - set(faults):
            parser.error(f"there is no fault {unknown.pop()!r}; there are: {', '.join(faults)}")
        load = (site, {plain: 1, covered: 5}, users, options.rate, is_over)
        (sender := threading.Thread(target=keep_sending, args=load, daemon=True)).start()

        def seconds_after(fault):
            # Twice, so that the backlog which grew during the last recovery is gone too.
            for _ in range(2):
                once_answered(site, bots, time.time())
            fault()
            rows = once_answered(site, bots, end := time.time())
            return max(slowest_resumption(rows, bot.user_id, [end]) for bot in bots)

        slowest = 0
        for name in options.only or faults:
            seconds = [seconds_after(faults[name]) for _ in range(options.rounds)]
            print(f"{name:24}{', '.join(f'{one:.1f}' for one in seconds)} s", flush=True)
            slowest = max(slowest, *seconds)
        is_over.set()
        sender.join()
        rows = once_answered(site, bots, time.time())
        found = [audit(rows, bot.user_id) for bot in bots]
    print(f"The slowest took {slowest:.1f} s, against a limit of {MOST_SECONDS}. {found}")
    sys.exit(slowest > MOST_SECONDS or any(any(one.values()) for one in found))


if __name__ == "__main__":
    main()
