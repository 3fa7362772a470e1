"""Greeting newcomers in the web chat, and what kills do to greetings and flags."""

import threading

import pytest

from botworker.activities.welcome import Welcome, listed
from botworker.core.errors import Invalid
from tests.activities.test_watch import ABUSE, WATCHED
from tests.support.provider import Say
from tests.support.waiting import wait_for

CROWD = """INSERT INTO users (username, password_hash)
    SELECT %s || number, '!' FROM generate_series(1, %s) number"""


def skip_the_gap(site, bot):
    waits = (
        "SELECT 1 FROM botworker.turns WHERE bot_id = %s AND state = 'ready' AND reason ~ 'apart'"
    )
    wait_for(lambda: site.sql(waits, bot.id), "a greeting to wait")
    site.sql("UPDATE botworker.greetings SET greeted_at = greeted_at - interval '1 minute'")
    site.sql("UPDATE botworker.turns SET due_at = now() WHERE bot_id = %s", bot.id)


def test_a_crowd_shares_one_greeting_and_a_dm_is_sent_once(site):
    room, other, third = (site.room() for _ in range(3))
    bot, private = site.bot(), site.bot()
    site.configure(bot, {"places": [f"local:{room}"]}, "welcome")
    places = [f"local:{other}", f"local:{third}"]
    site.configure(private, {"places": places, "by_dm": True, "text": "I am {{bot}}."}, "welcome")
    try:
        wait_for(lambda: site.sql(WATCHED, third), "the rooms to be watched")
        alice = site.user("*alice")
        assert [turn.outcome for turn in site.finished(private, 2)] == ["replied", "silent"]
        site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", private.id)
        site.finished(bot, 1)
        site.sql(CROWD, f"guest{bot.id}x", 45)
        skip_the_gap(site, bot)
        site.finished(bot, 46)
    finally:
        site.sql("UPDATE ai_bots SET is_active = false WHERE id IN (%s, %s)", bot.id, private.id)

    first, crowd = site.replies(bot)
    assert first == f"Welcome, \\{alice.username}!"
    assert crowd.endswith(f"guest{bot.id}x40 and 5 more!")
    dms = "SELECT to_user_id, body FROM chat_messages WHERE from_user_id = %s"
    assert site.sql(dms, private.user_id) == [(alice.user_id, f"I am {private.username}.")]
    site.cli("users", "erase", f"local:{alice.user_id}", "--yes")
    assert not site.sql(
        "SELECT 1 FROM botworker.greetings WHERE person = %s", f"local:{alice.user_id}"
    )


def test_a_killed_worker_neither_loses_nor_doubles_a_greeting_or_a_flag(own_site):
    site, held = own_site, threading.Event()
    site.env["BOTWORKER_LEASE_SECONDS"] = "3"
    room, watched, staff, alice = site.room(), site.room(), site.room(), site.user()
    greeter, watcher = site.bot(), site.bot(staff_place=f"local:{staff}")
    site.configure(greeter, {"places": [f"local:{room}"], "prompt": "Greet {{user}}."}, "welcome")
    site.configure(watcher, {"places": [f"local:{watched}"], "rules": [ABUSE]}, "watch")
    greeter.model.then(Say(hold=held))
    watcher.model.then(Say(hold=held), Say("YES"))
    listener, worker = site.start("listener", "worker")
    wait_for(lambda: site.sql(WATCHED, room) and site.sql(WATCHED, watched), "the triggers")
    site.sql(CROWD, "early", 2)
    site.send(alice, watched, "you fool")
    wait_for(lambda: greeter.model.calls and watcher.model.calls, "both calls")

    worker.kill()
    listener.kill()
    held.set()
    site.sql(CROWD, "late", 1)
    site.start("listener", "worker")
    skip_the_gap(site, greeter)
    site.finished(greeter, 3)
    site.finished(watcher, 2)

    assert [post.split('"')[1] for post in site.replies(greeter)] == ["early1 and early2", "late1"]
    [flag] = site.replies(watcher)
    assert "`abuse` matched" in flag


def test_a_name_cannot_advertise():
    assert listed(["discord.gg/spam"]) == "newcomer"
    assert listed(["Ann", "https://x.example", "j.doe"]) == "Ann, j.doe and 1 more"


def test_a_misspelt_variable_is_refused(db):
    with pytest.raises(Invalid, match=r"there is no ..name"):
        Welcome().check(db, {"text": "Hi {{name}}"})
