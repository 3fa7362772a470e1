"""Three hosts, with partitions, delay and wrong clocks: python -m benchmarks.hosts

It needs root and iproute2, and for --pgbouncer that program. It runs in a network
namespace of its own, so the machine's network stays as it is.
"""

import argparse
import os
import random
import subprocess
import sys
import threading
import time
from collections import namedtuple
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from functools import partial
from urllib.parse import urlsplit

from benchmarks.audit import audit, slowest_resumption, unanswered_before
from benchmarks.breaking import ANSWER
from benchmarks.faults import BOT_CAP, PAID_ANSWER, send_all
from benchmarks.network import Host, ip
from benchmarks.stack import migrated_site
from botworker.activities.chat import RETRYING_NOTICE
from botworker.hosting.ports import free_port
from tests.support.discord_application import person
from tests.support.discord_server import FakeDiscord
from tests.support.processes import LocalProcess
from tests.support.waiting import wait_for

LEASE_SECONDS = 15
PARTITION_SECONDS = (3, 10, 25)
# For each host: the delay each way, how far its clock is off, and what runs there.
HOSTS = (
    (0.001, "+0", ("worker", "listener", "gateway")),
    (0.005, "+300", ("worker", "listener")),
    (0.02, "-300", ("worker", "gateway")),
)
Row = namedtuple("Row", "from_user_id to_user_id body created_at")
# Loaded by Python at start-up. libfaketime would make waiting threads spin.
WRONG_CLOCK = """import os, time, time_machine
time_machine.travel(time.time() + int(os.environ["CLOCK_OFFSET"])).start()
"""
PGBOUNCER = """[databases]
postgres = host=127.0.0.1 port={postgres.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users.txt
pool_mode = {mode}
default_pool_size = {size}
"""


@contextmanager
def pooled(site, mode):
    """The database's URL through PgBouncer, set up as the docs say."""
    postgres, port, folder = urlsplit(site.database_url), free_port(), site.folder / "pooler"
    site.sql("ALTER ROLE botworker SET idle_in_transaction_session_timeout = '10s'")
    site.sql("ALTER ROLE botworker SET jit = off")
    folder.mkdir()
    size = 10 if mode == "transaction" else 100
    config = PGBOUNCER.format(postgres=postgres, port=port, mode=mode, size=size)
    (folder / "pooler.ini").write_text(config)
    (folder / "users.txt").write_text(f'"botworker" "{postgres.password}"')
    command = ["pgbouncer", "--quiet", "--user=nobody", "pooler.ini"]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            yield site.database_url.replace(f":{postgres.port}/", f":{port}/")
        finally:
            process.kill()


def start_on(host, clock, site, role, env):
    env = {name: value.replace("127.0.0.1", host.gateway) for name, value in env.items()}
    env |= {
        "BOTWORKER_HOME": str(site.folder / host.link),
        "PYTHONPATH": str(site.folder),
        "CLOCK_OFFSET": clock,
    }
    process = LocalProcess.of_role(role, env, site.folder / f"{host.link}-{role}.log")
    process.child.command = [*host.enter, *process.child.command]
    site.processes.append(process.start())
    return process


class OnDiscord:
    """DMs to a bot on the fake Discord, kept as rows that `audit` can read."""

    BOT = "bot"

    def __init__(self, site, app):
        self.app, self.users, self.asked = app, [person() for _ in range(20)], []
        site.bot({"open_to_anyone": True}, activity="discord_chat", model="free")
        wait_for(lambda: len(app.connections) == 2, "both gateways to connect")
        for user in self.users:  # Discord replays only the DMs that a bot has seen before.
            self.ask(user)
        app.texts(len(self.users))

    def ask(self, user):
        channel, text = self.app.dms[user["id"]], f"question-{len(self.asked)}"
        self.asked.append(Row(channel, self.BOT, text, datetime.now(UTC)))
        self.app.dm(user, text)

    def ask_while(self, is_sending):
        while is_sending():
            self.ask(self.users[len(self.asked) % len(self.users)])
            time.sleep(0.5)

    def rows(self):
        return self.asked + [
            Row(
                self.BOT,
                post.channel_id,
                post.content,
                datetime.fromtimestamp(post.created_at, UTC),
            )
            for post in list(self.app.posts)
            if post.content != RETRYING_NOTICE
        ]


