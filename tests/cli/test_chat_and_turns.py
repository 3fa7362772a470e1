import pytest

from tests.support.provider import Fail, Say

pytestmark = pytest.mark.quick


def test_chat_prints_the_reply_to_an_argument_to_stdin_and_to_each_line(cli, site):
    chat = ("chat", "--bot", site.bot().username, "--user", site.user().username)
    assert cli(*chat, "hi").out == "re: hi\n"
    assert cli(*chat, "-", "--json", stdin="two\nlines").json["reply"] == "re: two\nlines"
    assert cli(*chat, stdin="one\n\ntwo\n").out == "re: one\nre: two\n"


def test_a_reply_cannot_steer_the_terminal(cli, site):
    bot = site.bot()
    bot.model.then(Say("\x1b[2J[red]plain"))
    assert cli("chat", "--bot", bot.username, "hi").out == "[2J[red]plain\n"


def test_chat_never_speaks_as_a_bot(cli, site):
    name = site.bot().username
    assert "system user" in cli("chat", "--bot", name, "--user", name, "hi", code=1).err


def test_chat_with_nothing_running_says_so_and_keeps_the_message(cli, own_site, environment):
    environment(**own_site.env)
    message = cli("chat", "hi", "--timeout", 0.1, code=1).err
    assert "No listener is running" in message
    assert "will still be answered" in message
    assert own_site.sql("SELECT body FROM chat_messages") == [("hi",)]


def test_a_failed_turn_is_listed_explained_and_retried_once(cli, site):
    bot = site.bot()
    bot.model.then(Fail(404, "model_not_found", "No such model"))
    assert "No such model" in cli("chat", "--bot", bot.username, "hi", code=1).err
    [turn] = cli("turns", "list", "--bot", bot.username, "--outcome", "failed", "--json").json
    assert "No such model" in cli("turns", "list", "--bot", bot.username).out
    assert "No such model" in cli("turns", "show", turn["id"]).out
    assert "its last turn" in cli("doctor", bot.username, code=1).out

    cli("turns", "retry", turn["id"])
    site.finished(bot, 1)
    shown = cli("turns", "show", turn["id"], "--json").json
    assert (shown["outcome"], len(shown["attempts"])) == ("replied", 2)
    assert "Only these can be retried" in cli("turns", "retry", turn["id"], code=1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["chat", " "], "blank"),
        (["chat", "hi", "--bot", "nobody"], "no bot named"),
        (["chat", "hi", "--room", "nowhere"], "no room named"),
        (["turns", "show", 10**12], "no turn"),
        (["turns", "list", "--outcome", "good"], "Unknown outcome"),
        (["bots", "apply", "missing.yaml"], "Cannot read missing.yaml"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_exit_code(cli, arguments, message):
    result = cli(*arguments, code=1)
    [line] = result.err.splitlines()
    assert message in line
    assert result.out == ""
