"""What every outside platform must do, through a real gateway and real workers."""

import json
import threading
import time

import pytest

from botworker.built_in_tools.reminders import fire_due_reminders
from botworker.platforms.activity import installed_platforms
from botworker.platforms.splitting import units
from tests.operations.test_personal_data import tables_holding
from tests.platforms.conftest import configure, queue_part, texts
from tests.platforms.drivers import DRIVERS
from tests.support.provider import Say, use
from tests.support.waiting import wait_for

PLATFORMS = list(DRIVERS)


def test_every_platform_has_a_driver():
    assert DRIVERS.keys() == installed_platforms().keys()


def test_a_dm_is_answered_in_private_and_its_id_is_kept(site, bot, alice):
    bot.driver.dm(alice, "one")
    bot.driver.dm(alice, "two")

    assert texts(bot, 2) == ["re: one", "re: two"]
    assert [m["content"] for m in bot.model.calls[1].messages] == ["one", "re: one", "two"]
    assert not any(in_channel for _, in_channel, _ in bot.driver.posts())
    kept = "SELECT message_id FROM botworker.sent_messages WHERE turn_id = %s"
    [(message_id,)] = wait_for(lambda: site.sql(kept, site.turns(bot)[0].id), "the record")
    assert message_id == bot.driver.posts()[0][0]


def test_in_a_channel_only_a_mention_is_answered(site, bot, alice):
    bot.driver.say(alice, "not for the bot", mention=False)
    bot.driver.say(alice, "for the bot", mention=True)

    assert texts(bot, 1) == ["re: for the bot"]
    assert ([in_channel for _, in_channel, _ in bot.driver.posts()], len(site.turns(bot))) == (
        [True],
        1,
    )


