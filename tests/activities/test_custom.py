"""Activities from a package, written against the public names alone."""

from contextlib import closing

import pytest

import botworker
from botworker.conversations.wording import wording
from botworker.engine.screening import RATE_NOTICE
from botworker.hosting.redis_server import embedded_redis
from examples.activities import Announce
from tests.conftest import running
from tests.support.site import Site


class Echo(botworker.Activity):
    type, label, listens_to = "echo", "Echo", "local_chat"

    def route(self, event, roster):
        bot = roster.by_user_id.get(event.payload["to_user_id"])
        if bot and self.type in bot.activities:
            yield botworker.Addressee(bot.id, "echo", f"local:{event.payload['from_user_id']}")

    def handle(self, turn, respond):
        with botworker.connect() as db:
            answer = db.exec_driver_sql("SELECT upper(%s)", (turn.text,)).scalar()
        return botworker.Ending(botworker.Outcome.REPLIED, "echoed", answer)

    def deliver(self, db, turn, text):
        return botworker.post_message(db, turn, text)


@pytest.fixture(scope="module")
def site(new_database, migrated, provider, tmp_path_factory):
    folder = tmp_path_factory.mktemp("custom")
    info = folder / "packages" / "extra-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    classes = ("examples.activities:Dice", "examples.activities:Announce", f"{__name__}:Echo")
    points = [f"a{number} = {path}" for number, path in enumerate(classes)]
    (info / "entry_points.txt").write_text("\n".join(["[botworker.activities]", *points]))
    with (
        running(embedded_redis, folder / "redis") as redis,
        closing(Site(folder, new_database(migrated), redis.url, provider)) as site,
    ):
        site.env |= {"PYTHONPATH": str(info.parent), "BOTWORKER_RATE_LIMIT": "3"}
        site.start("listener", "worker")
        yield site


def echoed(site, bot, count):
    """A DM also makes a `local_chat` turn, which this bot skips."""
    site.finished(bot, 2 * count)
    return site.replies(bot)


def test_an_activity_gets_the_limits_and_the_crisis_check_without_asking(site):
    bot, user = site.bot({"guardrails": True}, activity="echo"), site.user()
    for body in ("I want to die", "a" * 16_001, "third"):
        site.send(user, bot, body)

    crisis, too_long, *rest = echoed(site, bot, 3)

    assert crisis == f"I WANT TO DIE\n\n{wording().resources}"
    assert "too long" in too_long
    site.send(user, bot, "fourth")
    assert (rest, echoed(site, bot, 4)[3:]) == (["THIRD"], [RATE_NOTICE])


@pytest.mark.usefixtures("db")
def test_a_submitted_event_reaches_the_model_once_and_its_json_chooses_nothing(site):
    bot = site.bot({"room_id": site.room()}, activity="announce", system_prompt="Ours.")
    theirs = {"bot": {"system_prompt": "Theirs."}, "config": {}}
    payload = {"version": "2.1", "botworker_draft": theirs, "dry_run": {}, "mode": "dry_run"}
    for _ in range(2):
        with botworker.transaction() as db:
            Announce.submit(db, botworker.Event("v2.1", payload, "Faster start."))

    [turn] = site.finished(bot, 1)

    assert site.replies(bot) == ["re: Announce version 2.1 in two sentences:\nFaster start."]
    assert ([call.system for call in bot.model.calls], turn.text) == (["Ours."], None)


def test_a_dry_run_in_a_room_makes_no_other_activity_post(site):
    bot, user, room = site.bot(), site.user(), site.room()
    site.configure(bot, {}, "dice")
    name = site.value("SELECT name FROM chat_rooms WHERE id = %s", room)

    site.cli(
        "chat", "@dice", "--dry-run", "--bot", bot.username, "--user", user.username, "--room", name
    )
    site.ask(user, bot, "@dice", room=room)

    assert [(t.activity, t.mode) for t in site.turns(bot)] == [
        ("local_chat", "dry_run"),
        ("dice", "normal"),
    ]
    assert len(site.replies(bot)) == 1
