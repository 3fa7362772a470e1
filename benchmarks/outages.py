"""What a provider that hangs or is dead does to others: python -m benchmarks.outages"""

import statistics
import time

from benchmarks.stack import machine, migrated_site
from tests.support.provider import Fail, Say
from tests.support.waiting import wait_for

HANG = Say(delay=3600)


def seconds_for(site, bot):
    started = time.perf_counter()
    assert site.ask(site.user(), bot, "hi").outcome == "replied"
    return time.perf_counter() - started


def fail_over(site):
    for label, fault in (("answers 503", Fail(503)), ("hangs", HANG)):
        bot = site.bot(fallbacks=[{"provider": "anthropic", "model": "spare"}])
        bot.model.always(fault)
        first, *later = (seconds_for(site, bot) for _ in range(11))
        print(f"The first model {label}: first reply {first:.2f} s, later ones {max(later):.2f} s")


def crowd(site):
    sick, healthy = site.bot(weekly_budget_usd=10_000), site.bot()
    sick.model.always(HANG)
    for _ in range(330):
        site.send(site.user(), sick, "hi")
    wait_for(lambda: len(sick.model.calls) >= 170, "the sick model to fill the worker")
    delays = [(time.sleep(0.5), seconds_for(site, healthy))[1] for _ in range(20)]
    median = statistics.median(delays)
    print(f"Beside 330 hanging messages: median {median:.2f} s, at most {max(delays):.2f} s")


def main():
    print(machine())
    with migrated_site() as (site, _, _):
        site.start(
            "listener",
            "worker",
            AI_PRICE_OPENAI_GPT_4O_INPUT_PER_MILLION_USD="2.5",
            AI_PRICE_OPENAI_GPT_4O_OUTPUT_PER_MILLION_USD="10",
        )
        seconds_for(site, site.bot(provider="anthropic"))  # Imports the second SDK.
        small = site.bot(model="gpt-4o", weekly_budget_usd=1)
        small.model.always(HANG)
        started = time.monotonic()
        for _ in range(30):
            site.send(site.user(), small, "hi")
        fail_over(site)
        crowd(site)
        time.sleep(max(started + 307 - time.monotonic(), 0))
        calls = len(small.model.calls)
        print(f"30 DMs to a hanging $1 bot, after 307 s: {calls} calls, ${site.spent(small):.4f}")


if __name__ == "__main__":
    main()
