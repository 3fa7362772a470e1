"""Messages to three workers while everything breaks: python -m benchmarks.faults --seed 1"""

import argparse
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import psycopg

from benchmarks.audit import audit, longest_wait
from benchmarks.breaking import Faults, plain_and_covered
from benchmarks.errands import Errands
from benchmarks.moderation import Moderation
from benchmarks.restore import Backup
from benchmarks.stack import migrated_site
from benchmarks.workloads import Erasures, OpenQuestions, Reminders, Webhooks, free_bot
from tests.support.provider import Say
from tests.tools.custom_tools import NOTE
from tests.web.conftest import Web

# These bots' calls cost $0.10 each. One has a weekly budget, one a cap for each member, and the
# last only the site's cap. The others' model is free, so the site's cap leaves them alone.
PAID_ANSWER = Say(delay=0.2, output_tokens=1000)
BOT_CAP, MEMBER_CAP, SITE_CAP = 0.55, 0.25, 1.55
PROMISES = ("lost", "doubled", "out_of_order", "over_budget")
PROMISES += ("ran_twice", "paid_twice", "skipped_unsaid")
PROMISES += ("ran_without_yes", "ran_twice_on_one_yes", "yes_lost")
PROMISES += ("questions_lost", "questions_doubled", "answered_after_a_person")
PROMISES += ("hooks_lost", "hooks_doubled", "hooks_out_of_order")
PROMISES += ("reminders_lost", "reminders_doubled", "erased_but_kept")

