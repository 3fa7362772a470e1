"""One installation under test, driven as its users drive it: by plain SQL and by the CLI."""

import itertools
from dataclasses import dataclass

import psycopg
from psycopg.rows import namedtuple_row
from psycopg.types.json import Jsonb

from botworker.core.bot import BotSettings
from tests.support.commands import run_command
from tests.support.processes import BOTWORKER, LocalProcess
from tests.support.provider import Script
from tests.support.waiting import wait_for

_numbers = itertools.count(1)

# Every scripted model costs this, unless a test sets a price for its name.
PRICES = {
    f"AI_PRICE_{provider}_{kind}_PER_MILLION_USD": price
    for provider in ("OPENAI", "ANTHROPIC", "RESPONSES")
    for kind, price in (("INPUT", "0"), ("OUTPUT", "100"))
}


@dataclass(eq=False)
class Account:
    user_id: int
    username: str


@dataclass(eq=False)
class BotAccount(Account):
    id: int
    model: Script


class Site:
    """With the default prices, 1,000 output tokens cost $0.10 and a call reserves $0.1024."""

    def __init__(self, folder, database_url, redis_url, provider):
        self.folder, self.database_url, self.provider = folder, database_url, provider
        self.env = provider.env | PRICES
        self.env |= {"DATABASE_URL": database_url, "REDIS_URL": redis_url}
        self.env |= {"BOTWORKER_HOME": str(folder / "home"), "BOTWORKER_ROOT": str(folder)}
        self.processes = []
        self._connection = None

    def close(self):
        for process in self.processes:
            process.teardown()
        if self._connection:
            self._connection.close()

    def spawn(self, role, *arguments, **env):
        """Start a process without waiting for it. An empty value unsets a variable."""
        log_file = self.folder / f"{role}-{next(_numbers)}.log"
        process = LocalProcess.of_role(role, self.env | env, log_file, *arguments).start()
        self.processes.append(process)
        return process

    def start(self, *roles, **env):
        processes = [self.spawn(role, **env) for role in roles]
        for process in processes:
            process.ready()
        return processes

    def logs(self):
        return "\n".join(process.logs() for process in self.processes)

    def cli(self, *arguments, ok=True, stdin=None, **env):
        result = run_command([BOTWORKER, *map(str, arguments)], self.env | env, self.folder, stdin)
        assert (result.returncode == 0) == ok, result.stdout + result.stderr
        assert "Traceback" not in result.stderr
        return result

    def connect(self, **options):
        return psycopg.connect(self.database_url, row_factory=namedtuple_row, **options)

    def sql(self, query, *values):
        try:
            self._connection.execute("SELECT")
        except (AttributeError, psycopg.OperationalError):  # Not yet open, or Postgres restarted.
            self._connection = self.connect(autocommit=True)
        cursor = self._connection.execute(query, values or None)
        return [] if cursor.description is None else cursor.fetchall()  # A row may have no column.

    def value(self, query, *values):
        return self.sql(query, *values)[0][0]

    def user(self, name="alice", *, is_system=False):
        username = f"{name}{next(_numbers)}"
        insert = "INSERT INTO users (username, password_hash, is_system) VALUES (%s, '!', %s)"
        return Account(self.value(insert + " RETURNING id", username, is_system), username)

    def room(self):
        name = f"room{next(_numbers)}"
        return self.value("INSERT INTO chat_rooms (name) VALUES (%s) RETURNING id", name)

    def bot(self, config=None, *, activity="local_chat", is_model_new=False, **columns):
        """A bot with a scripted model of its own. Keywords are the bot's fields.

        Unless the model is new, it counts as having answered before, so its answers have previews.
        """
        own = {name: columns.pop(name) for name in BotSettings.model_fields if name in columns}
        user = self.user("bot", is_system=True)
        defaults = {"user_id": user.user_id, "name": user.username, "weekly_budget_usd": 100}
        columns = defaults | {"model": f"model-{user.username}"} | columns
        marks = ", ".join(["%s"] * len(columns))
        insert = f"INSERT INTO ai_bots ({', '.join(columns)}) VALUES ({marks}) RETURNING id"
        bot_id = self.value(insert, *columns.values())
        if own:
            self.sql("INSERT INTO botworker.bot_settings VALUES (%s, %s)", bot_id, Jsonb(own))
        if not is_model_new and self.value("SELECT to_regclass('botworker.model_traits')"):
            self.sql(
                """INSERT INTO botworker.model_traits
                VALUES (%s, 'starts_plainly', 1, '3000-01-01') ON CONFLICT DO NOTHING""",
                f"{columns.get('provider') or 'openai'}/{columns['model']}",
            )
        script = self.provider.models[columns["model"]]
        bot = BotAccount(user.user_id, user.username, bot_id, script)
        if activity:
            self.configure(bot, config, activity)
        return bot

    def configure(self, bot, config, activity="local_chat"):
        self.sql(
            """INSERT INTO ai_bot_activities (bot_id, activity_type, config_json)
            VALUES (%s, %s, %s) ON CONFLICT (bot_id, activity_type)
            DO UPDATE SET config_json = excluded.config_json""",
            bot.id,
            activity,
            None if config is None else Jsonb(config),
        )

    def send(self, sender, to, body):
        """Post to an account, or to a room given by its id. Returns the message's id."""
        room_id, to_user_id = (to, None) if isinstance(to, int) else (None, to.user_id)
        return self.value(
            """INSERT INTO chat_messages (from_user_id, room_id, to_user_id, body)
            VALUES (%s, %s, %s, %s) RETURNING id""",
            sender.user_id,
            room_id,
            to_user_id,
            body,
        )

    def ask(self, user, bot, body, *, room=None):
        """Send a message and wait for its turn to end. The row's `reply` is the text posted."""
        return self.turn_for(bot, self.send(user, room or bot, body))

    def turn_for(self, bot, message_id, timeout=60):
        query = """SELECT t.*, (SELECT body FROM chat_messages WHERE id = t.reply_id) AS reply
            FROM botworker.turns t WHERE bot_id = %s AND event_key = %s AND state = 'done'"""
        what = f"the turn for message {message_id}"
        return wait_for(lambda: self.sql(query, bot.id, str(message_id)), what, timeout)[0]

    def turns(self, bot):
        return self.sql("SELECT * FROM botworker.turns WHERE bot_id = %s ORDER BY id", bot.id)

    def finished(self, bot, count, timeout=60):
        """Wait until this many of the bot's turns have ended, and return them."""

        def done():
            turns = [turn for turn in self.turns(bot) if turn.state == "done"]
            return turns if len(turns) >= count else None

        return wait_for(done, f"{count} turns of {bot.username}", timeout)

    def replies(self, bot):
        query = "SELECT body FROM chat_messages WHERE from_user_id = %s ORDER BY id"
        return [row.body for row in self.sql(query, bot.user_id)]

    def ledger(self, bot):
        return self.sql("SELECT * FROM ai_requests WHERE user_id = %s ORDER BY id", bot.user_id)

    def spent(self, bot):
        return sum(row.estimated_cost_usd for row in self.ledger(bot))
