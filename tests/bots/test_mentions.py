import pytest

from botworker.core.mentions import Names, without_leading_mentions

NAMES = Names([("bot", 1), ("Captain Hook", 2), ("Captain", 3), ("Straße", 4), ("C++ (x)", 5)])


@pytest.mark.parametrize(
    ("text", "owners"),
    [
        ("@bot", [1]),
        ("hi @BOT, how are you?", [1]),
        ("(@bot) and @bot.", [1, 1]),
        ("first line\n@bot's turn", [1]),
        ("@captain hook!", [2]),
        ("@Captain Hooked", [3]),
        ("@STRASSE", [4]),
        ("@c++ (x) hello", [5]),
        ("@bot @Captain", [1, 3]),
        ("帮我问@bot一下", [1]),
        ("ねえ＠botさん、元気？", [1]),
        ("@bot님 안녕", [1]),
    ],
)
def test_a_name_after_an_at_sign_is_a_mention(text, owners):
    assert NAMES.mentioned_in(text) == owners


@pytest.mark.parametrize(
    "text",
    [
        "bot",
        "@ bot",
        "me@bot.org",
        "me@bot",
        "@bot2",
        "@bot_x",
        "@bot-two",
        "@boté",
        "x.org/@bot",
        "写给me@bot.org吧",
        "问@bot2一下",
    ],
)
def test_part_of_a_longer_word_or_address_is_no_mention(text):
    assert NAMES.mentioned_in(text) == []


def test_a_shared_name_mentions_every_owner():
    assert Names([("Sam", 1), ("sam", 2)]).mentioned_in("@sam") == [1, 2]


def test_a_blank_name_is_never_mentioned():
    assert Names([(" ", 1)]).mentioned_in("@ hello @") == []


@pytest.mark.parametrize("text", ["@bot你好", "＠bot，你好", "@小助手你好", "@别人 @bot 你好"])
def test_a_leading_mention_needs_no_space_after_it_in_chinese(text):
    assert without_leading_mentions(text, "小助手") == "你好"


@pytest.mark.parametrize("at", "@＠")
def test_a_mention_in_chinese_is_answered(site, at):
    bot = site.bot()

    assert site.ask(site.user(), bot, f"帮我问{at}{bot.username}一下", room=site.room()).reply