def wait_until_resumed(chats, since):
    """So that the next partition is not blamed on this one."""
    deadline = time.monotonic() + 180
    while time.monotonic() < deadline:
        if not any(unanswered_before(rows(), bot, since) for rows, bot in chats):
            return
        time.sleep(1)


def run(seed, messages, rate, pool_mode):
    chance = random.Random(seed)
    with ExitStack() as stack:
        site, postgres, redis = stack.enter_context(migrated_site())
        discord = stack.enter_context(FakeDiscord())
        app = discord.application()
        site.env |= discord.env | {
            "DISCORD_TOKEN": app.token,
            "BOTWORKER_LEASE_SECONDS": str(LEASE_SECONDS),
            "AI_PRICE_OPENAI_FREE_OUTPUT_PER_MILLION_USD": "0",
        }
        pooler = stack.enter_context(pooled(site, pool_mode)) if pool_mode else postgres.url
        urls = (postgres.url, pooler, redis.url, site.provider.url, site.env["DISCORD_API_BASE"])
        hosts = []
        (site.folder / "sitecustomize.py").write_text(WRONG_CLOCK)
        for number, (delay, clock, roles) in enumerate(HOSTS):
            hosts.append(host := Host(number, {urlsplit(url).port for url in urls}, delay))
            for role in roles:
                url = postgres.url if role == "listener" else pooler
                start_on(host, clock, site, role, site.env | {"DATABASE_URL": url})
        site.spawn("beat")
        for process in site.processes:
            process.ready()
        bot, paid = site.bot(model="free"), site.bot(weekly_budget_usd=BOT_CAP)
        bot.model.always(ANSWER)
        paid.model.always(PAID_ANSWER)
        users, on_discord = [site.user() for _ in range(100)], OnDiscord(site, app)

        load = (site, {bot: 1, paid: 20}, users, messages, rate)
        (sender := threading.Thread(target=send_all, args=load)).start()
        (asker := threading.Thread(target=on_discord.ask_while, args=[sender.is_alive])).start()
        chats = {
            "web chat": (partial(site.sql, "SELECT * FROM chat_messages ORDER BY id"), bot.user_id),
            "Discord": (on_discord.rows, OnDiscord.BOT),
        }
        ends, upcoming = [], []
        while sender.is_alive():
            cuts = [(host, seconds) for host in hosts for seconds in PARTITION_SECONDS]
            upcoming = upcoming or chance.sample(cuts, len(cuts))
            time.sleep(chance.uniform(2, 6))
            host, seconds = upcoming.pop()
            host.partition(seconds)
            ends.append(time.time())
            wait_until_resumed(chats.values(), ends[-1])
            print(f"{host.link}, cut for {seconds} s: caught up in {time.time() - ends[-1]:.0f} s")
        asker.join()
        wait_until_resumed(chats.values(), time.time())
        time.sleep(3)  # Room for a double to show.
        by_worker = "SELECT count(*) FROM botworker.turns GROUP BY worker ORDER BY worker"
        print(f"Turns by worker: {[row.count for row in site.sql(by_worker)]}")
        is_broken = len(paid.model.calls) * 0.10 > BOT_CAP
        print(f"{len(ends)} partitions. Over budget: {is_broken}")
        for name, (rows, bot_id) in chats.items():
            found, slowest = audit(rows(), bot_id), slowest_resumption(rows(), bot_id, ends)
            asked = sum(row.to_user_id == bot_id for row in rows())
            print(f"{name}, {asked} messages: {found}, slowest resumption {slowest:.1f} s")
            is_broken |= any(found[key] for key in ("lost", "doubled", "out_of_order"))
        return is_broken


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--messages", type=int, default=2000)
    parser.add_argument("--rate", type=int, default=15, help="messages a second")
    parser.add_argument(
        "--pgbouncer", choices=["session", "transaction"], help="for all but listeners"
    )
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.inside:
        # Nothing can be downloaded from inside the namespace.
        with migrated_site():
            pass
        again = [sys.executable, "-m", "benchmarks.hosts", *sys.argv[1:], "--inside"]
        os.execvp("unshare", ["unshare", "--net", *again])
    ip("link set lo up")
    sys.exit(run(options.seed, options.messages, options.rate, options.pgbouncer))


if __name__ == "__main__":
    main()
