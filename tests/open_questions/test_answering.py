"""Open questions in the web chat, with a real listener and real workers."""

import threading

import botworker
from botworker.bots.store import get_bot
from botworker.core.bot import bot_in
from botworker.core.registry import installed_activities
from botworker.operations.personal_data import erase_subject, find_subject
from tests.open_questions.club import (
    ANSWER,
    KIND,
    QUESTION,
    SOURCES,
    ended,
    helper,
    pass_time,
    paused,
    unsigned,
)
from tests.operations.test_personal_data import tables_holding
from tests.support.provider import Say
from tests.support.waiting import wait_for


def test_each_persons_lines_get_one_answer_after_the_wait_and_they_can_go_on(site, db):
    bot = helper(site, {"memory": "thread"}, wait_seconds=600)
    alice, bob, carol, dave = (site.user() for _ in "1234")
    for user, line in (
        (carol, "good morning, how are you all?"),
        (alice, "I am new and fond of quinces"),
        (alice, QUESTION),
        (bob, "Where are the meetings of the chess club?"),
        (alice, "is it the same in winter?"),
        (carol, "I had pizza for lunch"),
        (dave, "How do I descale a kettle?"),
        (carol, f"@{bob.username}x when do we meet?"),
    ):
        site.send(user, bot.room, line)
    paused(site, bot, 4)
    assert (len(site.turns(bot)), bot.model.calls) == (4, [])

    pass_time(site, bot, 600)
    turns = ended(site, bot, 4)

    assert [turn.outcome for turn in turns] == ["replied", "replied", "skipped", "silent"]
    posts = set(map(unsigned, site.replies(bot)))
    assert posts == {f"@{u.username} {ANSWER}{SOURCES}" for u in (alice, bob)}
    whole = f"I am new and fond of quinces\n{QUESTION}\nis it the same in winter?"
    asked = sorted(str(call.messages[-1]) for call in bot.model.calls)
    assert len(asked) == 2
    assert "in winter" in asked[0]
    assert "quinces" in asked[0]
    assert "pizza" not in str(asked)
    assert "Where are" not in asked[0]
    gaps = "SELECT question FROM botworker.knowledge_gaps WHERE bot_id = %s"
    assert site.sql(gaps, bot.id) == [("How do I descale a kettle?",)]
    history = """SELECT content FROM botworker.thread_messages JOIN botworker.threads t
        ON t.id = thread_id WHERE person = %s ORDER BY position"""
    thread = [unsigned(row.content) for row in site.sql(history, f"local:{alice.user_id}")]
    assert thread == [whole, ANSWER + SOURCES]

    site.ask(alice, bot, f"@{bot.username} and on holidays?", room=bot.room)
    assert "quinces" in str(bot.model.calls[-1].messages[0])
    with botworker.transaction() as connection:
        erase_subject(connection, find_subject(connection, alice.username))
    assert tables_holding(site, "fond of quinces") == set()


def test_it_keeps_silent_when_the_question_has_closed_or_the_model_does_not_know(site):
    bot, helpful = helper(site, wait_seconds=600), site.user()
    _, answered, solved, opted_out, named, unknown = users = [site.user() for _ in "123456"]
    ids = [site.send(user, bot.room, QUESTION) for user in users if user is not named]
    site.send(named, bot.room, f"Does @{helpful.username} run the chess club?")
    paused(site, bot, 5)  # The question to a named person is closed at once.
    site.sql("DELETE FROM chat_messages WHERE id = %s", ids[0])
    site.send(helpful, bot.room, f"@{answered.username} see the pinned post")
    site.send(solved, bot.room, "nvm, found it")
    assert site.ask(opted_out, bot, "!optout").activity == "command"
    bot.model.always(Say("The documentation does not say when we meet."))

    pass_time(site, bot, 600)

    assert [turn.reason for turn in ended(site, bot, 6)] == [
        "the message was deleted, or is no longer kept",
        "a person has answered",
        "the asker has said that it is solved",
        "the asker has opted out of unasked answers",
        "the answer drew on none of the documents",
        "the question is put to a named person",
    ]
    assert len(bot.model.calls) == 1
    assert len(site.replies(bot)) == 1
    gaps = "SELECT person FROM botworker.knowledge_gaps WHERE bot_id = %s"
    assert site.sql(gaps, bot.id) == [(f"local:{unknown.user_id}",)]
    assert [turn.result for turn in site.turns(bot) if turn.result] == ["unanswered"]
    site.cli("knowledge", "answer", "chess", QUESTION, "Each Tuesday.", "--tell")
    told = "SELECT room_id FROM chat_messages WHERE from_user_id = %s AND body ~ 'Each Tuesday'"
    assert wait_for(lambda: site.sql(told, bot.user_id), "the asker to be told") == [(bot.room,)]
    site.sql("DELETE FROM botworker.knowledge_answers WHERE answer = 'Each Tuesday.'")


