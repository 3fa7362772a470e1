"""What a tick costs, and what a crowd of schedules does to chat: python -m benchmarks.schedules"""

import os
import statistics
import tempfile
import time
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from benchmarks.load import MODEL
from benchmarks.stack import machine, running_stack
from botworker import database
from botworker.engine.schedules.tick import tick
from botworker.hosting.postgres import embedded_postgres
from config.settings import reload_settings
from tests.conftest import running
from tests.support.provider import FakeProvider, Say
from tests.support.site import Site

DUE_NOW = "UPDATE botworker.schedules SET next_at = %s WHERE bot_id = ANY(%s)"


def add_bots(site, count, **entry):
    """Bots with ten schedules each."""
    config = {"schedules": [{"name": f"s{n}", "room_id": 1, **entry} for n in range(10)]}
    return [site.bot(config, activity="scheduled_post", model=MODEL) for _ in range(count // 10)]


def milliseconds(work):
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def tick_costs(site, count):
    ids = [bot.id for bot in add_bots(site, count, cron="0 0 1 1 *", text="x")]
    tick()
    site.sql("ANALYZE")
    slot = site.value("SELECT min(next_at) FROM botworker.schedules")
    site.sql("UPDATE botworker.schedules SET next_at = %s", slot + timedelta(days=1))
    idle = statistics.median(milliseconds(lambda: tick(slot)) for _ in range(50))
    busy = []
    for start in range(0, 100, 10):
        site.sql(DUE_NOW, slot, ids[start : start + 10])
        busy.append(milliseconds(lambda: tick(slot)))
    print(f"{count:,} schedules: none due {idle:.1f} ms, 100 due {statistics.median(busy):.0f} ms")


def crowd(stack):
    site, user = stack.site, stack.site.user()
    chatty = site.bot(model="gpt-4.1-mini")
    site.provider.models[MODEL].always(Say("Good morning.", delay=1))
    site.ask(user, chatty, "Warm up")
    slot = site.value("SELECT date_trunc('minute', now() + interval '75 seconds')")
    add_bots(site, 1000, cron=f"{slot.minute} * * * *", prompt="Greet the room.")
    time.sleep(slot.timestamp() - time.time())
    posts = "SELECT count(*), min(created_at), max(created_at) FROM chat_messages WHERE room_id = 1"
    replies, deadline = [], time.monotonic() + 300
    while (posted := site.sql(posts)[0]).count < 1000:
        assert time.monotonic() < deadline, f"only {posted.count} posts"
        replies.append(milliseconds(lambda: site.ask(user, chatty, "Hello")))
        time.sleep(0.5)
    first, last = ((at - slot).total_seconds() for at in (posted.min, posted.max))
    print(
        f"1,000 prompts due at once, 1 s model: posted {first:.1f} to {last:.1f} s after the slot"
    )
    print(
        f"  chat meanwhile: median {statistics.median(replies):.0f} ms, most {max(replies):.0f} ms"
    )


def main():
    print(machine())
    with running_stack() as stack:
        crowd(stack)
    for count in (1000, 10_000):
        with (
            tempfile.TemporaryDirectory() as folder,
            running(embedded_postgres, Path(folder)) as postgres,
            FakeProvider() as provider,
            closing(Site(Path(folder), postgres.url, "", provider)) as site,
        ):
            site.cli("migrate")
            os.environ["DATABASE_URL"] = postgres.url
            reload_settings()
            tick_costs(site, count)
            database.disconnect()


if __name__ == "__main__":
    main()
