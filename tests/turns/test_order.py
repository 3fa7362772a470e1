import threading

from tests.support.provider import Say
from tests.support.waiting import wait_for


def test_a_conversation_runs_in_order_while_others_pass_it(site):
    bot, slow, gate = site.bot(), site.user(), threading.Event()
    bot.model.then(Say(hold=gate))
    for n in range(10):
        site.send(slow, bot, str(n))
    wait_for(lambda: bot.model.calls, "the first call")

    site.ask(site.user(), bot, "other")
    assert len(bot.model.calls) == 2
    gate.set()

    site.finished(bot, 11)
    assert site.replies(bot) == ["re: other"] + [f"re: {n}" for n in range(10)]


def test_a_room_is_one_conversation_whoever_speaks(site):
    bot, room, gate = site.bot(), site.room(), threading.Event()
    bot.model.then(Say("first answer", hold=gate))
    for _ in range(2):
        site.send(site.user(), room, f"@{bot.username}")
    gate.set()

    site.finished(bot, 2)

    assert bot.model.calls[1].messages[1] == {"role": "assistant", "content": "first answer"}
