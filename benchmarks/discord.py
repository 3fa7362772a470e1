"""200 users write to one bot at once, on a fake Discord: python -m benchmarks.discord"""

import time

from benchmarks.stack import machine, running_stack
from tests.support.discord_application import Refuse, person
from tests.support.discord_server import FakeDiscord
from tests.support.waiting import wait_for

USERS = 200
INJECTED = [Refuse(429), Refuse(429), Refuse(429, is_global=True, retry_after=2)]


def measure(site, app):
    bot = site.bot({"open_to_anyone": True}, activity="discord_chat")
    wait_for(lambda: app.connections and app.commands, "the gateway to connect")
    app.dm(person(), "warm up")
    app.texts(1)
    app.posts.clear()
    app.faults["message"].extend(INJECTED)
    users = [person() for _ in range(USERS)]

    started = time.perf_counter()
    for user in users:
        app.dm(user, user["id"])
    app.texts(USERS)
    seconds = time.perf_counter() - started

    site.finished(bot, USERS + 1)
    wait_for(lambda: not site.sql("SELECT 1 FROM botworker.outbox"), "an empty outbox")
    replies = sorted((post.channel_id, post.content) for post in app.posts)
    assert replies == sorted((app.dms[user["id"]], f"re: {user['id']}") for user in users)
    extra = app.statuses().count(429) - len(INJECTED)
    print(f"{USERS} users got one reply each, the last after {seconds:.1f} s.")
    print(f"429s: {len(INJECTED)} injected, {extra} others. Typing requests: {len(app.typing)}.")
    assert extra == 0


def main():
    print(machine())
    with FakeDiscord() as discord:
        app = discord.application()
        with running_stack(**discord.env, DISCORD_TOKEN=app.token) as stack:
            measure(stack.site, app)


if __name__ == "__main__":
    main()
