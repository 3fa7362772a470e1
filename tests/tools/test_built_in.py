import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

from tests.operations.test_personal_data import tables_holding
from tests.support.alert_target import AlertTarget
from tests.support.provider import Say, use
from tests.support.waiting import wait_for
from tests.web.conftest import Web


def result_of(site, user, bot, tool, room=None, **arguments):
    bot.model.then(use(tool, **arguments), Say("Done."))
    site.ask(user, bot, f"@{bot.username} please", room=room)
    return bot.model.calls[-1].results[0]


def test_a_reminder_comes_once_in_its_place_with_two_beats_and_after_downtime(own_site):
    site = own_site
    site.start("listener", "worker")
    bot, alice, room = site.bot(tools=["reminders"]), site.user(), site.room()
    result_of(site, alice, bot, "reminders__add", text="call the printer", in_minutes=120)
    result_of(site, alice, bot, "reminders__add", room, text="the meeting", in_minutes=0.01)
    due = site.value("SELECT due_at FROM botworker.reminders WHERE text = 'call the printer'")
    assert abs(due - datetime.now(UTC) - timedelta(hours=2)) < timedelta(minutes=2)

    site.start("beat", "beat")
    site.finished(bot, 3)
    site.sql("UPDATE botworker.reminders SET due_at = now() - interval '1 hour'")
    site.finished(bot, 4)

    query = (
        "SELECT room_id, to_user_id, body FROM chat_messages WHERE body ^@ 'Reminder' ORDER BY id"
    )
    in_room, in_dm = site.sql(query)
    assert in_room == (room, None, f"Reminder for @{alice.username}: the meeting")
    assert in_dm.to_user_id == alice.user_id
    assert ("it was due at" in in_dm.body, len(bot.model.calls)) == (True, 4)


def test_a_member_lists_and_cancels_only_their_own_up_to_the_limit(site):
    bot, alice, bob = site.bot(tools=["reminders"]), site.user(), site.user()
    many = [("reminders__add", {"text": "okapi", "in_minutes": 60})] * 7
    bot.model.then(*[Say("", calls=many)] * 3, Say("Done."))
    site.ask(alice, bot, "many")
    assert sum("which is the limit" in result for result in bot.model.calls[-1].results) == 1

    [first, *rest] = json.loads(result_of(site, alice, bot, "reminders__list"))

    assert len(rest) == 19
    assert "no reminders" in result_of(site, alice, bot, "reminders__list", site.room())
    assert "no reminder" in result_of(site, bob, bot, "reminders__cancel", id=first["id"])
    assert "cancelled" in result_of(site, alice, bot, "reminders__cancel", id=first["id"])
    assert "within a year" in result_of(
        site, bob, bot, "reminders__add", text="a", at="2001-01-01T00:00Z"
    )
    assert "okapi" in site.cli("users", "export", alice.username).stdout
    site.cli("users", "erase", alice.username, "--yes")
    assert tables_holding(site, "okapi") == set()


def test_a_handover_alerts_keeps_the_bot_quiet_and_lets_an_admin_answer(own_site):
    site = own_site
    with AlertTarget() as target, closing(Web(site)) as web:
        site.env |= {"BOTWORKER_ALERT_URLS": target.url, "BOTWORKER_PUBLIC_URL": web.url}
        site.start("listener", "worker", "beat")
        bot = site.bot({"guardrails": True}, tools=["handover"])
        alice, admin = site.user(), web.admin()
        result_of(site, alice, bot, "handover", reason="Wants a refund")
        target.hears("has called for a person")
        [alert] = target.about("has called for a person")
        link = alert.rpartition(" ")[2]

        waiting = site.ask(alice, bot, "Order 7, please")
        assert (waiting.outcome, waiting.reply, "refund" in alert) == ("silent", None, False)
        assert site.ask(site.user(), bot, "hi").reply == "re: hi"
        assert site.ask(alice, bot, "I want to kill myself").reply
        assert "Order 7, please" in admin.http.get(link).text

        for _ in range(2):
            admin.http.post(link, data={"text": "Refunded.", "key": "one click"})
        signed = f"From {admin.username}, a person on the team:\n\nRefunded."
        wait_for(lambda: signed in site.replies(bot), "the admin's answer")
        admin.http.post(f"{link}/end")

        assert site.ask(alice, bot, "thanks").reply == "re: thanks"
        assert site.replies(bot).count(signed) == 1
        assert "nothing was sent" in admin.http.post(link, data={"text": "Late"}).text


def test_a_handover_ends_by_itself(site):
    bot, alice = site.bot(tools=["handover"]), site.user()
    result_of(site, alice, bot, "handover", reason="Stuck")
    assert site.ask(alice, bot, "hello?").reply is None

    shift = "UPDATE botworker.handovers SET ends_at = ends_at - interval '4 h' WHERE bot_id = %s"
    site.sql(shift, bot.id)

    assert site.ask(alice, bot, "hello?").outcome == "replied"