# Loaded by Python at start-up, to show that the audit can fail.
WITHOUT = {
    "fencing": """
from botworker import turns
from botworker.engine import lease
lease.WATCH_SECONDS = 10**6
turns._FINISH._sql = turns._FINISH._sql.replace("AND token = %(token)s", "")
turns.finish_posting = lambda *_, **__: False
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
    "look-for-answers": """
from botworker.open_questions.exchange import Exchange
Exchange.why_closed = lambda *_: None
""",
    "delivery-ids": """
import uuid
from botworker.activities.announcements import signatures
signatures.delivery_id = lambda *_: uuid.uuid4().hex
""",
    "reminder-posts": """
from botworker.built_in_tools import reminders
reminders.post_back = lambda *_, **__: None
""",
    "erasure-of-threads": """
from botworker.operations import personal_data
del personal_data._ERASURES["threads"]
""",
    "care-after-a-restore": """
from botworker.operations import restoring
restoring.turns.skip_unfinished = restoring.carry_over = lambda *_: False
""",
}
# Which messages also go to the bot whose calls need a yes. So few keep within a member's limits.
APPROVALS_EVERY = 13


def send_all(site, bots, users, count, rate, *, first=0):
    """`bots` says every how many messages each bot gets one.

    A send whose commit was not confirmed is repeated only if it is not there.
    """
    insert = """INSERT INTO chat_messages (from_user_id, to_user_id, body) SELECT %s, %s, %s
        WHERE NOT EXISTS (SELECT FROM chat_messages WHERE from_user_id = %s AND body = %s)"""
    for number in range(first, first + count):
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


class Trial:
    """A site with a bot for each kind of work, the load on them, and the checker."""

    def __init__(self, site, seed, *, messages, conversations, lease, tools_every, rarer, beside):
        self.site, self.messages, self.rarer = site, messages, rarer
        site.env["BOTWORKER_WEEKLY_BUDGET_USD"] = str(SITE_CAP)
        self.bot, self.covered = plain_and_covered(site, lease)
        caps = ({"weekly_budget_usd": BOT_CAP}, {"member_daily_budget_usd": MEMBER_CAP}, {})
        self.paid = [site.bot(**cap) for cap in caps]
        for one in self.paid:
            one.model.always(PAID_ANSWER)
        self.errands = Errands(site)
        self.moderation = Moderation(site.folder / "approved-runs", seed)
        needs_a_yes, staff = {"name": NOTE, "approval": "moderator"}, f"local:{site.room()}"
        self.careful = free_bot(
            site, "careful", self.moderation, tools=[needs_a_yes], staff_place=staff
        )
        self.users = [site.user() for _ in range(conversations)]
        self.every = {self.bot: 1, self.covered: 5, self.errands.bot: tools_every}
        self.every[self.careful] = APPROVALS_EVERY * rarer
        self.workloads = [kind(site, messages // rarer) for kind in beside]
        self.web = Web(site)
        self.forgotten = []
        """The messages that a restore has taken out of the chat, which members have seen."""

    def senders(self, rate):
        bots = self.every | dict.fromkeys(self.paid, len(self.users))
        chat = partial(send_all, self.site, bots, self.users, self.messages, rate)
        return [
            chat,
            *(partial(one.send_all, rate / self.rarer, self.web) for one in self.workloads),
        ]

    def rows(self):
        """Told apart by their times too, since a careless restore uses an id again."""
        now = self.site.sql("SELECT * FROM chat_messages ORDER BY id")
        return list({(row.id, row.created_at): row for row in self.forgotten + now}.values())

    def wait_until_quiet(self):
        """Nothing is left to do, for long enough that a double would show."""
        busy = """SELECT EXISTS (SELECT FROM botworker.inbox)
            OR EXISTS (SELECT FROM botworker.turns WHERE state <> 'done')
            OR EXISTS (SELECT FROM botworker.reminders WHERE NOT has_fired)"""
        deadline, quiet = time.monotonic() + 300 + self.messages / 20, 0
        while quiet < 4 and time.monotonic() < deadline:
            time.sleep(0.5)
            quiet = 0 if self.site.value(busy) else quiet + 1

    def audit(self):
        rows = self.rows()
        audits = [audit(rows, b.user_id, waits_for_people=b is self.careful) for b in self.every]
        found = {key: sum(one[key] for one in audits) for key in audits[0]}
        found |= self.errands.audit() | self.moderation.audit()
        for one in self.workloads:
            found |= one.audit(rows)
        bots = {one.user_id for one in (*self.every, *self.paid)}
        chat = sum(row.to_user_id in bots for row in rows)
        return found | {
            "over_budget": caps_passed(*(one.model.calls for one in self.paid)),
            "model_calls": len(self.bot.model.calls),
            "messages": chat,
            "events": chat + sum(one.count for one in self.workloads),
        }

    def restore(self, backup, before):
        """Go back to the backup, and carry on. Says which promises that breaks."""
        self.forgotten = self.rows()
        unfinished = backup.restore()
        for one in self.workloads:
            one.after_restore()
        count = min(self.messages // 10, len(self.users))
        send_all(self.site, self.every, self.users, count, 100, first=self.messages)
        self.wait_until_quiet()
        after = self.audit()
        broken = {key: after[key] - before[key] for key in PROMISES if key in before}
        broken = {key: more for key, more in broken.items() if more > 0}
        return {"unfinished_in_backup": unfinished, "broken_by_restore": broken}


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
    rarer=1,
    beside=(OpenQuestions, Webhooks, Reminders, Erasures),
    restores=True,
):
    chance = random.Random(seed)
    with migrated_site() as (site, postgres, redis), ThreadPoolExecutor(8) as pool:
        if without:
            (site.folder / "sitecustomize.py").write_text("".join(map(WITHOUT.get, without)))
            site.env["PYTHONPATH"] = f"{site.folder}:{Path(__file__).parents[1]}"
        sizes = {"messages": messages, "conversations": conversations, "tools_every": tools_every}
        trial = Trial(site, seed, lease=lease, rarer=rarer, beside=beside, **sizes)
        models, backup = (trial.bot.model, trial.covered.model), Backup(site, postgres)
        # So that these two never happen to fall between turns.
        at_kill, at_backup = (partial(trial.errands.one_under_way, site.user()) for _ in range(2))
        breaker = Faults(site, postgres, redis, *models, lease, trial.web.process, at_kill)
        faults = breaker.all(chance)
        moderator = pool.submit(trial.moderation.decide_until_over, trial.web.moderator().http)
        try:
            sending = [pool.submit(sender) for sender in trial.senders(rate)]
            if restores:
                sending.append(pool.submit(backup.take, messages / rate / 2, at_backup))
            # Every fault at least once, and more for as long as messages are being sent.
            kinds, upcoming, ends = only or list(faults), [], []
            while len(ends) < len(kinds) or not all(one.done() for one in sending):
                upcoming = upcoming or chance.sample(kinds, len(kinds))
                time.sleep(chance.uniform(0.5, 2))
                faults[kind := upcoming.pop()]()
                ends.append((time.time(), kind))
            for one in sending:
                one.result()
            for one in trial.workloads:
                one.after_backup()
            trial.wait_until_quiet()
            found = trial.audit() | {"faults": len(ends), "broken_by_restore": {}}
            found["longest_wait"] = longest_wait(trial.rows(), trial.bot.user_id, ends)
            return found | (trial.restore(backup, found) if restores else {})
        finally:
            trial.moderation.is_over.set()
            moderator.result()
            trial.web.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--messages", type=int, default=5000)
    for part in WITHOUT:
        into_list = {"action": "append_const", "const": part, "dest": "without"}
        parser.add_argument(f"--without-{part}", **into_list, help="the audit must then fail")
    parser.add_argument("--rate", type=int, default=30, help="messages a second")
    parser.add_argument("--tools-every", type=int, default=2, help="which also go to the tools bot")
    parser.add_argument("--rarer", type=int, default=1, help="thins out approvals and the like")
    parser.add_argument("--conversations", type=int, default=200)
    options = parser.parse_args()
    found = run(
        options.seed,
        messages=options.messages,
        conversations=options.conversations,
        rate=options.rate,
        without=options.without or (),
        tools_every=options.tools_every,
        rarer=options.rarer,
    )
    print(f"seed {options.seed}: {found}")
    sys.exit(any(found[key] for key in (*PROMISES, "broken_by_restore")))


if __name__ == "__main__":
    main()