def test_an_answer_during_the_models_writing_or_just_before_the_post_wins(site):
    bot, alice, bob, carol = helper(site, wait_seconds=600), site.user(), site.user(), site.user()
    bot.model.always(Say(ANSWER, hold=(writing := threading.Event())))
    site.send(alice, bot.room, QUESTION)
    paused(site, bot)
    pass_time(site, bot, 600)
    wait_for(lambda: bot.model.calls, "the call")
    site.send(bob, bot.room, "Tuesdays at 19:00")
    writing.set()
    assert ended(site, bot, 1)[0].reason == "a person seems to have answered"

    site.send(carol, bot.room, QUESTION)
    paused(site, bot)
    with site.connect() as holder:  # This stops the turn in the transaction that posts.
        lock = "SELECT pg_advisory_xact_lock(hashtext('botworker.questions'), hashtext(%s))"
        holder.execute(lock, [f"local:{carol.user_id}"])
        pass_time(site, bot, 600)
        waiting = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        wait_for(lambda: len(bot.model.calls) == 2 and site.sql(waiting), "the last look")
        site.send(bob, bot.room, f"{carol.username}: as I said")
    assert ended(site, bot, 2)[1].reason.endswith("posted: a person has answered")
    assert site.replies(bot) == []


def test_of_two_bots_in_one_room_only_one_answers(site):
    first, second = helper(site), helper(site)
    site.configure(second, {"places": [f"local:{first.room}"], "wait_seconds": 0}, KIND)
    site.send(site.user(), first.room, QUESTION)

    assert sum(ended(site, bot, 1)[0].outcome == "replied" for bot in (first, second)) == 1
    assert len(site.replies(first) + site.replies(second)) == 1


def test_a_dry_run_records_the_answer_and_a_spent_share_pays_for_nothing(site):
    rehearsing, alice = helper(site, {"memory": "thread"}, dry_run=True, review=True), site.user()
    poor = helper(site, settings={"weekly_budget_usd": 0.15})
    for bot in (rehearsing, poor):
        site.send(alice, bot.room, QUESTION)

    [turn] = ended(site, rehearsing, 1)
    trace = site.value("SELECT trace FROM botworker.traces WHERE turn_id = %s", turn.id)
    assert (turn.outcome, unsigned(trace["reply"])) == ("would_post", ANSWER + SOURCES)
    assert not site.sql(
        "SELECT 1 FROM botworker.threads WHERE bot_user_id = %s", rehearsing.user_id
    )
    assert ended(site, poor, 1)[0].outcome == "over_budget"
    assert site.replies(rehearsing) == site.replies(poor) == poor.model.calls == []
    assert site.ask(alice, poor, QUESTION).outcome == "replied"


def test_doctor_names_what_keeps_it_from_answering(site, db):
    activity, room = installed_activities()[KIND], site.room()
    bot = site.bot({"allowed_room_ids": [site.room()]})
    config = {"places": [f"local:{room}", "discord:123"], "review": True}
    site.configure(bot, config, KIND)

    obstacles = activity.obstacles(db, bot_in(get_bot(db, bot.username))[0], config)

    assert "set its knowledge" in activity.trouble(db, bot.id)
    assert list(obstacles) == [
        "the bot has no staff place, so drafts show only in the web app",
        f"askers in local:{room} cannot go on: room {room} is not one of the bot's rooms",
        "it cannot answer in discord:123: the bot needs the Discord activity to post there",
    ]


def test_killed_processes_lose_no_answer_and_double_none(own_site):
    site = own_site
    site.env["BOTWORKER_LEASE_SECONDS"] = "3"
    listener, worker = site.start("listener", "worker")
    bot, alice = helper(site, wait_seconds=600), site.user()
    bot.model.then(Say(ANSWER, hold=(never := threading.Event())))
    site.send(alice, bot.room, QUESTION)
    paused(site, bot)
    listener.kill()
    site.send(alice, bot.room, "is it the same in winter?")
    site.start("listener")
    paused(site, bot, 2)
    pass_time(site, bot, 600)
    wait_for(lambda: bot.model.calls, "the call")
    worker.kill()
    site.start("worker")

    assert [turn.outcome for turn in ended(site, bot, 2)] == ["replied", "skipped"]
    assert list(map(unsigned, site.replies(bot))) == [f"@{alice.username} {ANSWER}{SOURCES}"]
    never.set()
