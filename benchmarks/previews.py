"""How soon a streamed answer shows, and what a stream costs: python -m benchmarks.previews"""

import statistics
import time

import httpx2

from benchmarks.stack import machine, running_stack
from tests.support.discord_application import person
from tests.support.discord_server import FakeDiscord
from tests.support.provider import Say
from tests.support.waiting import wait_for

RUNS = 20
SHORT = Say("word " * 10, pace=0.03)
LONG = Say("word " * 200, pace=0.02)


def on_the_web(site, url):
    bot, user = site.bot(), site.user()
    bot.model.always(SHORT)
    token = site.cli("users", "token", user.username).stdout.strip()
    headers = {"Authorization": f"Bearer {token}"}
    with httpx2.stream("GET", f"{url}/api/chat/stream", headers=headers, timeout=30) as response:
        lines = response.iter_lines()
        for _ in range(RUNS + 1):
            message = site.send(user, bot, "hi")
            next(line for line in lines if line.startswith("data:") and '"body": "word' in line)
            yield time.time() - bot.model.first_text_at
            next(line for line in lines if line.startswith("data:") and '"body": ""' in line)
            site.turn_for(bot, message)


def on_discord(site, app):
    bot = site.bot({"open_to_anyone": True}, activity="discord_chat")
    bot.model.always(SHORT)
    wait_for(lambda: app.connections and app.commands, "the gateway to connect")
    for number in range(1, RUNS + 2):
        app.dm(person(), "hi")
        app.texts(number)
        yield app.posts[-1].created_at - bot.model.first_text_at
        site.finished(bot, number)


def worker_cpu_ms(stack, *, stream, at_once):
    site = stack.site
    bot = site.bot(stream=stream, weekly_budget_usd=10_000)
    bot.model.always(LONG)
    before = stack.cpu_seconds()["worker"]
    for batch in range(1, 4):
        for _ in range(at_once):
            site.send(site.user(), bot, "hi")
        site.finished(bot, batch * at_once)
    return (stack.cpu_seconds()["worker"] - before) * 1000 / (3 * at_once)


def main():
    print(machine())
    with FakeDiscord() as discord:
        app = discord.application()
        with running_stack(**discord.env, DISCORD_TOKEN=app.token) as stack:
            places = {
                "web": on_the_web(stack.site, stack.url),
                "Discord": on_discord(stack.site, app),
            }
            for place, runs in places.items():
                _, *delays = (seconds * 1000 for seconds in runs)
                median = statistics.median(delays)
                print(f"First text on {place}: median {median:.0f} ms, at most {max(delays):.0f}")
            worker_cpu_ms(stack, stream=True, at_once=20)  # Opens the connections.
            for at_once in (1, 20):
                plain, streamed = (
                    worker_cpu_ms(stack, stream=s, at_once=at_once) for s in (False, True)
                )
                print(f"200 chunks, {at_once} at once: {streamed - plain:.0f} CPU-ms more a reply")


if __name__ == "__main__":
    main()
