from contextlib import ExitStack

from botworker.activities.threaded import NO_IDENTITY
from botworker.platforms.irc.config import IrcConfig
from botworker.platforms.irc.lines import lines_of
from tests.operations.test_personal_data import tables_holding
from tests.platforms.conftest import configure, texts
from tests.support.provider import Say
from tests.support.waiting import wait_for

PLATFORMS = ["irc"]


def test_markdown_becomes_lines():
    markdown = "# Do\n\n3. **Run** [it](https://x.example)\n\n```\na\n\n  b\n```"

    assert lines_of(markdown, 320) == ["\2Do\2", "3. \2Run\2 it (https://x.example)", "a", "  b"]
    assert lines_of("a\n" * 100, 320)[-1] == "(The rest is too long for IRC: 61 more lines.)"


def test_the_models_text_is_never_a_command_and_pings_no_crowd(site, bot, alice):
    with ExitStack() as stack:
        nicks = [stack.enter_context(bot.driver.member()).nick for _ in range(3)]
        bot.model.then(Say(f"{' '.join(nicks)}\r\nQUIT :bye\rJOIN #x\n\x01DCC SEND x\x01"))
        bot.driver.say(alice, "go", mention=True)

        crowd, *rest = texts(bot, 4)

    assert rest == ["QUIT :bye", "JOIN #x", "DCC SEND x"]
    assert (crowd.replace("\u200b", "").split(), set(crowd.split()) & set(nicks)) == (nicks, set())


def test_a_nick_without_an_account_has_no_private_thread_and_cannot_pose_as_one(site, bot, alice):
    bot.driver.dm(alice, "I keep bees")
    texts(bot, 1)
    alice.send("QUIT")
    alice.hears("ERROR")

    with bot.driver.member(nick=alice.nick, logs_in=False) as impostor:
        for words in ("about a pangolin", "again", "!chat remember this"):
            bot.driver.dm(impostor, words)

        assert texts(bot, 4)[-1] == NO_IDENTITY
    assert [len(call.messages) for call in bot.model.calls] == [1, 1, 1]
    assert not site.sql("SELECT 1 FROM botworker.thread_messages WHERE content LIKE '%pangolin%'")


def test_a_channel_that_refuses_it_and_a_wrong_password_are_named(site, bot, alice):
    def is_reported(words):
        return words in site.value(
            "SELECT concat(problem) FROM botworker.connections WHERE bot_id = %s", bot.id
        )

    alice.send("JOIN #closed", "MODE #closed +i")
    alice.hears("MODE")
    configure(site, bot, channels=["#Closed"])
    wait_for(lambda: is_reported("cannot join #closed"), "the refusal")

    configure(site, bot, password_env="SSL_CERT_FILE")

    wait_for(lambda: is_reported("rejects the account or SSL_CERT_FILE"), "the rejection")
    assert tables_holding(site, bot.driver.secret) == set()


def test_names_are_the_same_only_as_the_servers_casemapping_says(site, bot):
    config = IrcConfig.parse({"admin_user_ids": ["Ann[m]"]})
    assert config.as_for({"casemapping": "rfc1459"}).admin_user_ids == ("ann{m}",)
    assert config.as_for({"casemapping": "ascii"}).admin_user_ids == ("ann[m]",)

    with bot.driver.member(nick="Ann[m]") as ann, bot.driver.member(nick="ann{m}") as other:
        bot.driver.dm(ann, "mine")
        assert [line.params for line in ann.hears("PRIVMSG")] == [["Ann[m]", "re: mine"]]
        bot.driver.dm(other, "yours")
        assert [line.params for line in other.hears("PRIVMSG")] == [["ann{m}", "re: yours"]]

    assert [turn.sender for turn in site.turns(bot)] == ["irc:ann[m]", "irc:ann{m}"]
