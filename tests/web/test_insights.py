"""What became of members' questions, as moderators see it."""

import json
from datetime import timedelta
from uuid import uuid4

import pytest

from botworker import turns
from botworker.knowledge.bases import store
from tests.operations.test_personal_data import tables_holding
from tests.support.provider import Fail, Say, use
from tests.support.waiting import wait_for
from tests.web.test_learning import FEES, add, erase


def test_questions_are_counted_shown_without_private_words_and_summed_up(web, site, db):
    base = store.create_base(db, store.NewBase(name=uuid4().hex)).name
    store.upload(db, base, "boats.md", b"# Boats\n\nThe red canoe seats two.")
    add(db, base, "fees.md", FEES)
    room, staff, ann, mod = site.room(), site.room(), web.person(), web.moderator().http
    bot = site.bot(knowledge=base, tools=["handover"], staff_place=f"local:{staff}")
    api, unknown = f"/admin/api/insights/{bot.username}", Say("I do not know.")

    def ask(words, *answers, user=ann, room=None):
        bot.model.then(*answers)
        return site.ask(user, bot, f"@{bot.username} {words}", room=room)

    ask("Hello!", Say("Hello."))
    for rating in ("up", "up", "down"):
        turn = ask("What does membership cost?", Say("Forty euros [1]."))
        ann.http.post("/api/chat/ratings", json={"message_id": turn.reply_id, "rating": rating})
    ask("Where can I park my car?", unknown, room=room)
    ask("How do I report a zebra who bullies me?", unknown)
    ask("What does membership cost?", Fail(400))
    ask("Can I talk to a person?", use("handover", reason="Asks."), Say("Done."), user=site.user())

    seen, page = mod.get(api).json(), mod.get(f"/admin/insights?bot_id={bot.id}").text
    totals = seen["totals"]
    counted = {"questions": 7, "answered": 3, "unanswered": 2, "handed_over": 1, "failed": 1}
    assert counted.items() <= totals.items()
    assert sum(week["questions"] for week in seen["weeks"]) == 7
    assert totals["share_rated_well"] == pytest.approx(2 / 3)
    assert totals["cost_per_answer_usd"] == pytest.approx(float(site.spent(bot)) / 3)
    topics = [(topic["name"], topic["times"]) for topic in seen["topics"]]
    assert topics == [("Club › Fees", 3), ("Where can I park my car?", 1)]
    assert [(one["document"], one["times"]) for one in seen["most_cited"]] == [("fees.md", 3)]
    assert [one["document"] for one in seen["never_cited"]] == ["boats.md"]
    assert ("43%" in page, "park my car" in page, "zebra" in page) == (True, True, False)
    printed = site.cli("insights", bot.username, "--json").stdout
    assert (json.loads(printed)["totals"], "zebra" in printed) == (totals, True)

    # The counts outlive the turns, and the summary is of the whole days before today.
    aging = """UPDATE botworker.turns SET created_at = created_at - interval '2 days',
        finished_at = '2001-01-01' WHERE bot_id = %s AND state = 'done'"""
    site.sql(aging, bot.id)
    assert len(turns.prune(db, timedelta(days=7000), 100)) >= 8
    assert mod.get(api).json()["totals"] == totals
    weekly = {"schedules": [{"name": "week", "cron": "0 9 1 1 MON", "insights": True}]}
    site.configure(bot, weekly, "scheduled_post")
    calls = len(bot.model.calls)
    site.cli("bots", "run", bot.username, "week")
    posts = "SELECT body FROM chat_messages WHERE room_id = %s AND body ~ 'My week'"
    [(summary,)] = wait_for(lambda: site.sql(posts, staff), "the summary")
    assert "- Questions: 7 (the week before: 0)\n- Answered: 43%\n- Handed over: 14%" in summary
    assert ("park" in summary, len(bot.model.calls)) == (False, calls)


def test_a_steps_poor_answer_shows_its_question_and_becomes_a_test(web, site, db):
    rule = {"pattern": "/.*quokka.*/", "action": "reply", "replacement": "Ask elsewhere."}
    bot = site.bot(middleware=[{"class": "RegexFilterMiddleware", "config": rule}])
    asker, rater, admin, room = site.user(), web.person(), web.admin().http, site.room()
    api = f"/admin/api/ai-bots/{bot.id}"
    turn = site.ask(asker, bot, f"@{bot.username} May I bring a quokka?", room=room)
    rater.http.post("/api/chat/ratings", json={"message_id": turn.reply_id, "rating": "down"})
    site.send(asker, room, f"@{bot.username} !bad 2 words is curt")
    wait_for(lambda: len(admin.get(f"{api}/poor-answers").json()) == 2, "both ratings")

    typed, clicked = admin.get(f"{api}/poor-answers").json()
    assert (typed["member"], typed["comment"]) == (asker.username, "2 words is curt")
    assert (clicked["question"], clicked["answer"]) == ("May I bring a quokka?", "Ask elsewhere.")
    admin.post(f"{api}/poor-answers/{clicked['id']}/test", json={"must_contain": "lead"})
    [test] = admin.get(f"{api}/tests").json()
    assert (test["question"], bot.model.calls) == (clicked["question"], [])

    erase(asker)
    [left] = admin.get(f"{api}/poor-answers").json()
    assert (left["member"], left["question"]) == (rater.username, None)
    assert not tables_holding(site, "bring a quokka")
    assert admin.post(f"{api}/poor-answers/{left['id']}/test", json={}).status_code == 404
