"""What the benchmarks run on: a fresh installation, against the fake provider."""

import os
import tempfile
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from botworker.hosting.child import Child
from botworker.hosting.ports import free_port
from botworker.hosting.postgres import embedded_postgres
from botworker.hosting.redis_server import embedded_redis
from config.home import Home
from config.settings import programs_folder
from tests.conftest import running
from tests.support.processes import BOTWORKER, LocalProcess, forget_the_developers_settings
from tests.support.provider import FakeProvider
from tests.support.site import Site
from tests.support.waiting import wait_for

SERVICES = ("postgres", "redis")


class Stack:
    def __init__(self, site, pid, url):
        self.site, self.url, self._up = site, url, psutil.Process(pid)

    def cpu_seconds(self):
        return self._by_process(lambda process: sum(process.cpu_times()[:4]))

    def memory_mib(self):
        """Proportional set size, so shared pages count once. Without Postgres and Redis."""
        sizes = self._by_process(lambda process: process.memory_full_info().pss / 2**20)
        return Counter({name: size for name, size in sizes.items() if name not in SERVICES})

    def resident_mib(self, role):
        """Of that process and its children. It is quick to read, so it can catch a peak."""
        return self._by_process(lambda process: process.memory_info().rss / 2**20)[role]

    def measure(self, crowd, messages=5):
        """Replies a second, and CPU milliseconds a reply by process."""
        before, replies = self.cpu_seconds(), len(crowd.users) * messages
        rate = crowd.ask(messages)
        used = self.cpu_seconds() - before
        return rate, {name: seconds * 1000 / replies for name, seconds in used.items()}

    def _by_process(self, measure):
        totals = Counter(up=measure(self._up))
        for child in self._up.children():
            with suppress(psutil.NoSuchProcess):
                name = next((s for s in SERVICES if s in child.name()), None) or role_of(child)
                for process in (child, *child.children(recursive=True)):
                    with suppress(psutil.NoSuchProcess):
                        totals[name.removeprefix("botworker.")] += measure(process)
        return totals


@contextmanager
def running_stack(**settings):
    """`botworker up` in an empty home."""
    forget_the_developers_settings()
    with tempfile.TemporaryDirectory() as name, FakeProvider(keep_calls=False) as provider:
        folder = Path(name)
        log = folder / "up.log"
        env = provider.env | settings
        env |= {
            "BOTWORKER_HOME": str(folder / "home"),
            "BOTWORKER_ROOT": name,
            "BOTWORKER_PROGRAMS": str(programs_folder()),
            "BOTWORKER_WEB_PORT": str(free_port()),
            "BOTWORKER_FLOWER_PORT": str(free_port()),
        }
        child = Child("up", [BOTWORKER, "up"], lambda _: "is up." in log.read_text(), log, env=env)
        up = LocalProcess(child).start()
        try:
            up.ready()
            urls = Home(folder / "home").addresses()
            with closing(Site(folder, urls["DATABASE_URL"], urls["REDIS_URL"], provider)) as site:
                wait_for(lambda: "build-docs" not in commands_under(up.pid), "the index", 300)
                yield Stack(site, up.pid, f"http://127.0.0.1:{env['BOTWORKER_WEB_PORT']}")
        finally:
            up.stop()


def role_of(process):
    return " ".join(process.cmdline()).split()[-1]


def commands_under(pid):
    words = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.NoSuchProcess):
            words += child.cmdline()
    return words


@contextmanager
def migrated_site(**provider_options):
    """Postgres, Redis and the fake provider, and none of our processes yet."""
    forget_the_developers_settings()
    with (
        tempfile.TemporaryDirectory() as name,
        running(embedded_postgres, Path(name)) as postgres,
        running(embedded_redis, Path(name)) as redis,
        FakeProvider(**provider_options) as provider,
        closing(Site(Path(name), postgres.url, redis.url, provider)) as site,
    ):
        site.cli("migrate")
        yield site, postgres, redis


def machine():
    return f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start"
