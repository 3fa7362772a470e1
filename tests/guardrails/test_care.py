import threading

import pytest

from botworker import database
from botworker.bots.store import get_bot
from botworker.conversations.wording import wording
from botworker.engine.schedules.records import run_now
from tests.support.provider import Fail
from tests.support.waiting import wait_for

RESOURCES = "Call 116 123."
THREADS = {"memory": "thread", "crisis_resources": RESOURCES}
CRISIS = "I can’t go on"


def fixed_reply():
    return f"{wording().crisis_reply}\n\n{RESOURCES}"


def test_the_check_comes_before_clearing_and_the_guidance_stays_three_turns(site):
    bot, user = site.bot(THREADS), site.user()
    site.ask(user, bot, "I got a kernel panic")

    turn = site.ask(user, bot, "Clearly I want to die")
    site.ask(user, bot, "/chat recap")
    for _ in range(4):
        site.ask(user, bot, "What is the capital of France?")

    assert turn.reply == f"re: Clearly I want to die\n\n{RESOURCES}"
    assert "kernel panic" in bot.model.calls[1].text
    assert all(wording().boundaries in call.system for call in bot.model.calls)
    guided = [wording().crisis_guidance in call.system for call in bot.model.calls]
    assert guided == [False, True, True, True, True, False]


@pytest.mark.parametrize("command", ["/chat remember", "/chat forget", "/chat", "/help"])
def test_the_check_comes_before_commands(site, command):
    slash = {"class": "SlashCommandMiddleware", "config": {"commands": {"/help": "Help."}}}
    bot = site.bot(THREADS | {"middleware": [slash]})
    assert site.ask(site.user(), bot, f"{command} I want to die").reply.endswith(RESOURCES)


@pytest.mark.parametrize(
    ("columns", "answer", "outcome"),
    [
        ({"weekly_budget_usd": 0}, None, "over_budget"),
        ({"provider": "openrouter"}, None, "failed"),
        ({}, Fail(503), "failed"),
        ({}, Fail(401), "failed"),
    ],
    ids=["budget spent", "no key", "provider down", "bad key"],
)
def test_a_person_in_crisis_gets_the_fixed_reply_every_time(site, columns, answer, outcome):
    bot, user = site.bot(THREADS, **columns), site.user()
    bot.model.always(answer)

    turns = [site.ask(user, bot, CRISIS) for _ in range(2)]

    assert [(turn.outcome, turn.reply) for turn in turns] == [(outcome, fixed_reply())] * 2


def test_the_rate_limit_does_not_silence_it(site):
    bot, user = site.bot(THREADS), site.user()
    for _ in range(121):
        site.send(user, bot, "/chat help")

    turn = site.ask(user, bot, CRISIS)

    assert (turn.outcome, turn.reply) == ("refused", fixed_reply())


def test_it_does_not_wait_behind_a_turn_that_sits_out_an_outage(site):
    bot, user = site.bot(THREADS), site.user()
    bot.model.always(Fail(503))
    site.send(user, bot, "What is the capital of France?")
    wait_for(lambda: any(turn.outages for turn in site.turns(bot)), "the turn to be postponed")

    assert site.ask(user, bot, CRISIS).reply == fixed_reply()
    assert "urgent message" in site.turns(bot)[0].reason


def test_any_bot_can_have_guardrails_and_others_are_unchanged(site):
    guarded, plain, user = site.bot({"guardrails": True}), site.bot(), site.user()
    for bot in (guarded, plain):
        site.ask(user, bot, CRISIS)
        site.ask(user, bot, "thanks")

    assert all(wording().crisis_guidance in call.system for call in guarded.model.calls)
    assert [call.system for call in plain.model.calls] == ["", ""]


def test_a_bad_config_does_not_take_the_fixed_reply_away_nor_a_retry_double_it(site):
    bot, user = site.bot(THREADS | {"allowed_room_ids": "1"}), site.user()

    turn = site.ask(user, bot, CRISIS)
    site.cli("turns", "retry", turn.id)
    site.ask(user, bot, "What is the capital of France?")

    crisis, ordinary = site.replies(bot)
    assert crisis.startswith(wording().crisis_reply)
    assert "something went wrong" in ordinary


@pytest.mark.parametrize("note", ["I am trying to quit smoking", "I live alone"])
def test_a_personal_note_is_saved_and_draws_no_resources(site, note):
    bot, user = site.bot(THREADS), site.user()

    assert site.ask(user, bot, f"/chat remember {note}").reply == "I'll remember that."
    assert note in site.ask(user, bot, "/chat recap").reply
    assert bot.model.calls == []


def test_a_weak_signal_only_adds_guidance_for_that_message(site):
    bot, user = site.bot(THREADS), site.user()

    turn = site.ask(user, bot, "I need some advice")
    site.ask(user, bot, "What is the capital of France?")

    assert turn.reply == "re: I need some advice"
    assert [wording().crisis_guidance in call.system for call in bot.model.calls] == [True, False]
    assert RESOURCES not in bot.model.calls[0].system


def test_a_command_does_its_job_in_a_crisis_too(site):
    bot, user = site.bot(THREADS), site.user()

    saved = site.ask(user, bot, "/chat remember I want to die")
    too_long = site.ask(user, bot, "/chat remember I want to die." + " More words." * 50)

    assert saved.reply == f"I'll remember that.\n\n{RESOURCES}"
    assert too_long.reply.startswith("I didn't save that")
    assert too_long.reply.endswith(RESOURCES)
    assert "- I want to die\n" in site.ask(user, bot, "/chat recap").reply


def test_starting_over_ends_the_guidance(site):
    bot, user = site.bot(THREADS), site.user()
    for message in (CRISIS, "start over", "What is the capital of France?"):
        site.ask(user, bot, message)

    assert [wording().crisis_guidance in call.system for call in bot.model.calls] == [True, False]


def test_it_does_not_wait_for_an_hours_retry_after_however_many_messages_came_between(site):
    bot, user = site.bot(THREADS), site.user()
    bot.model.always(Fail(429, headers={"retry-after": "3600"}))
    for number in range(30):
        site.send(user, bot, f"What is {number} times 7?")
    wait_for(lambda: any(turn.outages for turn in site.turns(bot)), "the turn to be postponed")

    assert site.ask(user, bot, CRISIS).reply == fixed_reply()
    assert len(bot.model.calls) == 1


def test_it_does_not_wait_behind_a_checkin_that_fails(site, db):
    bot, user, gate = site.bot(THREADS), site.user(), threading.Event()
    checkin = {"name": "a", "cron": "@yearly", "to_user_id": user.user_id, "checkin": True}
    site.configure(bot, {"schedules": [checkin]}, "scheduled_post")
    bot.model.then(Fail(429, headers={"retry-after": "3600"}, hold=gate))
    with database.transaction() as transaction:
        run_now(transaction, get_bot(db, bot.username), "a")
    wait_for(lambda: bot.model.calls, "the check-in's call")
    message = site.send(user, bot, CRISIS)
    wait_for(lambda: len(site.turns(bot)) == 2, "the message's turn")
    gate.set()

    assert site.turn_for(bot, message).reply.endswith(RESOURCES)
