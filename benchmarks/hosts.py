"""Three hosts, with partitions, delay and wrong clocks: python -m benchmarks.hosts

It needs root, iproute2 and faketime, and for --pgbouncer that program. It runs in a network
namespace of its own, so the machine's network stays as it is.
"""

import argparse
import os
import random
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.audit import audit, slowest_resumption
from benchmarks.faults import ANSWER, BOT_CAP, PAID_ANSWER, send_all
from benchmarks.network import Host, ip
from benchmarks.stack import migrated_site
from botworker.hosting.ports import free_port
from tests.support.processes import LocalProcess

LEASE_SECONDS = 15
PARTITION_SECONDS = (3, 10, 25)
# For each host: the delay each way, and how far its clock is off.
HOSTS = ((0.001, "+0"), (0.005, "+300"), (0.02, "-300"))
# Debian's libfaketime rejects the call that Python's own sleep makes.
OTHER_SLEEP = """import select, time
time.sleep = lambda seconds: select.select([], [], [], seconds)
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
    size = 5 if mode == "transaction" else 100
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
    (site.folder / "sitecustomize.py").write_text(OTHER_SLEEP)
    env = {name: value.replace("127.0.0.1", host.gateway) for name, value in env.items()}
    env |= {
        "BOTWORKER_HOME": str(site.folder / host.link),
        "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
        "PYTHONPATH": str(site.folder),
        "FAKETIME": clock,
        "DONT_FAKE_MONOTONIC": "1",
    }
    process = LocalProcess.of_role(role, env, site.folder / f"{host.link}-{role}.log")
    process.child.command = [*host.enter, *process.child.command]
    site.processes.append(process.start())
    return process


def run(seed, messages, rate, pool_mode):
    chance = random.Random(seed)
    with ExitStack() as stack:
        site, postgres, redis = stack.enter_context(migrated_site())
        site.env |= {
            "BOTWORKER_LEASE_SECONDS": str(LEASE_SECONDS),
            "AI_PRICE_OPENAI_FREE_OUTPUT_PER_MILLION_USD": "0",
        }
        for_workers = stack.enter_context(pooled(site, pool_mode)) if pool_mode else postgres.url
        urls = (postgres.url, for_workers, redis.url, site.provider.url)
        ports = {urlsplit(url).port for url in urls}
        hosts = [Host(number, ports, delay) for number, (delay, _) in enumerate(HOSTS)]
        for host, (_, clock) in zip(hosts, HOSTS, strict=True):
            start_on(host, clock, site, "worker", site.env | {"DATABASE_URL": for_workers})
        start_on(hosts[0], HOSTS[0][1], site, "listener", site.env)
        site.spawn("beat")
        for process in site.processes:
            process.ready()
        bot, paid = site.bot(model="free"), site.bot(weekly_budget_usd=BOT_CAP)
        bot.model.always(ANSWER)
        paid.model.always(PAID_ANSWER)
        users = [site.user() for _ in range(100)]

        load = (site, {bot: 1, paid: 20}, users, messages, rate)
        (sender := threading.Thread(target=send_all, args=load)).start()
        ends, upcoming = [], []
        while sender.is_alive():
            cuts = [(host, seconds) for host in hosts for seconds in PARTITION_SECONDS]
            upcoming = upcoming or chance.sample(cuts, len(cuts))
            time.sleep(chance.uniform(2, 6))
            Host.partition(*upcoming.pop())
            ends.append(time.time())
        replies, deadline = site.replies, time.monotonic() + 180
        while len(replies(bot)) < messages and time.monotonic() < deadline:
            time.sleep(0.5)
        time.sleep(3)  # Room for a double to show.
        rows = site.sql("SELECT * FROM chat_messages ORDER BY id")
        by_worker = "SELECT count(*) FROM botworker.turns GROUP BY worker ORDER BY worker"
        return audit(rows, bot.user_id) | {
            "over_budget": int(len(paid.model.calls) * 0.10 > BOT_CAP),
            "partitions": len(ends),
            "turns_by_worker": [row.count for row in site.sql(by_worker)],
            "slowest_resumption": round(slowest_resumption(rows, bot.user_id, ends), 1),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--messages", type=int, default=2000)
    parser.add_argument("--rate", type=int, default=15, help="messages a second")
    parser.add_argument("--pgbouncer", choices=["session", "transaction"], help="for the workers")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if not options.inside:
        # Nothing can be downloaded from inside the namespace.
        with migrated_site():
            pass
        again = [sys.executable, "-m", "benchmarks.hosts", *sys.argv[1:], "--inside"]
        os.execvp("unshare", ["unshare", "--net", *again])
    ip("link set lo up")
    found = run(options.seed, options.messages, options.rate, options.pgbouncer)
    print(f"seed {options.seed}: {found}")
    sys.exit(any(found[key] for key in ("lost", "doubled", "out_of_order", "over_budget")))


if __name__ == "__main__":
    main()
