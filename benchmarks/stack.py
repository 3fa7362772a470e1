"""`botworker up` in a fresh home, with default settings, against the fake provider."""

import os
import tempfile
from collections import Counter
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from botworker.hosting.child import Child
from botworker.hosting.ports import free_port
from botworker.hosting.programs import programs_folder
from config.home import Home
from tests.support.processes import BOTWORKER, LocalProcess, forget_the_developers_settings
from tests.support.provider import FakeProvider
from tests.support.site import Site

SERVICES = ("postgres", "redis")


class Stack:
    def __init__(self, site, pid):
        self.site, self._up = site, psutil.Process(pid)

    def cpu_seconds(self):
        return self._by_process(lambda process: sum(process.cpu_times()[:4]))

    def memory_mib(self):
        """Proportional set size, so shared pages count once."""
        return self._by_process(lambda process: process.memory_full_info().pss / 2**20)

    def _by_process(self, measure):
        totals = Counter(up=measure(self._up))
        for child in self._up.children():
            name = next((s for s in SERVICES if s in child.name()), None) or child.cmdline()[-1]
            name = name.removeprefix("botworker.")
            for process in (child, *child.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    totals[name] += measure(process)
        return totals


@contextmanager
def running_stack(**settings):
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
                yield Stack(site, up.pid)
        finally:
            up.stop()


def machine():
    return f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f} at the start"
