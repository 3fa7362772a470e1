import threading

import pytest

from tests.support.provider import Fail, Say
from tests.support.waiting import wait_for

pytestmark = pytest.mark.quick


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
    wait_for(lambda: bot.model.calls and len(site.turns(bot)) == 2, "the call and both turns")
    assert [turn.state for turn in site.turns(bot)] == ["running", "waiting"]
    gate.set()

    site.finished(bot, 2)

    assert bot.model.calls[1].messages[1] == {"role": "assistant", "content": "first answer"}


def test_a_command_passes_an_outage_and_questions_keep_their_order(site):
    bot, user = site.bot({"memory": "thread", "guardrails": False}), site.user()
    bot.model.then(Fail(429, headers={"retry-after": "3600"}))
    for body in ("one", "two"):
        site.send(user, bot, body)

    assert "/chat recap" in site.ask(user, bot, "/chat help").reply
    parked = wait_for(lambda: [t for t in site.turns(bot) if t.state == "ready"], "the first turn")
    assert (parked[0].due_at - parked[0].failing_since).total_seconds() == 3600
    assert len(bot.model.calls) == 1
    site.sql("UPDATE botworker.turns SET due_at = now() WHERE id = %s", parked[0].id)

    site.finished(bot, 3)
    assert site.replies(bot)[1:] == ["re: one", "re: two"]


def test_a_new_chat_gives_up_the_question_that_waits_for_the_provider(site):
    bot, user = site.bot({"memory": "thread", "guardrails": False}), site.user()
    bot.model.then(Fail(429, headers={"retry-after": "3600"}))
    site.send(user, bot, "private")

    site.ask(user, bot, "new chat")

    assert site.ask(user, bot, "hello").reply == "re: hello"
    assert "private" not in bot.model.calls[-1].text
    assert "given up for a new chat" in site.turns(bot)[0].reason
