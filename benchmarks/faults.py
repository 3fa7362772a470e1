"""Messages to three workers while everything breaks: python -m benchmarks.faults --seed 1"""

import argparse
import random
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import psycopg

from benchmarks.audit import audit, slowest_resumption
from benchmarks.moderation import Moderation
from benchmarks.stack import migrated_site
from tests.support.provider import Fail, Raw, Say, use
from tests.tools.custom_tools import NOTE, lines_in
from tests.web.conftest import Web

ANSWER = Say(delay=0.1, pace=0.05)
BREAKS = ("cut", "end", "error") * 3
# These bots' calls cost $0.10 each. One has a weekly budget, one a cap for each member, and the
# last only the site's cap. The others' model is free, so the site's cap leaves them alone.
PAID_ANSWER = Say(delay=0.2, output_tokens=1000)
BOT_CAP, MEMBER_CAP, SITE_CAP = 0.55, 0.25, 1.55
PROMISES = ("lost", "doubled", "out_of_order", "over_budget")
PROMISES += ("ran_twice", "paid_twice", "skipped_unsaid")
PROMISES += ("ran_without_yes", "ran_twice_on_one_yes", "yes_lost")

# Loaded by Python at start-up, to show that the audit can fail.
WITHOUT = {
    "fencing": """
from botworker import turns
from botworker.engine import lease
lease.WATCH_SECONDS = 10**6
turns._FINISH._sql = turns._FINISH._sql.replace("AND token = %(token)s", "")
""",
    "journal": """
from botworker.engine.journal import Journal
Journal.stored_answer = Journal.stored_result = lambda *_: None
Journal.begin = lambda self, indexes: set(indexes)
""",
    "approval": """
from botworker.engine import toolbox
toolbox.verdicts_on = lambda *_: toolbox.Verdicts()
""",
    "record-of-calls": """
from botworker.engine.journal import Journal
Journal.stored_result = Journal.was_started = lambda *_: None
Journal.begin = lambda self, indexes: set(indexes)
""",
}
# Which messages also go to the bot whose calls need a yes. So few keep within a member's limits.
APPROVALS_EVERY = 13


class Errands:
    """A model that calls a tool twice, one call after the other, and then answers."""

    def __init__(self, file):
        self.file, self.told = file, {}

    def __call__(self, call):
        question = [m["content"] for m in call.messages if m["role"] == "user"][-1]
        self.told |= {f"{question}/{step}": text for step, text in enumerate(call.results)}
        if (step := len(call.results)) == 2:
            return Say(f"re: {question}", delay=0.05)
        return use("Note", file=str(self.file), result=f"{question}/{step}", seconds=0.3)

    def audit(self, site, bot):
        """A model call that was in flight at a crash is made again. One that had ended is not.

        A tool that a crash cut off is not run again, and the model must be told so.
        """
        runs = Counter(line["result"] for line in lines_in(self.file))
        unknown = {step for step, text in self.told.items() if "is unknown" in text}
        paid = """SELECT count(*) FROM ai_requests WHERE bot_id = %s AND status = 'success'
            GROUP BY metadata_json ->> 'turn_id'"""
        return {
            "tool_runs": runs.total(),
            "unknown_outcomes": len(unknown),
            "unknown_and_never_ran": len(unknown - set(runs)),
            "skipped_unsaid": len(set(self.told) - unknown - set(runs)),
            "ran_twice": runs.total() - len(runs),
            "paid_twice": sum(max(turn.count - 3, 0) for turn in site.sql(paid, bot.id)),
        }


