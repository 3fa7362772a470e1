"""The load that the benchmarks share: 200 users who each write to one bot."""

import time

from tests.support.provider import Say

MODEL = "gpt-4o-mini"
REPLY = "A short answer of the length that is usual in a chat, with a little **Markdown** in it."
CONVERSATIONS = 200


class Crowd:
    def __init__(self, site, model_seconds=0, model=MODEL, question="Question", **fields):
        self.site, self.question = site, question
        self.bot = site.bot(model=model, weekly_budget_usd=10_000, **fields)
        self.bot.model.always(Say(REPLY, delay=model_seconds))
        self.users = [site.user() for _ in range(CONVERSATIONS)]

    def send(self, messages):
        """Each user writes this many, one INSERT and commit at a time."""
        insert = "INSERT INTO chat_messages (from_user_id, to_user_id, body) VALUES (%s, %s, %s)"
        with self.site.connect(autocommit=True) as db:
            for number in range(messages):
                for user in self.users:
                    body = f"{self.question} {number}"
                    db.execute(insert, (user.user_id, self.bot.user_id, body))

    def ask(self, messages):
        """Send, and return the replies a second from the first INSERT to the last reply."""
        total = len(self.users) * messages
        [(started, last_id)] = self.site.sql(
            "SELECT clock_timestamp(), coalesce(max(id), 0) FROM chat_messages"
        )
        self.send(messages)
        progress = """SELECT count(*), max(created_at) FROM chat_messages
            WHERE id > %s AND from_user_id = %s AND starts_with(body, %s)"""
        deadline = time.monotonic() + 600
        while (done := self.site.sql(progress, last_id, self.bot.user_id, REPLY)[0]).count < total:
            assert time.monotonic() < deadline, f"only {done.count} of {total} replies"
            time.sleep(0.25)
        return total / (done.max - started).total_seconds()
