"""What stays of a member after an erasure, and what a program may post."""

from tests.discord.conftest import configure, settled
from tests.operations.test_personal_data import tables_holding
from tests.support.discord_application import person
from tests.support.provider import Say
from tests.support.waiting import wait_for


def test_erasure_finds_a_members_words_in_the_thread_of_whoever_quoted_them(site, bot, app, alice):
    moderator = person("moderator")
    app.say(moderator, f"{app.mention} before")
    question = app.message(alice, "my pin is quagga-1", channel_id=app.channel)
    reply = {"type": 19, "referenced_message": question}
    reply["message_reference"] = {"channel_id": app.channel, "message_id": question["id"]}
    app.say(moderator, f"{app.mention} please help with this", **reply)
    app.say(moderator, f"{app.mention} and then?")
    settled(site, bot, 3)
    assert {"botworker.thread_messages", "botworker.traces"} <= tables_holding(site, "quagga-1")

    site.cli("users", "erase", f"discord:{alice['id']}", "--yes")

    assert tables_holding(site, "quagga-1") | tables_holding(site, alice["id"]) == set()
    app.say(moderator, f"{app.mention} once more")
    settled(site, bot, 4)
    for own in ("re: before", "please help with this", "and then?"):
        assert own in bot.model.calls[-1].text


def test_erasure_finds_what_a_bot_saw_as_the_channels_context(site, bot, app, alice):
    configure(site, bot, channel_context=5)

    def is_overheard():
        app.say(alice, "my pin is quagga-2")
        return tables_holding(site, "quagga-2")

    wait_for(is_overheard, "the gateway to learn of the setting")
    bot.model.then(Say("She said quagga-2."))
    app.say(person("moderator"), f"{app.mention} what did she say?")
    settled(site, bot, 1)
    assert "quagga-2" in bot.model.calls[0].system

    site.cli("users", "erase", f"discord:{alice['id']}", "--yes")

    assert tables_holding(site, "quagga-2") == set()


def test_an_erased_members_turn_keeps_only_its_key(site, bot, app, alice):
    message = app.say(alice, f"{app.mention} quagga-3")
    settled(site, bot, 1)

    site.cli("users", "erase", f"discord:{alice['id']}", "--yes")

    assert tables_holding(site, "quagga-3") | tables_holding(site, alice["id"]) == set()
    [turn] = site.turns(bot)
    assert turn.event_key == message["id"]
    assert "erased" in site.cli("turns", "show", turn.id).stdout


def test_a_program_posts_to_a_channel_once(site, bot, app):
    for _ in range(2):
        said = site.cli("post", bot.username, f"discord:{app.channel}", "v2 is out", "--key", "v2")

    assert (said.stdout.strip(), app.texts(1)) == ("Posted.", ["v2 is out"])
