"""What chatter in a watched room costs: python -m benchmarks.noticing.chatter"""

import argparse
import itertools
import statistics
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.open_questions.detection import lines_of
from benchmarks.stack import machine, running_stack
from tests.open_questions import club
from tests.support.discord_application import person
from tests.support.discord_server import FakeDiscord
from tests.support.waiting import wait_for

MOST_ADDED_SECONDS, PEOPLE = 0.5, 50
RULES = [{"name": "scam", "pattern": "/free nitro/i"}, {"name": "invite", "pattern": r"/\.gg\//"}]
# None of these is taken for a question. `benchmarks.open_questions` counts such mistakes.
CHATTER = [one.text for one in lines_of("tuning") if not one.is_question]


class WebChat:
    def __init__(self, site, bot):
        self.site, self.bot, self.room = site, bot, site.room()
        self.people, self.asker = [site.user() for _ in range(PEOPLE)], site.user()
        self.place, self._db = f"local:{self.room}", site.connect(autocommit=True)

    def say(self, who, line):
        insert = "INSERT INTO chat_messages (from_user_id, room_id, body) VALUES (%s, %s, %s)"
        self._db.execute(insert, (who.user_id, self.room, line))

    def mention(self):
        turn = self.site.ask(self.asker, self.bot, f"@{self.bot.username} hello", room=self.room)
        assert turn.outcome == "replied", turn.reason


class Discord:
    def __init__(self, site, bot, app):
        self.app, self.place = app, f"discord:{app.channel}"
        self.people, self.asker = [person() for _ in range(PEOPLE)], person()
        self.say = app.say
        site.configure(bot, {"open_to_anyone": True}, "discord_chat")
        wait_for(lambda: app.connections and app.commands, "the gateway to connect", 120)

    def mention(self):
        posts = len(self.app.posts)
        self.app.say(self.asker, f"{self.app.mention} hello")
        wait_for(lambda: len(self.app.posts) > posts, "the reply", 120)


def seconds_for(mention):
    time.sleep(1.1)  # Discord allows five posts in five seconds.
    started = time.perf_counter()
    mention()
    return time.perf_counter() - started


def chat_away(room, lines, rate):
    started = time.monotonic()
    pairs = zip(itertools.cycle(room.people), itertools.cycle(CHATTER), strict=False)
    for number, (who, line) in enumerate(itertools.islice(pairs, lines)):
        time.sleep(max(started + number / rate - time.monotonic(), 0))
        room.say(who, line)
    return lines / (time.monotonic() - started)


def measure(stack, bot, room, lines, rate):
    """Whether the targets are met."""
    site = stack.site
    site.configure(bot, {"places": [room.place]}, club.KIND)
    site.configure(bot, {"places": [room.place], "rules": RULES}, "watch")
    quiet = statistics.median([seconds_for(room.mention) for _ in range(8)][3:])
    last_turn, before = site.value("SELECT max(id) FROM botworker.turns"), stack.cpu_seconds()
    with ThreadPoolExecutor(1) as pool:
        chatting, busy = pool.submit(chat_away, room, lines, rate), []
        while not chatting.done():
            busy.append(seconds_for(room.mention))
    # Since these two get turns, the room was watched all along, and all before them has been read.
    room.say(room.people[0], "free nitro for all")
    room.say(room.people[1], club.QUESTION)
    unasked = "SELECT activity FROM botworker.turns WHERE id > %s AND queue = 'scheduled'"
    wait_for(lambda: len(set(site.sql(unasked, last_turn))) == 2, "the two lines that matter", 300)
    needless, cpu = len(site.sql(unasked, last_turn)) - 2, (stack.cpu_seconds() - before).total()
    print(
        f"{room.place.partition(':')[0]}: {lines:,} lines at {chatting.result():.0f} a second made "
        f"{needless} turns, and took {cpu * 1000 / lines:.2f} ms of CPU each. A mention took "
        f"{quiet:.2f} s before, and meanwhile a median of {statistics.median(busy):.2f} s and "
        f"{max(busy):.2f} s at most, over {len(busy)} mentions."
    )
    return not needless and max(busy) - quiet < MOST_ADDED_SECONDS


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lines", type=int, default=10_000)
    parser.add_argument("--rate", type=int, default=200, help="lines a second")
    options = parser.parse_args()
    print(machine())
    with FakeDiscord() as discord:
        app = discord.application()
        env = {"DISCORD_TOKEN": app.token, "DISCORD_ENABLE_MESSAGE_CONTENT_INTENT": "true"}
        with running_stack(**discord.env, **env) as stack:
            bot = stack.site.bot(model="gpt-4o-mini")
            rooms = WebChat(stack.site, bot), Discord(stack.site, bot, app)
            met = [measure(stack, bot, room, options.lines, options.rate) for room in rooms]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
