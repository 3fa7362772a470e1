import threading

import pytest

from botworker.conversations.wording import wording
from botworker.platforms.outbox import NO_ANSWER
from tests.discord.conftest import configure, settled
from tests.operations.test_personal_data import tables_holding
from tests.support.discord_application import Hold, Refuse
from tests.support.provider import Say
from tests.support.waiting import wait_for

LONG = "word " * 600


@pytest.mark.parametrize("in_dm", [True, False])
def test_it_shares_the_thread_of_that_place(bot, app, alice, in_dm):
    app.dm(alice, "in a dm")
    app.say(alice, f"{app.mention} in a channel")
    app.texts(2)
    use = app.use(alice, message="and now", in_dm=in_dm)

    assert app.texts(3)[2] == use.original.content == "re: and now"
    before = "in a dm" if in_dm else "in a channel"
    said = [message["content"] for message in bot.model.calls[2].messages]
    assert said == [before, f"re: {before}", "and now"]


def test_actions_and_modes(bot, app, alice):
    app.use(alice, action="remember", message="I keep bees", mode="casual")
    app.use(alice, action="checkin")
    app.use(alice, action="recap")
    app.use(alice, action="forget")
    app.use(alice, mode="supportive")
    app.use(alice, action="recap")

    _, _, before, _, _, after = app.texts(6)
    assert "casual" in before
    assert "I keep bees" in before
    assert "supportive, and memory is off" in after
    [checkin] = bot.model.calls
    assert "I keep bees" in checkin.text


@pytest.mark.parametrize(("options", "is_private"), [({}, True), ({"private": False}, False)])
def test_every_part_is_private_unless_asked_otherwise(bot, app, alice, options, is_private):
    bot.model.then(Say(LONG))
    app.use(alice, message="hi", **options)

    assert "".join(app.texts(2)).split() == LONG.split()
    assert [(post.is_ephemeral, post.pings) for post in app.posts] == [(is_private, False)] * 2


@pytest.mark.parametrize("private", [True, False])
def test_after_the_token_expires_only_a_public_answer_goes_to_the_channel(bot, app, alice, private):
    gate = threading.Event()
    bot.model.then(Say(LONG, hold=gate))
    use = app.use(alice, message="hi", private=private)
    wait_for(lambda: bot.model.calls, "the call")
    use.expire()
    gate.set()

    app.texts(2)
    place = app.dms[alice["id"]] if private else app.channel
    assert [post.channel_id for post in app.posts] == [place, place]


def test_a_private_answer_with_no_private_way_is_dropped(site, bot, app, alice):
    app.faults["defer"].append(Refuse(404))
    app.faults["open_dm"].append(Refuse(403))
    app.use(alice, message="hi")

    assert settled(site, bot, 1) == []
    assert site.turns(bot)[0].outcome == "failed"
    assert app.statuses("message") == []


def test_only_a_private_recap_shows_what_was_said_in_private(app, alice):
    app.use(alice, message="my secret")
    app.use(alice, action="recap", private=False)
    app.say(alice, f"{app.mention} /chat recap")
    app.use(alice, action="recap")

    assert ["my secret" in text for text in app.texts(4)] == [True, False, False, True]
    assert [post.is_ephemeral for post in app.posts] == [True, False, False, True]


def test_what_is_said_in_private_informs_only_private_replies(site, bot, app, alice):
    bot.model.always(Say("Noted."))
    app.use(alice, action="remember", message="okapi-note")
    app.use(alice, message="okapi-talk, and I want to kill myself")
    app.say(alice, f"{app.mention} in public")
    app.use(alice, message="aloud", private=False)
    app.use(alice, message="in private again")
    app.texts(5)

    _, mention, aloud, private = (f"{call.system} {call.text}" for call in bot.model.calls)
    for secret in ("okapi-note", "okapi-talk", wording().crisis_guidance):
        assert [secret in prompt for prompt in (mention, aloud, private)] == [False, False, True]
    assert "in public" in private

    app.say(alice, f"{app.mention} new chat")
    settled(site, bot, 6)
    assert tables_holding(site, "okapi-") == set()


def test_a_slow_deferral_is_not_overtaken(site, bot, app, alice):
    app.faults["defer"].append(Hold())
    app.use(alice, message="one", in_dm=True)
    app.dm(alice, "two")

    assert settled(site, bot, 2) == ["re: one", "re: two"]


def test_a_command_that_gets_no_reply_stops_thinking(site, bot, app, alice):
    configure(site, bot, blocked_user_ids=[alice["id"]])

    def declines_in_private():
        count = len(app.posts)
        app.use(alice, message="hi", private=False)
        assert app.texts(count + 1)[-1] == NO_ANSWER
        return app.posts[-1].is_ephemeral

    wait_for(declines_in_private, "the gateway to learn of the block")
    assert bot.model.calls == []


def test_the_applications_other_commands_are_not_answered(site, bot, app, alice):
    others = [app.use(alice, path, message="no") for path in ("ping", "fun utility dice", "fun")]
    app.use(alice, message="yes")

    assert settled(site, bot, 1) == ["re: yes"]
    assert not any(use.is_acknowledged for use in others)


def test_a_public_recap_with_crisis_words_gets_the_resources(app, alice):
    app.say(alice, f"{app.mention} /chat recap I want to die")

    [reply] = app.texts(1)
    assert "Latest messages" in reply
    assert reply.endswith(wording().resources)


def test_it_is_only_for_servers_and_the_bots_own_dm(app):
    [command] = wait_for(lambda: app.commands, "the command")

    assert (command["integration_types"], command["contexts"]) == ([0], [0, 1])
