"""What the fault benchmark sends besides chat: open questions, webhooks, reminders and erasures.

Each checks its promise from the chat table, and from what it has itself sent or been told.
"""

import re
import time
from collections import Counter, defaultdict
from contextlib import suppress

import httpx2
import psycopg

from benchmarks.restore import succeeds
from tests.open_questions import club
from tests.support.provider import Say, use
from tests.support.waiting import wait_for

NO_PACE = {"unasked_posts_per_hour": 100_000}


def free_bot(site, name, answer, config=None, **fields):
    """Its model costs nothing, so the site's cap leaves it alone."""
    site.env[f"AI_PRICE_OPENAI_FREE_{name.upper()}_OUTPUT_PER_MILLION_USD"] = "0"
    bot = site.bot(config, model=f"free-{name}", **fields)
    bot.model.always(answer)
    return bot


def write(site, *messages):
    """Each is (sender, room or account, body). They commit together, once, whatever crashes."""
    insert = """INSERT INTO chat_messages (from_user_id, room_id, to_user_id, body)
        SELECT %(sender)s, %(room)s, %(to)s, %(body)s WHERE NOT EXISTS (
            SELECT FROM chat_messages WHERE from_user_id = %(sender)s AND body = %(body)s)"""

    def is_committed():
        with suppress(psycopg.OperationalError):
            with site.connect() as db:
                for sender, to, body in messages:
                    room, user = (to, None) if isinstance(to, int) else (None, to.user_id)
                    db.execute(
                        insert, {"sender": sender.user_id, "room": room, "to": user, "body": body}
                    )
            return True

    wait_for(is_committed, "Postgres", 300)


