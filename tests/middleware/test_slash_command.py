import pytest

from botworker.middleware.steps.slash_command import SlashCommandMiddleware
from botworker.testing import run_step

COMMANDS = {"commands": {"/help": "Ask me anything."}}


@pytest.mark.parametrize(
    ("message", "answered"),
    [
        ("/help", True),
        ("  /HELP me please", True),
        ("@bot: /help", True),
        ("@other @Bot /help\nmore", True),
        ("/helpful", False),
        ("please /help", False),
        ("@bot", False),
    ],
)
def test_matches_the_first_word(message, answered):
    result = run_step(SlashCommandMiddleware, message, COMMANDS)
    assert (result.reply == "Ask me anything.") == answered
    assert result.called_model != answered


def test_case_sensitive():
    assert run_step(
        SlashCommandMiddleware, "/HELP", COMMANDS | {"case_sensitive": True}
    ).called_model


def test_answers_after_a_mention_in_a_room_with_no_budget_and_no_key(site):
    entry = {"class": "BinktermPHP\\AiBot\\Middleware\\SlashCommandMiddleware", "config": COMMANDS}
    empty = {"class": "SlashCommandMiddleware", "config": {"commands": []}}
    bot = site.bot(
        {"middleware": [empty, {"class": "SlashCommandMiddleware", "config": []}, entry]},
        name="Dr. Help Desk",
        weekly_budget_usd=0,
        provider="openrouter",
    )
    user, room = site.user(), site.room()

    for mention in (bot.username, "dr. help desk"):
        assert site.ask(user, bot, f"@{mention} /help", room=room).reply == "Ask me anything."
    assert site.ledger(bot) == []
