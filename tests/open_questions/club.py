"""A club's documents, and a bot that looks after its help channel."""

import re

from tests.support.provider import Say
from tests.support.waiting import wait_for

KIND = "open_questions"
PAGE = "# Chess club\n\n## Meetings\n\nWe meet on Tuesdays at 19:00 in the library.\n"
QUESTION = "When does the chess club meet?"
ANSWER = "On Tuesdays at 19:00, in the library [1]."
SOURCES = "\n\nSources:\n- [1] [Chess club › Meetings](club.md)"


def unsigned(text):
    """Each bot's link to the upload has a signature of its own."""
    return re.sub(r"http://[^/]+/documents/[\w-]+/club\.md\?at=\w+#cited", "club.md", text)


def add_knowledge(site):
    """Returns the base's name. It is made once for each site."""
    if not site.sql("SELECT 1 FROM botworker.knowledge_bases WHERE name = 'chess'"):
        (site.folder / "club.md").write_text(PAGE)
        site.cli("knowledge", "create", "chess")
        site.cli("knowledge", "upload", "chess", "club.md")
        site.cli("knowledge", "refresh", "chess")
    return "chess"


def helper(site, chat=None, settings=None, **config):
    """A bot that watches a new room, which is its `room`."""
    bot = site.bot(chat, knowledge=add_knowledge(site), **(settings or {}))
    bot.room = site.room()
    bot.model.always(Say(ANSWER))
    site.configure(bot, {"places": [f"local:{bot.room}"], "wait_seconds": 0} | config, KIND)
    watched = "SELECT 1 FROM botworker.watched_rooms WHERE room_id = %s"
    wait_for(lambda: site.sql(watched, bot.room), "the room to be watched")
    return bot


def ended(site, bot, count):
    """The activity's turns, once that many have ended."""

    def done():
        found = [t for t in site.turns(bot) if t.activity == KIND and t.state == "done"]
        return found if len(found) >= count else None

    return wait_for(done, f"{count} open questions")


def paused(site, bot, count=1):
    def all_there():
        return sum(turn.state == "paused" for turn in site.turns(bot)) >= count

    wait_for(all_there, f"{count} paused turns")


def pass_time(site, bot, seconds):
    """As if the bot's waiting turns had begun that much earlier."""
    site.sql(
        """UPDATE botworker.turns SET created_at = created_at - make_interval(secs => %s),
        due_at = now() WHERE bot_id = %s AND state = 'paused'""",
        seconds,
        bot.id,
    )