class Workload:
    every: int
    """It has one event for this many of the plain bot's messages."""

    def __init__(self, site, messages):
        self.site, self.count = site, max(messages // self.every, 2)

    def send_all(self, rate, web):
        self.http, started = web.stranger(), time.monotonic()
        for number in range(self.count):
            time.sleep(max(started + number * min(self.every / rate, 10) - time.monotonic(), 0))
            self.send(number)

    def after_backup(self):
        """The faults are over by then."""

    def after_restore(self):
        """The processes are up again by then."""


class OpenQuestions(Workload):
    """Each asker asks once. A person answers every fourth, and the bot must answer the others."""

    every = 10

    def __init__(self, site, messages):
        super().__init__(site, messages)
        knowledge, self.room = club.add_knowledge(site), site.room()
        self.bot = free_bot(
            site, "questions", Say(club.ANSWER, delay=0.3), knowledge=knowledge, **NO_PACE
        )
        site.configure(self.bot, {"places": [f"local:{self.room}"], "wait_seconds": 4}, club.KIND)
        self.helpful, self.askers = site.user(), [site.user() for _ in range(self.count)]
        self.given_up = set()

    def send(self, number):
        asker = self.askers[number]
        answer = (self.helpful, self.room, f"@{asker.username} see the pinned post")
        write(self.site, (asker, self.room, club.QUESTION), *([] if number % 4 else [answer]))

    def audit(self, rows):
        """Where a member who had asked the bot would get an apology, it gives up in silence."""
        posts = Counter(row.body.split()[0][1:] for row in _posts_of(self.bot, rows))
        failed = "SELECT sender FROM botworker.turns WHERE bot_id = %s AND outcome = 'failed'"
        self.given_up |= {turn.sender for turn in self.site.sql(failed, self.bot.id)}
        left = [one for n, one in enumerate(self.askers) if n % 4 and not posts[one.username]]
        return {
            "questions": self.count,
            "questions_given_up": len(self.given_up),
            "questions_lost": sum(f"local:{one.user_id}" not in self.given_up for one in left),
            "questions_doubled": posts.total() - len(posts),
            "answered_after_a_person": sum(one.username in posts for one in self.askers[::4]),
        }


class Webhooks(Workload):
    """A sender that repeats an event until it is taken, and then delivers it once more."""

    every, HOOKS, SECRET = 10, 20, "a secret for the benchmark"  # A hook takes 60 events a minute.

    def __init__(self, site, messages):
        super().__init__(site, messages)
        site.env["HOOK_SECRET"] = self.SECRET
        hook = {"secret_env": "HOOK_SECRET", "place": f"local:{site.room()}", "text": "{{number}}"}
        hooks = [hook | {"name": f"hook{n}"} for n in range(self.HOOKS)]
        self.bot = site.bot({"hooks": hooks}, activity="webhook", **NO_PACE)

    def send(self, number):
        self._deliver(number)
        self._deliver(number)

    def after_restore(self):
        for number in range(self.count)[-200:]:
            self._deliver(number)

    def _deliver(self, number):
        url = f"/hooks/{self.bot.username}/hook{number // 2 % self.HOOKS}"
        headers = {"Authorization": f"Bearer {self.SECRET}", "Idempotency-Key": str(number)}

        def is_taken():
            with suppress(httpx2.TransportError):
                if self.http.post(url, json={"number": number}, headers=headers).is_success:
                    return True
            time.sleep(0.2)
            return False

        wait_for(is_taken, f"event {number} to be taken", 300)

    def audit(self, rows):
        posted, by_hook = [int(row.body) for row in _posts_of(self.bot, rows)], defaultdict(list)
        for number in dict.fromkeys(posted):
            by_hook[number // 2 % self.HOOKS].append(number)
        return {
            "hooks": self.count,
            "hooks_lost": self.count - len(set(posted)),
            "hooks_doubled": len(posted) - len(set(posted)),
            "hooks_out_of_order": sum(some != sorted(some) for some in by_hook.values()),
        }


class Reminders(Workload):
    """Also the model, which sets a reminder for 3 s ahead and notes whether that has worked."""

    every = 20

    def __init__(self, site, messages):
        super().__init__(site, messages)
        self.users, self.confirmed = [site.user() for _ in range(min(self.count, 100))], set()
        self.bot = free_bot(site, "reminders", self, tools=["reminders"])

    def __call__(self, call):
        words = [m["content"] for m in call.messages if m["role"] == "user"][-1].split()[-1]
        if not call.results:
            return use("reminders__add", text=words, in_minutes=0.05)
        if "is set" in call.results[-1]:
            self.confirmed.add(words)
        return Say("Done.", delay=0.05)

    def send(self, number):
        write(self.site, (self.users[number % len(self.users)], self.bot, f"errand{number}"))

    def audit(self, rows):
        bodies = [row.body for row in _posts_of(self.bot, rows)]
        posts = Counter(body.split()[-1] for body in bodies if body.startswith("Reminder"))
        return {
            "reminders": len(self.confirmed),
            "reminders_lost": len(self.confirmed - set(posts)),
            "reminders_doubled": posts.total() - len(posts),
        }


class Erasures(Workload):
    """Members confide in a bot with threads, and are erased while it is still answering them.

    The first is erased only at the end, so that the backup holds their words.
    """

    every, MESSAGES = 200, 4

    def __init__(self, site, messages):
        super().__init__(site, messages)
        self.bot = free_bot(site, "confidant", Say(delay=0.5), {"memory": "thread"})
        self.members = [site.user() for _ in range(self.count)]

    def send(self, number):
        member = self.members[number]
        write(self.site, *((member, self.bot, f"secret{number}-{n}") for n in range(self.MESSAGES)))
        if number:
            self._erase(member)

    def after_backup(self):
        self._erase(self.members[0])

    def _erase(self, member):
        def is_gone():
            with suppress(psycopg.OperationalError):
                if not self.site.sql("SELECT 1 FROM users WHERE id = %s", member.user_id):
                    return True
            return succeeds(self.site, "users", "erase", member.username, "--yes")

        wait_for(is_gone, f"the erasure of {member.username}", 300)

    def audit(self, _rows):
        tables = """SELECT schemaname || '.' || tablename FROM pg_tables
            WHERE schemaname IN ('public', 'botworker')"""
        holding = "SELECT t::text FROM {} t WHERE t::text ~ 'secret[0-9]+-'"
        names = self.site.sql(tables)
        found = [self.site.sql(holding.format(table)) for (table,) in names]
        kept = set(re.findall(r"secret(\d+)-", str(found)))
        where = [table for (table,), rows in zip(names, found, strict=True) if rows]
        if where:
            print(f"Erased words are in {', '.join(where)}")
        return {"erasures": self.count, "erased_but_kept": len(kept)}


def _posts_of(bot, rows):
    return [row for row in rows if row.from_user_id == bot.user_id]
