"""Posting from a program: `botworker.post`, `botworker post` and the API."""

import json

import pytest

import botworker
from tests.support.waiting import wait_for

pytestmark = pytest.mark.quick


def test_a_key_posts_once_and_the_command_says_what_became_of_it(site):
    bot, room, alice = site.bot(), site.room(), site.user()
    command = ("post", bot.username, f"local:{room}", "Doors open at 7.", "--key", "doors")

    first, again = (json.loads(site.cli(*command, "--json").stdout) for _ in range(2))
    site.cli("post", bot.username, f"local:@{alice.username}", "-", stdin="From a pipe")

    assert (first["status"], first) == ("posted", again)
    posted = "SELECT id, room_id, to_user_id, body FROM chat_messages WHERE from_user_id = %s"
    in_room, in_dm = site.sql(posted + " ORDER BY id", bot.user_id)
    assert in_room == (int(first["message_id"]), room, None, "Doors open at 7.")
    assert in_dm[1:] == (None, alice.user_id, "From a pipe")


def test_a_post_that_cannot_go_out_is_refused_with_the_cause(site, db):
    blocked, room, other, banning = site.user(), site.room(), site.room(), site.room()
    bot = site.bot({"blocked_user_ids": [blocked.user_id], "allowed_room_ids": [room, banning]})
    ban = "INSERT INTO chat_room_bans (room_id, user_id, banned_by) VALUES (%s, %s, %s)"
    site.sql(ban, banning, bot.user_id, blocked.user_id)
    causes = {
        f"local:@{blocked.user_id}": "is blocked",
        f"local:{other}": "not one of the bot's rooms",
        f"local:{banning}": "banned from the room",
        "local:999999": "there is no room",
        "discord:123": "needs the discord_chat activity",
        "discord:general": "not a channel's id",
        "fax:1": "unknown platform 'fax'; use one of local, discord",
        "general": "as PLATFORM:ID",
    }

    for place, cause in causes.items():
        with pytest.raises((botworker.Undeliverable, botworker.Invalid), match=cause):
            botworker.post(bot.username, place, "Hello", key="one")
    with pytest.raises(botworker.Invalid, match="text: it is empty"):
        botworker.post(bot.username, f"local:{room}", " ", key="one")

    assert site.turns(bot) == []


def test_a_post_commits_with_its_callers_transaction_and_outlasts_a_switched_off_bot(site, db):
    bot, place = site.bot(), f"local:{site.room()}"
    with botworker.transaction() as abandoned:
        botworker.post(bot.username, place, "Never", key="a", db=abandoned)
        abandoned.rollback()
    with botworker.transaction() as kept:
        made = botworker.post(bot.username, place, "Later", key="b", db=kept)
        site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)

    wait_for(lambda: site.turns(bot)[0].reason, "the post to wait")
    listed = site.cli("turns", "list", "--bot", bot.username, "--json").stdout
    assert json.loads(listed)[0]["waits_because"] == "the bot is switched off"
    site.sql("UPDATE ai_bots SET is_active = true WHERE id = %s", bot.id)

    assert [turn.id for turn in site.finished(bot, 1)] == [made.id]
    assert site.replies(bot) == ["Later"]
