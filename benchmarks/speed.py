"""Latency, throughput, CPU and memory: python -m benchmarks.speed"""

import argparse
import statistics
import time

from benchmarks.bare import BareWorker
from benchmarks.load import MODEL, REPLY, Crowd
from benchmarks.stack import machine, running_stack
from tests.support.provider import Say

IDLE_MESSAGES = 100


def idle_latencies(site, count=IDLE_MESSAGES):
    """Milliseconds from just before the INSERT until the reply's commit is announced."""
    bot, user = site.bot(model=MODEL), site.user()
    bot.model.always(Say(REPLY))
    latencies = []
    with site.connect(autocommit=True) as events:
        events.execute("LISTEN binkstream")
        for number in range(count):
            time.sleep(0.1)
            started = time.perf_counter()
            site.send(user, bot, f"Question {number}")
            # One notification for the question, and one for its answer.
            assert len(list(events.notifies(timeout=30, stop_after=2))) == 2
            latencies.append((time.perf_counter() - started) * 1000)
    return latencies


def burst(stack, model_seconds):
    return stack.measure(Crowd(stack.site, model_seconds))


def itemised(amounts, digits):
    return ", ".join(f"{name} {value:.{digits}f}" for name, value in sorted(amounts.items()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="bursts per model; default 3")
    runs = parser.parse_args().runs
    print(machine())
    with running_stack() as stack:
        burst(stack, 0)  # Starts the threads and opens the connections.
        latencies = idle_latencies(stack.site)
        median, p95 = statistics.median(latencies), statistics.quantiles(latencies, n=20)[-1]
        print(f"Idle latency: median {median:.1f} ms, p95 {p95:.1f} ms")
        for label, seconds in (("1 s model", 1), ("Instant model", 0)):
            results = sorted((burst(stack, seconds) for _ in range(runs)), key=lambda run: run[0])
            rate, cpu = results[runs // 2]
            print(f"{label}: {rate:.0f} replies/s ({results[0][0]:.0f} to {results[-1][0]:.0f})")
            print(f"  CPU per reply: {sum(cpu.values()):.1f} ms ({itemised(cpu, 1)})")
        with BareWorker(stack.site) as bare:
            stack.site.provider.models[MODEL].always(Say(REPLY))
            bare.seconds_for(MODEL, 500)
            bare_rate = 1000 / statistics.median(bare.seconds_for(MODEL, 1000) for _ in range(runs))
            idle = bare.idle_ms(MODEL)
        print(f"A bare Celery task, instant model: {bare_rate:.0f}/s, idle median {idle:.1f} ms")
        print(f"  We have {rate / bare_rate:.2f} of its rate, and {median / idle:.1f}x its latency")
        memory = stack.memory_mib()
        print(f"Memory without services: {memory.total():.0f} MiB ({itemised(memory, 0)})")
        connections = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'botworker'"
        print(f"Postgres connections: {stack.site.value(connections)}")


if __name__ == "__main__":
    main()