def test_a_long_reply_arrives_whole_in_order_and_within_the_limit(site, bot, alice):
    abilities = site.platform.abilities
    words = [f"{number}é😀" for number in range(abilities.max_length // 3)]
    bot.model.then(Say(" ".join(words)))
    bot.driver.dm(alice, "go")

    wait_for(lambda: words[-1] in texts(bot, 1)[-1], "the last part")

    assert " ".join(texts(bot, 2)).split() == words
    assert max(units(text, abilities.counted_in) for text in texts(bot, 2)) <= abilities.max_length


def test_an_answer_from_knowledge_links_its_source(site, bot, alice):
    (site.folder / "club.md").write_text("# Meetings\n\nWe meet every Tuesday.")
    site.cli("rag", "build", "club.md", "--db", "club.db")
    config = {"db_path": "club.db", "base_url": "https://club.example/docs"}
    configure(site, bot, middleware=[{"class": "RagPromptInjectorMiddleware", "config": config}])
    bot.model.then(Say("On Tuesdays [1]."))

    bot.driver.dm(alice, "When are the meetings?")

    link = "https://club.example/docs/club.md#meetings"
    wait_for(lambda: link in "".join(texts(bot, 1)), "the link")
    assert "We meet every Tuesday." in bot.model.calls[0].system


def test_commands_work_and_blocked_members_get_nothing(site, bot, alice):
    with bot.driver.member() as blocked:
        configure(site, bot, blocked_user_ids=[bot.driver.id_of(blocked)])
        bot.driver.dm(blocked, "hello")
        site.finished(bot, 1)
    bot.driver.dm(alice, "/chat remember I keep bees")

    assert (texts(bot, 1), bot.model.calls) == (["I'll remember that."], [])


def test_a_schedule_posts_to_its_place(site, bot):
    place = f"{site.platform.name}:{bot.driver.channel}"
    post = {"name": "a", "cron": "@yearly", "place": place, "text": "Morning"}
    site.configure(bot, {"schedules": [post]}, "scheduled_post")

    site.cli("bots", "run", bot.username, "a")

    assert (texts(bot, 1), bot.driver.posts()[0][1]) == (["Morning"], True)


def test_a_members_words_are_exported_and_erased(site, bot, alice):
    bot.driver.dm(alice, "quagga")
    texts(bot, 1)
    name = f"{site.platform.name}:{bot.driver.id_of(alice)}"

    assert "quagga" in site.cli("users", "export", name).stdout
    site.cli("users", "erase", name, "--yes")
    assert tables_holding(site, "quagga") == set()


def test_only_its_own_platforms_replies_are_sent_and_a_repeat_is_dropped_if_it_can_be(
    site, bot, alice
):
    bot.driver.dm(alice, "hi")
    [turn] = site.finished(bot, 1)
    ours = site.platform.name
    for platform, text in (("other", "foreign"), (ours, "twice"), (ours, "twice"), (ours, "last")):
        queue_part(site, turn, platform, bot.driver.channel, text, nonce=text)

    wait_for(lambda: "last" in texts(bot, 1) and "re: hi" in texts(bot, 1), "the last part")

    times = 1 if site.platform.abilities.idempotent_send else 2
    assert sorted(texts(bot, 1)) == ["last", "re: hi", *["twice"] * times]


def test_doctor_sees_the_connection_and_no_secret_is_stored_or_logged(site, bot, alice):
    bot.driver.dm(alice, "hi")
    texts(bot, 1)

    findings = json.loads(site.cli("doctor", bot.username, "--json", ok=False).stdout)

    assert {f["level"] for f in findings if f["subject"] == f"@{bot.username}"} == {"ok"}
    assert (tables_holding(site, bot.driver.secret), bot.driver.secret in site.logs()) == (
        set(),
        False,
    )


def test_a_bot_can_see_the_channels_latest_messages_and_keep_to_its_allow_list(site, bot, alice):
    with bot.driver.member() as stranger:
        configure(site, bot, channel_context=5, allowed_user_ids=[bot.driver.id_of(alice)])

        def is_overheard():
            bot.driver.say(alice, "The antenna is up", mention=False)
            return site.sql("SELECT 1 FROM botworker.channel_messages WHERE bot_id = %s", bot.id)

        wait_for(lambda: is_overheard() or time.sleep(0.5), "the gateway to read the config")
        bot.driver.say(stranger, "Buy now", mention=True)
        site.finished(bot, 1)
    bot.driver.say(alice, "What is up?", mention=True)

    assert texts(bot, 1) == ["re: What is up?"]
    [call] = bot.model.calls
    assert ('"The antenna is up"' in call.system, "Buy now" in call.text) == (True, False)


def test_only_an_accepted_place_and_the_people_in_it_are_served(site, bot, alice):
    driver, name = bot.driver, site.platform.name
    place = f"{name}:{getattr(driver, 'place', driver.channel)}"
    configure(site, bot, open_to_anyone=False)
    # The gateway has read the change once it has renewed its lease twice.
    lease = "SELECT lease_until FROM botworker.connections WHERE bot_id = %s"
    renewals = set()
    wait_for(lambda: renewals.add(site.value(lease, bot.id)) or len(renewals) > 2, "the gateway")
    with driver.member() as stranger:
        driver.leave(stranger)
        driver.dm(stranger, "quokka")
        driver.dm(stranger, "quokka again")
        site.finished(bot, 2)
    person = f"{name}:{driver.id_of(stranger)}"
    asked = [person]
    if name != "irc":  # There a bot joins only the channels that its config names.
        driver.say(alice, "too early", mention=True)
        site.finished(bot, 3)
        asked.insert(0, place)
    notices = " ".join(texts(bot, len(asked)))
    listed = json.loads(site.cli("places", "list", "--bot", bot.username, "--json").stdout)
    assert [one["place"] for one in listed if one["state"] == "requested"] == asked
    assert (notices.count("I only answer in places"), bot.model.calls) == (len(asked), [])

    site.cli("places", "allow", place, "--bot", bot.username)
    with driver.member() as bob:  # He has never written in the place.
        driver.dm(bob, "in private")
        driver.say(alice, "in public", mention=True)
        wait_for(lambda: {"re: in private", "re: in public"} <= set(texts(bot, 1)), "answers")

    site.cli("users", "erase", person, "--yes")
    assert tables_holding(site, "quokka") == set()
    assert not site.sql("SELECT 1 FROM botworker.places WHERE %s IN (place, asked_by)", person)


@pytest.mark.only_with("catch_up")
def test_nothing_from_before_an_erasure_or_a_restore_is_stored_or_answered(site, bot, alice):
    configure(site, bot, channel_context=5)
    with bot.driver.member() as bob:
        bot.driver.say(alice, "okapi one", mention=True)
        texts(bot, 1)
        wait_for(
            lambda: not site.sql("SELECT 1 FROM botworker.outbox WHERE bot_id = %s", bot.id), "it"
        )
        site.gateway.stop()
        bot.driver.say(bob, "okapi before the restore", mention=True)
        bot.driver.say(bob, "okapi overheard before it", mention=False)
        site.sql("SELECT pg_sleep(1)")  # Telegram's times are whole seconds.
        site.sql("UPDATE botworker.installation SET restored_at = now()")
        bot.driver.say(alice, "okapi two", mention=True)
        bot.driver.say(alice, "okapi overheard", mention=False)
        site.sql("SELECT pg_sleep(1)")
        site.cli("users", "erase", f"{site.platform.name}:{bot.driver.id_of(alice)}", "--yes")
        bot.driver.say(alice, "afresh", mention=True)

        site.gateway.start().ready()

        assert texts(bot, 2) == ["re: okapi one", "re: afresh"]
    assert tables_holding(site, "okapi") == set()


def test_a_reminder_comes_back_to_its_place(site, bot, alice, environment):
    site.sql(
        "INSERT INTO botworker.bot_settings VALUES (%s, %s)", bot.id, '{"tools": ["reminders"]}'
    )
    bot.model.then(use("reminders__add", text="tea", in_minutes=0.001), Say("Set."))
    bot.driver.dm(alice, "remind me")
    texts(bot, 1)

    environment(**site.env)
    wait_for(lambda: fire_due_reminders() or len(site.turns(bot)) == 2, "the reminder's turn")

    assert texts(bot, 2) == ["Set.", "Reminder: tea"]


def test_what_was_written_while_no_gateway_ran_is_answered_once(site, bot, alice):
    bot.driver.dm(alice, "before")
    texts(bot, 1)
    wait_for(lambda: not site.sql("SELECT 1 FROM botworker.outbox WHERE bot_id = %s", bot.id), "it")
    site.gateway.stop()
    for words in ("one", "two"):
        bot.driver.dm(alice, words)
    bot.driver.say(alice, "three", mention=True)

    site.gateway.start().ready()

    # IRC keeps nothing for a client that is away.
    missed = ["re: one", "re: two", "re: three"] if site.platform.abilities.catch_up else []
    assert sorted(texts(bot, 1 + len(missed))) == sorted(["re: before", *missed])
    assert len(site.turns(bot)) == 1 + len(missed)


def test_a_reply_that_is_made_while_no_gateway_runs_is_sent_afterwards(site, bot, alice):
    gate = threading.Event()
    bot.model.then(Say(hold=gate))
    bot.driver.dm(alice, "hi")
    wait_for(lambda: bot.model.calls, "the call")
    site.gateway.stop()
    gate.set()
    site.finished(bot, 1)

    site.gateway.start().ready()

    assert texts(bot, 1) == ["re: hi"]
