"""One message that is edited until it is the reply."""

from threading import Event

import pytest

from botworker.activities.chat import RETRYING_NOTICE
from tests.discord.conftest import settled
from tests.support.previews import until_previews_are_shown
from tests.support.provider import Fail, Say
from tests.support.waiting import wait_for


@pytest.fixture(autouse=True)
def _previews_are_shown(site, bot):
    until_previews_are_shown(site, "discord", bot)


def previewing(bot, text, after):
    go = Event()
    bot.model.then(Say(text, pause=(after, go)))
    return go


def test_the_preview_becomes_the_reply_and_pings_nobody(site, bot, app, alice):
    go = previewing(bot, "Hello @everyone and more", after="Hello @everyone")
    app.say(alice, f"{app.mention} hi")
    assert app.first_post() == "Hello @everyone …"
    go.set()

    assert settled(site, bot, 1) == ["Hello @everyone and more"]
    assert not app.posts[0].pings
    assert site.sql("SELECT FROM botworker.previews WHERE bot_id = %s", bot.id) == []


def test_a_long_stream_keeps_the_rate_limit_and_ends_in_whole_parts(site, bot, app, alice):
    answer = " ".join(f"word{number:04}" for number in range(300))
    bot.model.then(Say(answer, pace=0.01))
    app.dm(alice, "hi")

    assert "".join(settled(site, bot, 1)) == answer
    assert app.posts[0].earlier
    assert 429 not in app.statuses()


def test_a_commands_answer_is_previewed_in_private(site, bot, app, alice):
    go = previewing(bot, "One two", after="One")
    app.use(alice, message="hi")
    assert app.first_post() == "One …"
    go.set()

    assert settled(site, bot, 1) == ["One two"]
    assert app.posts[0].is_ephemeral


def test_the_preview_goes_away_if_the_turn_posts_nothing(site, bot, app, alice):
    go = Event()
    bot.model.then(Say("One two", pause=("One", go), breaks="cut"), Say("NO_RESPONSE", pace=0.1))
    app.dm(alice, "hi")
    app.first_post()
    go.set()

    wait_for(lambda: not app.posts, "the preview to be deleted")


def test_the_preview_goes_away_with_a_bot_that_is_switched_off(site, bot, app, alice):
    previewing(bot, "One two", after="One")
    app.dm(alice, "hi")
    app.first_post()

    site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)

    wait_for(lambda: not app.posts, "the preview to be deleted")


def test_the_reply_is_sent_anew_if_a_moderator_has_deleted_the_preview(site, bot, app, alice):
    go = previewing(bot, "One two", after="One")
    app.dm(alice, "hi")
    app.first_post()
    app.posts.clear()
    go.set()

    assert settled(site, bot, 1) == ["One two"]


def test_a_member_learns_once_that_the_bot_is_retrying(site, bot, app, alice):
    bot.model.always(Fail(503))
    app.dm(alice, "a")
    app.dm(alice, "b")
    assert app.texts(1) == [RETRYING_NOTICE]
    bot.model.always(Say())

    assert settled(site, bot, 2) == [RETRYING_NOTICE, "re: a", "re: b"]
