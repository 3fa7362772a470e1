"""Overhearing and commands in the chat tables."""

import json

import pytest

import botworker
from botworker.activities.posts import post_to
from botworker.core.errors import NotFound
from botworker.core.event import Choice, Place
from botworker.staff import commands
from botworker.web.chat import choices, messages
from tests.support import listening_plugin
from tests.support.waiting import wait_for

TRIGGERS_ON = "SELECT 1 FROM pg_trigger WHERE tgname = 'botworker_overhear' AND tgenabled <> 'D'"
SAY = "INSERT INTO chat_messages (room_id, from_user_id, body) VALUES (%s, %s, %s) RETURNING id"


def test_an_activity_hears_only_what_it_wants_and_commands_need_no_model(own_site):
    site = own_site
    site.env |= listening_plugin.install(site.folder)
    alice, blocked, room, other, staff = site.user(), site.user(), *(site.room() for _ in "123")
    bot = site.bot({"blocked_user_ids": [blocked.user_id]})
    setting = json.dumps({"staff_place": f"local:{staff}"})
    site.sql(
        "INSERT INTO botworker.bot_settings (bot_id, settings) VALUES (%s, %s)", bot.id, setting
    )
    site.start("listener", "worker")
    assert site.sql(TRIGGERS_ON) == []
    site.configure(bot, {"places": [f"local:{room}"]}, "ears")
    wait_for(lambda: len(site.sql(TRIGGERS_ON)) == 2, "the triggers")

    site.sql(SAY, other, alice.user_id, "elsewhere")
    site.sql(SAY, room, blocked.user_id, "blocked")
    site.sql(SAY, room, alice.user_id, "chatter")
    first = site.value(SAY, room, alice.user_id, "first")
    site.finished(bot, 1)
    site.sql("UPDATE chat_messages SET body = 'changed' WHERE id = %s", first)
    site.sql(SAY, room, alice.user_id, "recap")
    site.finished(bot, 3)
    site.sql("DELETE FROM chat_messages WHERE id = %s", first)
    site.user()

    reasons = [turn.reason for turn in site.finished(bot, 5)]
    assert reasons == ["message first", "edit changed", "recap", "deletion", "join"]
    assert site.replies(bot) == ["chatter, changed, recap"]

    site.sql(SAY, other, alice.user_id, "!pick 1 not in the staff place")
    site.sql(SAY, staff, alice.user_id, "!unknown 2")
    site.sql(SAY, staff, blocked.user_id, "!pick 3")
    site.sql(SAY, staff, alice.user_id, "!Pick #4 why not")
    site.sql(SAY, other, alice.user_id, f"@{bot.username} !pick 5 refuse")
    site.send(alice, bot, "!pick")
    site.finished(bot, 9)
    said = "SELECT room_id, body FROM chat_messages WHERE from_user_id = %s ORDER BY id OFFSET 1"
    assert site.sql(said, bot.user_id) == [
        (staff, "pick 4 typed member why not"),
        (None, "Not for you."),
        (None, "pick None typed member"),
    ]
    assert bot.model.calls == []

    site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)
    wait_for(lambda: not site.sql(TRIGGERS_ON), "the triggers to go off")


def test_a_button_works_only_as_it_was_offered_and_for_those_who_see_it(site, db, monkeypatch):
    monkeypatch.setitem(commands.HANDLERS, "pick", "tests.support.listening_plugin:describe")
    bot, alice, outsider, choice = (
        site.bot(),
        site.user(),
        site.user(),
        Choice("A", "pick", 7, "✅"),
    )
    place = Place("local", user=str(alice.user_id))
    post_to(db, bot.id, place, "Well?", key="a", why="a test", choices=[choice])
    id = site.finished(bot, 1)[0].reply_id

    def press(user, subject):
        with botworker.transaction() as connection:
            given = choices.Press(message_id=id, command="pick", subject=subject)
            return choices.press(connection, user.user_id, given).answer

    assert messages.by_id(db, id).choices == [choice]
    assert press(alice, 7) == "pick 7 button member"
    for user, subject in ((alice, 8), (outsider, 7)):
        with pytest.raises(NotFound):
            press(user, subject)