class Faults:
    def __init__(self, site, postgres, redis, model, first_choice, lease):
        self.site, self.postgres, self.redis = site, postgres, redis
        self.model, self.first_choice, self.lease = model, first_choice, lease
        roles = ("listener", "beat", "worker", "worker", "worker")
        self.listener, self.beat, *self.workers = site.start(*roles)

    def all(self, chance):
        def worker():
            return chance.choice(self.workers)

        return {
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
        # Once some turns are sure to be in the middle of its steps.
        begun = "SELECT 1 FROM botworker.steps WHERE number = 200"
        deadline = time.monotonic() + 10
        with self.site.connect(autocommit=True) as db:
            while db.execute(begun).rowcount < 2 and time.monotonic() < deadline:
                time.sleep(0.05)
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


def send_all(site, bots, users, count, rate):
    """`bots` says every how many messages each bot gets one.

    A send whose commit was not confirmed is repeated only if it is not there.
    """
    insert = """INSERT INTO chat_messages (from_user_id, to_user_id, body) SELECT %s, %s, %s
        WHERE NOT EXISTS (SELECT FROM chat_messages WHERE from_user_id = %s AND body = %s)"""
    for number in range(count):
        user = users[number % len(users)]
        for bot in (bot for bot, every in bots.items() if number % every == 0):
            body = f"{user.username}-{number}-{bot.id}"
            for _ in range(600):
                with suppress(psycopg.OperationalError):
                    site.sql(insert, user.user_id, bot.user_id, body, user.user_id, body)
                    break
                time.sleep(0.1)
        time.sleep(1 / rate)


def caps_passed(weekly, by_member, unlimited):
    """From the provider's own log. A question begins with its sender's name."""
    members = Counter(call.messages[-1]["content"].partition("-")[0] for call in by_member)
    calls_and_caps = [(count, MEMBER_CAP) for count in members.values()]
    calls_and_caps += [(len(weekly), BOT_CAP), (len(weekly + by_member + unlimited), SITE_CAP)]
    return sum(calls * 0.10 > cap for calls, cap in calls_and_caps)


def run(
    seed,
    *,
    messages,
    conversations,
    rate=30,
    lease=15,
    without=(),
    only=None,
    tools_every=2,
):
    chance = random.Random(seed)
    with migrated_site() as (site, postgres, redis):
        site.env |= {
            "BOTWORKER_LEASE_SECONDS": str(lease),
            # Longer than a freeze, so that the worker wakes with an answer that it could post.
            "BOTWORKER_CALL_SECONDS": str(max(lease * 2, lease + 10)),
            "BOTWORKER_WEEKLY_BUDGET_USD": str(SITE_CAP),
            "AI_PRICE_OPENAI_FREE_OUTPUT_PER_MILLION_USD": "0",
            "AI_PRICE_OPENAI_FREE_TOOLS_OUTPUT_PER_MILLION_USD": "0",
            "AI_PRICE_OPENAI_FREE_CAREFUL_OUTPUT_PER_MILLION_USD": "0",
            "AI_PRICE_ANTHROPIC_FREE_TOO_OUTPUT_PER_MILLION_USD": "0",
        }
        if without:
            (site.folder / "sitecustomize.py").write_text("".join(map(WITHOUT.get, without)))
            site.env["PYTHONPATH"] = f"{site.folder}:{Path(__file__).parents[1]}"
        bot = site.bot(model="free")
        # A fifth of the messages also go to a bot that has the first one's model as its fallback.
        spare = {"provider": "openai", "model": "free"}
        covered = site.bot(provider="anthropic", model="free-too", fallbacks=[spare])
        paid = (
            site.bot(weekly_budget_usd=BOT_CAP),
            site.bot(member_daily_budget_usd=MEMBER_CAP),
            site.bot(),
        )
        for one in (bot, covered, *paid):
            one.model.always(PAID_ANSWER if one in paid else ANSWER)
        handy, errands = site.bot(model="free-tools", tools=[NOTE]), Errands(site.folder / "runs")
        handy.model.always(errands)
        needs_a_yes, staff = {"name": NOTE, "approval": "moderator"}, f"local:{site.room()}"
        careful = site.bot(model="free-careful", tools=[needs_a_yes], staff_place=staff)
        careful.model.always(moderation := Moderation(site.folder / "approved-runs", seed))
        web = Web(site)
        deciding = partial(moderation.decide_until_over, web.moderator().http)
        (moderator := threading.Thread(target=deciding, daemon=True)).start()
        users = [site.user() for _ in range(conversations)]
        faults = Faults(site, postgres, redis, bot.model, covered.model, lease).all(chance)

        every = {bot: 1, covered: 5, handy: tools_every, careful: APPROVALS_EVERY}
        sender = threading.Thread(
            target=send_all,
            args=(
                site,
                every | dict.fromkeys(paid, conversations),
                users,
                messages,
                rate,
            ),
        )
        sender.start()
        ends = []
        # Every fault at least once, and more for as long as messages are being sent.
        kinds, upcoming = only or list(faults), []
        while len(ends) < len(kinds) or sender.is_alive():
            upcoming = upcoming or chance.sample(kinds, len(kinds))
            time.sleep(chance.uniform(0.5, 2))
            faults[upcoming.pop()]()
            ends.append(time.time())
        sender.join()

        replies = "SELECT count(*) FROM chat_messages WHERE from_user_id = ANY(%s)"
        replies += " AND NOT starts_with(body, 'Request ')"
        audited = [one.user_id for one in every]
        expected = sum(len(range(0, messages, step)) for step in every.values())
        deadline = time.monotonic() + 180
        while site.value(replies, audited) < expected and time.monotonic() < deadline:
            time.sleep(0.5)
        time.sleep(3)  # Room for a double to show.
        moderation.is_over.set()
        moderator.join()
        web.close()
        rows = site.sql("SELECT * FROM chat_messages ORDER BY id")
        audits = [audit(rows, one.user_id, waits_for_people=one is careful) for one in every]
        found = {key: sum(one[key] for one in audits) for key in audits[0]}
        return (
            found
            | errands.audit(site, handy)
            | moderation.audit()
            | {
                "over_budget": caps_passed(*(one.model.calls for one in paid)),
                "faults": len(ends),
                "model_calls": len(bot.model.calls),
                "slowest_resumption": round(slowest_resumption(rows, bot.user_id, ends), 1),
            }
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--messages", type=int, default=5000)
    for part in WITHOUT:
        into_list = {"action": "append_const", "const": part, "dest": "without"}
        parser.add_argument(f"--without-{part}", **into_list, help="the audit must then fail")
    parser.add_argument("--rate", type=int, default=30, help="messages a second")
    parser.add_argument("--tools-every", type=int, default=2, help="which also go to the tools bot")
    options = parser.parse_args()
    found = run(
        options.seed,
        messages=options.messages,
        conversations=200,
        rate=options.rate,
        without=options.without,
        tools_every=options.tools_every,
    )
    print(f"seed {options.seed}: {found}")
    broken = any(found[key] for key in PROMISES)
    sys.exit(broken or found["slowest_resumption"] > 45)


if __name__ == "__main__":
    main()
