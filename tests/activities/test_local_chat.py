import threading

import pytest

from tests.support.waiting import wait_for

pytestmark = pytest.mark.quick


def ban(site, account, room, lasting=None):
    site.sql(
        """INSERT INTO chat_room_bans (room_id, user_id, banned_by, expires_at)
        VALUES (%s, %s, %s, now() + %s::interval)""",
        room,
        account.user_id,
        account.user_id,
        lasting,
    )


def mention(site, user, bot, room):
    return site.ask(user, bot, f"@{bot.username} hi", room=room)


def assert_skipped(turn, cause):
    assert (turn.outcome, turn.reply) == ("skipped", None)
    assert cause in turn.reason


def test_a_reply_goes_where_its_question_was_asked(site):
    bot, user, room = site.bot(), site.user(), site.room()

    turns = [site.ask(user, bot, "hi"), mention(site, user, bot, room)]

    query = "SELECT room_id, to_user_id FROM chat_messages WHERE id = %s"
    assert [site.sql(query, t.reply_id)[0] for t in turns] == [(None, user.user_id), (room, None)]


def test_a_bot_answers_to_its_username_and_its_display_name(site):
    bot, user, room = site.bot(name="Harbour Master"), site.user(), site.room()

    for name in (bot.username.upper(), "harbour master"):
        assert site.ask(user, bot, f"ahoy @{name}!", room=room).outcome == "replied"


def test_two_bots_mentioned_both_answer_once(site):
    first, second, user, room = site.bot(name="Castor"), site.bot(), site.user(), site.room()

    message = site.send(user, room, f"@Castor @{first.username} @{second.username}")

    for bot in (first, second):
        site.turn_for(bot, message)
        assert len(site.replies(bot)) == 1


def test_messages_that_are_not_for_the_bot_make_no_turn(site):
    bot, user, room = site.bot(), site.user(), site.room()
    for body in (bot.username, f"me@{bot.username}.org", f"@{bot.username}x"):
        site.send(user, room, body)
    site.send(user, site.user(), f"@{bot.username} is not in this DM")

    last = mention(site, user, bot, room)

    assert [turn.id for turn in site.turns(bot)] == [last.id]


@pytest.mark.parametrize("is_active", [True, False])
def test_bots_never_answer_bots(site, is_active):
    bot, other, room = site.bot(), site.bot(is_active=is_active), site.room()
    site.send(other, bot, "hi")
    site.send(other, room, f"@{bot.username} hi")
    site.send(bot, room, f"@{bot.username} that is me")

    last = site.ask(site.user(), bot, "hi")

    assert [turn.id for turn in site.turns(bot)] == [last.id]


def test_respond_in_dm_off_silences_only_dms(site):
    bot, user = site.bot({"respond_in_dm": False}), site.user()

    assert_skipped(site.ask(user, bot, "hi"), "does not answer direct messages")
    assert mention(site, user, bot, site.room()).outcome == "replied"


def test_respond_in_rooms_off_silences_only_rooms(site):
    bot, user = site.bot({"respond_in_rooms": False}), site.user()

    assert_skipped(mention(site, user, bot, site.room()), "does not answer in rooms")
    assert site.ask(user, bot, "hi").outcome == "replied"


def test_allowed_room_ids_limits_rooms_but_not_dms(site):
    allowed, user = site.room(), site.user()
    bot = site.bot({"allowed_room_ids": [str(allowed)]})

    assert_skipped(mention(site, user, bot, site.room()), "not one of the bot's rooms")
    assert mention(site, user, bot, allowed).outcome == "replied"
    assert site.ask(user, bot, "hi").outcome == "replied"


def test_a_blocked_user_is_ignored_everywhere(site):
    blocked = site.user()
    bot = site.bot({"blocked_user_ids": [blocked.user_id]})

    assert_skipped(site.ask(blocked, bot, "hi"), "is blocked")
    assert_skipped(mention(site, blocked, bot, site.room()), "is blocked")
    assert site.ask(site.user(), bot, "hi").outcome == "replied"


def test_a_ban_holds_until_it_expires(site):
    bot, user = site.bot(), site.user()
    for_good, for_now, over, of_sender = (site.room() for _ in range(4))
    ban(site, bot, for_good)
    ban(site, bot, for_now, "1 hour")
    ban(site, bot, over, "-1 hour")
    ban(site, user, of_sender)

    assert_skipped(mention(site, user, bot, for_good), "the bot is banned")
    assert_skipped(mention(site, user, bot, for_now), "the bot is banned")
    assert_skipped(mention(site, user, bot, of_sender), "the sender is banned")
    assert bot.model.calls == []
    assert mention(site, user, bot, over).outcome == "replied"


def test_a_bot_banned_during_its_call_posts_nothing(site):
    bot, room, gate = site.bot(), site.room(), threading.Event()
    bot.model.default.hold = gate
    message = site.send(site.user(), room, f"@{bot.username} hi")
    wait_for(lambda: bot.model.calls, "the call")

    ban(site, bot, room)
    gate.set()

    assert_skipped(site.turn_for(bot, message), "could not be posted: the author is banned")


def test_a_closed_room_gets_no_answer(site):
    bot, room = site.bot(), site.room()
    site.sql("UPDATE chat_rooms SET is_active = false WHERE id = %s", room)

    assert_skipped(mention(site, site.user(), bot, room), "closed")


def test_a_bot_that_is_switched_off_says_which_switch(site):
    inactive, disabled, bare = site.bot(is_active=False), site.bot(), site.bot(activity=None)
    site.sql("UPDATE ai_bot_activities SET is_enabled = false WHERE bot_id = %s", disabled.id)

    for bot, cause in (
        (inactive, "is inactive"),
        (disabled, "is disabled"),
        (bare, "no local_chat"),
    ):
        assert_skipped(site.ask(site.user(), bot, "hi"), cause)


def test_a_blank_message_costs_no_call(site):
    bot = site.bot()

    assert_skipped(site.ask(site.user(), bot, " \n"), "blank")
    assert bot.model.calls == []


def test_edits_by_plain_sql_apply_to_the_next_message(site):
    bot, user, room = site.bot({"respond_in_rooms": False}), site.user(), site.room()
    assert mention(site, user, bot, room).outcome == "skipped"

    site.configure(bot, {})
    site.sql("UPDATE ai_bots SET name = 'Renamed', system_prompt = 'New.' WHERE id = %s", bot.id)

    assert site.ask(user, bot, "@renamed hi", room=room).outcome == "replied"
    assert bot.model.calls[0].system == "New."


@pytest.mark.parametrize("config", [[], {"respond_in_dm": None}, {"unknown": 1}])
def test_config_as_php_writes_it_means_the_defaults(site, config):
    assert site.ask(site.user(), site.bot(config), "hi").outcome == "replied"


@pytest.mark.parametrize(
    ("config", "cause"), [({"blocked_user_ids": "x"}, "blocked_user_ids"), ("x", "JSON object")]
)
def test_a_bad_config_is_explained_and_stops_no_other_bot(site, config, cause):
    broken, sound = site.bot(config), site.bot()

    message = site.send(site.user(), site.room(), f"@{broken.username} @{sound.username}")

    turn = site.turn_for(broken, message)
    assert turn.outcome == "failed"
    assert cause in turn.reason
    assert site.turn_for(sound, message).outcome == "replied"


def test_no_message_is_copied_for_a_board_that_is_not_there(site):
    site.ask(site.user(), site.bot(), "hi")

    assert site.sql("SELECT * FROM sse_events") == []
