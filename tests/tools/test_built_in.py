import json
from datetime import UTC, datetime, timedelta

from botworker.built_in_tools.reminders import fire_due_reminders
from tests.operations.test_personal_data import tables_holding
from tests.support.provider import Fail, Say, use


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


def test_a_later_turn_knows_what_tools_did_for_that_member_until_a_new_chat(site):
    bot, room = site.bot({"memory": "thread"}, tools=["reminders"]), site.room()
    alice, bob = site.user(), site.user()
    bot.model.then(use("reminders__add", text="feed the yak", in_minutes=60), Fail(422))
    assert site.ask(alice, bot, "remind me").outcome == "failed"

    site.ask(alice, bot, "did that work?")
    site.ask(bob, bot, "hi")
    site.ask(alice, bot, f"@{bot.username} hi", room=room)
    site.ask(alice, bot, "new chat")
    site.ask(alice, bot, "hi")

    knows = ["feed the yak" in call.system for call in bot.model.calls[2:]]
    assert knows == [True, False, False, False]
    assert "is set for" in bot.model.calls[2].system


def test_a_reminder_keeps_to_blocks_bans_and_rooms_and_waits_for_its_bot(site, db):
    bot, room, left = site.bot(tools=["reminders"]), site.room(), site.room()
    blocked, banned, moved, patient = (site.user() for _ in range(4))
    for user, where in ((blocked, None), (banned, room), (moved, left), (patient, room)):
        result_of(site, user, bot, "reminders__add", where, text=user.username, in_minutes=60)
    site.configure(bot, {"blocked_user_ids": [blocked.user_id], "allowed_room_ids": [room]})
    ban = "INSERT INTO chat_room_bans (room_id, user_id, banned_by) VALUES (%s, %s, %s)"
    site.sql(ban, room, banned.user_id, moved.user_id)
    site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)
    overdue = "UPDATE botworker.reminders SET due_at = now() - interval '1 h' WHERE bot_id = %s"
    site.sql(overdue, bot.id)

    fire_due_reminders()
    assert len(site.turns(bot)) == 4
    site.sql("UPDATE ai_bots SET is_active = true WHERE id = %s", bot.id)
    fire_due_reminders()

    assert [turn.reason for turn in site.finished(bot, 8)[4:]] == [
        f"user {blocked.user_id} is blocked",
        "the member is banned from the room",
        f"room {left} is not one of the bot's rooms",
        "a reminder was due",
    ]
    [posted] = [reply for reply in site.replies(bot) if reply.startswith("Reminder")]
    assert (posted.endswith(patient.username), "it was due at" in posted) == (True, True)
