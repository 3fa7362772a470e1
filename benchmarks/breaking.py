"""The faults that `benchmarks.faults` mixes, and that `benchmarks.recovery` times one by one."""

import threading
import time
from contextlib import nullcontext

from tests.support.provider import Fail, Raw, Say

ANSWER = Say(delay=0.1, pace=0.05)
BREAKS = ("cut", "end", "error") * 3


def plain_and_covered(site, lease):
    """Sets the site up. Returns a bot, and one that has the first one's model as its fallback."""
    site.env |= {
        "BOTWORKER_LEASE_SECONDS": str(lease),
        # Longer than a freeze, so that the worker wakes with an answer that it could post.
        "BOTWORKER_CALL_SECONDS": str(max(lease * 2, lease + 10)),
        "AI_PRICE_OPENAI_FREE_OUTPUT_PER_MILLION_USD": "0",
        "AI_PRICE_ANTHROPIC_FREE_TOO_OUTPUT_PER_MILLION_USD": "0",
    }
    spare = {"provider": "openai", "model": "free"}
    bots = site.bot(**spare), site.bot(provider="anthropic", model="free-too", fallbacks=[spare])
    for bot in bots:
        bot.model.always(ANSWER)
    return bots


class Faults:
    def __init__(
        self, site, postgres, redis, model, first_choice, lease, web=None, in_mid_turn=nullcontext
    ):
        self.in_mid_turn = in_mid_turn
        self.site, self.postgres, self.redis, self.web = site, postgres, redis, web
        self.model, self.first_choice, self.lease = model, first_choice, lease
        roles = ("listener", "beat", "worker", "worker", "worker")
        self.listener, self.beat, *self.workers = site.start(*roles)

    def all(self, chance):
        def worker():
            return chance.choice(self.workers)

        of_web = {"kill the web app": lambda: self.restart(self.web, "SIGKILL")} if self.web else {}
        return of_web | {
            "kill a worker": lambda: self.restart(worker(), "SIGKILL"),
            "kill every worker": self.kill_workers,
            "TERM a worker": lambda: self.restart(worker(), "SIGTERM"),
            "freeze a worker": self.freeze,
            "kill the listener": lambda: self.restart(self.listener, "SIGKILL"),
            "kill beat": lambda: self.restart(self.beat, "SIGKILL"),
            "restart Redis empty": lambda: self.restart(self.redis, "SIGKILL"),
            "crash Postgres": lambda: self.restart(self.postgres, "SIGQUIT"),
            "cut connections": self.cut_connections,
            "429": lambda: self.misbehave(Fail(429, headers={"retry-after": "1"})),
            "500": lambda: self.misbehave(Fail(500)),
            "hangs": lambda: self.spoil([Say(delay=300)] * 10),
            "garbage": lambda: self.spoil([Raw(b"<html>"), ANSWER] * 3),
            "cut streams": lambda: self.spoil([Say(breaks=how) for how in BREAKS]),
            "a dead key": lambda: self.misbehave(Fail(401), self.first_choice),
            "fail over": lambda: self.misbehave(Fail(503), self.first_choice),
            "hangs, then fail over": lambda: self.misbehave(Say(delay=300), self.first_choice),
        }

    def misbehave(self, answer, model=None):
        """For a time, not for a number of calls, since an open circuit lets few calls through."""
        model = model or self.model
        model.always(answer)
        time.sleep(2)
        model.always(ANSWER)

    def spoil(self, answers):
        """The next calls get these, but only for a time.

        Behind an open circuit each probe would draw one, and the outage would last for minutes.
        """
        self.model.then(*answers)
        deadline = time.monotonic() + 2
        while self.model.queued and time.monotonic() < deadline:
            time.sleep(0.05)
        self.model.queued.clear()

    def restart(self, process, signal):
        process.kill(signal)
        process.process.wait(120)
        process.start().ready()

    def kill_workers(self):
        with self.in_mid_turn():
            for worker in self.workers:
                worker.kill()
        for worker in [worker.start() for worker in self.workers]:
            worker.ready()

    def freeze(self):
        # Held answers, and the busiest worker, so that it is sure to be in mid-call.
        answer, calls = threading.Event(), len(self.model.calls)
        self.model.always(Say(hold=answer))
        deadline = time.monotonic() + 10  # The last message may have been answered already.
        while len(self.model.calls) < calls + 10 and time.monotonic() < deadline:
            time.sleep(0.05)
        running = """SELECT count(*) FROM botworker.turns t WHERE worker LIKE %s
            AND EXISTS (SELECT FROM botworker.reservations WHERE token = t.token)"""
        with self.site.connect() as db:
            load = {w: db.execute(running, [f"%:{w.pid}"]).fetchone()[0] for w in self.workers}
        worker = max(load, key=load.get)
        worker.kill("SIGSTOP")
        answer.set()
        self.model.always(ANSWER)
        time.sleep(self.lease + 5)
        worker.kill("SIGCONT")

    def cut_connections(self):
        with self.site.connect(autocommit=True) as db:
            db.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE application_name = 'botworker'"
            )
