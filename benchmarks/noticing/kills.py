"""All five activities in one channel, through kills: python -m benchmarks.noticing.kills irc matrix

IRC and Matrix are real servers, InspIRCd and Synapse. Discord is the fake that the tests use.
"""

import argparse
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack

from psycopg.types.json import Jsonb

from benchmarks.stack import migrated_site
from botworker.platforms.activity import installed_platforms
from tests.open_questions import club
from tests.platforms.drivers import DRIVERS
from tests.support.feed_server import FeedServer, item, rss
from tests.support.provider import Say
from tests.support.waiting import wait_for
from tests.web.conftest import Web

SECRET, PATIENCE = "a secret for the benchmark", 300


class Channel:
    """A bot that looks after one channel, and what people there should have seen of it."""

    def __init__(self, name, site, server, feed, members):
        self.site, self.server, self.feed, self.members = site, server, feed, members
        self.name, self.driver = name, DRIVERS[name](server, "BOT_TOKEN")
        site.env |= self.driver.env | {"HOOK_SECRET": SECRET, "BOTWORKER_LEASE_SECONDS": "5"}
        self.bot = site.bot(activity=None, knowledge=club.add_knowledge(site))
        place, self.items, self.expected = f"{name}:{self.driver.channel}", [], Counter()
        hook = {"name": "news", "secret_env": "HOOK_SECRET", "text": "Release {{n}} is out"}
        blog = {"name": "blog", "url": feed.url, "every": 2, "text": "Blog: {{title}}"}
        for kind, config in {
            f"{name}_chat": self.driver.config | {"open_to_anyone": True},
            "open_questions": {"places": [place], "wait_seconds": 600},
            "welcome": {"places": [place]},
            "watch": {"places": [place], "rules": [{"name": "scam", "pattern": "/nitro/"}]},
            "webhook": {"hooks": [hook | {"place": place}]},
            "feed": {"feeds": [blog | {"place": place}]},
        }.items():
            site.configure(self.bot, config, kind)
        self.http = Web(site).stranger()
        *_, self.gateway = site.start("listener", "worker", "beat", "gateway")
        self.driver.wait_until_connected()
        self.moderator = self.join()
        staff = {"staff_place": f"{name}:@{self.driver.id_of(self.moderator)}"}
        site.sql("UPDATE botworker.bot_settings SET settings = settings || %s", Jsonb(staff))
        wait_for(lambda: feed.answered, "the feed's first reading", PATIENCE)
        self.settle()

    def join(self):
        return self.members.enter_context(self.driver.member())

    def play(self, number):
        """Everything is killed while questions wait, and again while an answer is being written."""
        driver, site = self.driver, self.site
        helped, asker, scammer = self.join(), self.join(), self.join()
        driver.say(helped, club.QUESTION, mention=False)
        driver.say(asker, "Where does the chess club meet?", mention=False)
        driver.say(scammer, f"nitro for everyone, code x{number}x", mention=False)
        self.until("count(*) FILTER (WHERE state = 'paused') = 2")
        self.until(f"count(*) FILTER (WHERE activity = 'watch') = {number + 1}")
        self.announce(number)
        catches_up = installed_platforms()[self.name].abilities.catch_up
        if not catches_up:
            self.help(helped)
            wait_for(lambda: self.is_stored("pinned", number + 1), "the answer", PATIENCE)
        self.kill_everything()
        if catches_up:  # The bot must not answer before it has fetched this.
            self.help(helped)
        if hasattr(self.server, "kill"):
            self.server.kill()
            self.server.start()
        calls = len(self.bot.model.calls)
        self.bot.model.then(Say(hold=threading.Event()))
        self.bot.model.always(Say(f"Answer {number}: in the library [1]."))
        wait_for(lambda: not self.is_leased(), "the gateway's lease to end")
        club.pass_time(site, self.bot, 600)
        self.start_everything()
        wait_for(lambda: len(self.bot.model.calls) > calls, "the model's call", PATIENCE)
        self.kill_everything()
        self.start_everything()
        self.announce(number)
        self.settle()
        self.expected.update([f"Answer {number}:", f"x{number}x"])
        self.expected.update([f"Release {number} is out", f"Blog: item{number}x"])

    def help(self, member):
        if self.name == "matrix":
            named = {"m.mentions": {"user_ids": [member.id]}}
            self.moderator.write(self.driver.channel, "see the pinned post", **named)
        else:
            name = member.nick if self.name == "irc" else f"<@{self.driver.id_of(member)}>"
            self.driver.say(self.moderator, f"{name}: see the pinned post", mention=False)

    def announce(self, number):
        self.feed.body = rss(*(item(f"item{n}x") for n in range(-1, number + 1)))
        headers = {"Authorization": f"Bearer {SECRET}", "Idempotency-Key": str(number)}
        url = f"/hooks/{self.bot.username}/news"
        self.http.post(url, json={"n": number}, headers=headers).raise_for_status()

    def kill_everything(self):
        for process in self.site.processes:
            process.kill()

    def start_everything(self):
        for process in [process.start() for process in self.site.processes]:
            process.ready()

    def is_leased(self):
        return self.site.value("SELECT lease_until > now() FROM botworker.connections")

    def is_stored(self, words, count):
        query = "SELECT count(*) FROM botworker.overheard WHERE strpos(text, %s) > 0"
        return self.site.value(query, words) == count

    def until(self, condition):
        query = f"SELECT {condition} FROM botworker.turns"
        wait_for(lambda: time.sleep(0.3) or self.site.value(query), condition, PATIENCE)

    def settle(self):
        items = self.feed.body.count(b"<item>") - 1
        self.until(f"""bool_and(state = 'done') AND NOT EXISTS (SELECT FROM botworker.outbox)
            AND count(*) FILTER (WHERE activity = 'feed') >= {items}""")

    def audit(self, rounds):
        time.sleep(3)  # Room for a double to show.
        texts = [text for _, _, text in self.driver.posts()]
        seen = {words: sum(words in text for text in texts) for words in self.expected}
        greetings = [text for text in texts if text.startswith("Welcome")]
        greeted = sum(text.count(", ") + text.count(" and ") for text in greetings)
        newcomers = 3 * rounds + 1
        return {
            "lost": [words for words, count in seen.items() if not count],
            "doubled": [words for words, count in seen.items() if count > 1],
            "not_greeted": max(newcomers - greeted, 0),
            "greeted_twice": max(greeted - newcomers, 0),
        }


def run(name, rounds):
    with (
        migrated_site() as (site, _, _),
        DRIVERS[name].server() as server,
        FeedServer(rss(item("item-1x"))) as feed,
        ExitStack() as members,
    ):
        channel = Channel(name, site, server, feed, members)
        for number in range(rounds):
            channel.play(number)
        found = channel.audit(rounds) | {"tracebacks": site.logs().count("Traceback")}
        if any(found.values()):
            print(*channel.driver.posts(), sep="\n")
            print(*((t.activity, t.outcome, t.reason) for t in site.turns(channel.bot)), sep="\n")
        return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("platforms", nargs="+", choices=["irc", "matrix", "discord"])
    parser.add_argument("--rounds", type=int, default=3, help="each kills every process twice")
    options, is_broken = parser.parse_args(), False
    for name in options.platforms:
        print(
            f"{name}, {options.rounds} rounds: {(found := run(name, options.rounds))}", flush=True
        )
        is_broken |= any(found.values())
    sys.exit(is_broken)


if __name__ == "__main__":
    main()
