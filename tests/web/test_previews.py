"""Answers as they are written, in the chat and in the playground."""

import re
from threading import Event

import pytest
from playwright.sync_api import expect

from tests.support.provider import Fail, Say
from tests.support.waiting import wait_for
from tests.web.test_chat import listening
from tests.web.test_chat_page import PATIENCE


def paused(bot, text, after):
    go = Event()
    bot.model.then(Say(text, pause=(after, go)))
    return go


def drafts_before_the_reply(listener, bot):
    name, drafts = None, []
    for line in listener.lines:
        name = line.removeprefix("event: ") if line.startswith("event: ") else name
        if line.startswith("data: ") and f'"{bot.username}"' in line:
            if name == "message":
                return drafts
            drafts += [line] if name == "draft" else []
    raise AssertionError("the stream ended")


def test_a_draft_reaches_only_those_who_may_read_the_reply(web, site):
    alice, outsider, bot, room = web.person(), web.admin(), site.bot(), site.room()
    with listening(alice) as mine, listening(outsider) as theirs:
        go = paused(bot, "A **secret** answer", after="A **secret**")
        question = site.send(alice, bot, "hi")
        draft = mine.next("draft")
        assert (draft["body"], draft["reply_to"]) == ("A **secret**", question)
        assert "<strong>secret</strong>" in draft["markup_html"]
        with listening(alice) as reloaded:
            assert reloaded.next("draft") == draft
        go.set()
        assert mine.next("message")["reply_to"] == question

        go = paused(bot, "For everyone here", after="For everyone")
        site.send(alice, room, f"@{bot.username} hi")
        drafts = iter(lambda: theirs.next("draft"), None)
        assert next(d for d in drafts if d["from_user_id"] == bot.user_id)["body"] == "For everyone"
        go.set()


@pytest.mark.parametrize(
    ("config", "answer", "hidden"),
    [
        (None, "<think> the plan is long </think> Done with it now", "plan"),
        (
            {"middleware": [{"class": "tests.middleware.custom_steps.Append"}]},
            "a b c d e f",
            '"body"',
        ),
    ],
)
def test_a_draft_shows_no_reasoning_and_nothing_that_a_step_may_change(
    web, site, config, answer, hidden
):
    alice, bot = web.person(), site.bot(config)
    bot.model.then(Say(answer, pace=0.1))
    with listening(alice) as listener:
        site.send(alice, bot, "hi")
        assert hidden not in "".join(drafts_before_the_reply(listener, bot))
    assert site.turns(bot)[0].outcome == "replied"


def test_reasoning_without_an_opening_tag_never_shows(web, site):
    alice, bot = web.person(), site.bot(is_model_new=True)
    bot.model.always(Say("The plan is long.\n</think>\nDone with it, and more to come", pace=0.1))

    with listening(alice) as listener:
        for question in ("first", "second"):
            site.send(alice, bot, question)
            drafts = "".join(drafts_before_the_reply(listener, bot))
            assert ("Done" in drafts, "plan" in drafts) == (True, False)

    bot.model.then(Say("The plan is so long that", stop="length"))
    assert "plan" not in site.ask(alice, bot, "third").reply


def test_a_new_model_has_previews_once_it_has_given_a_plain_answer(web, site):
    alice, bot = web.person(), site.bot(is_model_new=True)
    bot.model.always(Say("One two three four", pace=0.1))

    with listening(alice) as listener:
        site.send(alice, bot, "first")
        assert drafts_before_the_reply(listener, bot) == []
        site.send(alice, bot, "second")
        assert "One" in "".join(drafts_before_the_reply(listener, bot))


def test_only_the_asker_can_stop_an_answer_and_the_conversation_goes_on(web, site):
    alice, outsider, bot = web.person(), web.person(), site.bot()
    paused(bot, "One two", after="One")
    with listening(alice) as listener:
        question = site.send(alice, bot, "hi")
        answer = {"turn_id": listener.next("draft")["turn_id"]}
        stops = [
            p.http.post("/api/chat/stop", json=answer).json() for p in (outsider, alice, alice)
        ]
        assert [stop["stopped"] for stop in stops] == [False, True, False]
        assert listener.next("draft")["body"] == ""

    assert site.turn_for(bot, question).outcome == "stopped"
    assert site.ask(alice, bot, "next").reply.endswith("next")
    wait_for(lambda: len(site.ledger(bot)) == 2, "the stopped call to be charged")
    assert len(site.replies(bot)) == 1
    wait_for(lambda: f"lease_lost         bot={bot.username} " in site.logs(), "the call to end")
    assert not re.search(f"(?i)(warning|error).*bot={bot.username} ", site.logs())


def test_in_the_browser_a_draft_grows_into_the_reply_or_is_stopped(web, site, open_as):
    alice, bot = web.person(), site.bot()
    page = open_as(alice, f"/chat?to_user_id={bot.user_id}")
    box, bodies = page.get_by_label("Message", exact=True), page.locator(".body")
    go = paused(bot, "One <b>two</b> three", after="One <b>two</b>")
    box.fill("hi")
    box.press("Enter")
    expect(bodies).to_have_text(["hi", "One <b>two</b>"], timeout=PATIENCE)
    page.reload()
    expect(bodies).to_have_text(["hi", "One <b>two</b>"], timeout=PATIENCE)
    go.set()
    expect(bodies).to_have_text(["hi", "One <b>two</b> three"], timeout=PATIENCE)

    paused(bot, "Too long", after="Too")
    box.fill("more")
    box.press("Enter")
    expect(bodies).to_have_count(4, timeout=PATIENCE)
    wait_for(lambda: len(site.turns(bot)) == 2, "the turn")
    expect(page.locator("#stop")).to_have_attribute("data-turns", str(site.turns(bot)[1].id))
    page.get_by_role("button", name="Stop").click()
    expect(bodies).to_have_count(3, timeout=PATIENCE)
    expect(page.locator("article", has_text="The answer was stopped.")).to_contain_text("more")
    page.reload()
    expect(page.get_by_text("The answer was stopped.")).to_have_count(1)

    bot.model.always(Fail(503))
    box.fill("again")
    box.press("Enter")
    expect(page.get_by_text("will keep trying")).to_be_visible(timeout=PATIENCE)
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("will keep trying")).to_be_hidden(timeout=PATIENCE)


def test_the_playground_streams_and_shows_a_providers_error_at_once(web, site, open_as):
    bot = site.bot()
    page = open_as(web.admin(), f"/admin/bots/{bot.id}")
    playground = page.get_by_role("form", name="Playground")
    playground.get_by_label("Message").fill("hi")
    playground.get_by_label("Call the model").check()
    go = paused(bot, "One two", after="One")
    playground.get_by_role("button", name="Try it").click()
    expect(playground.locator("pre")).to_have_text("One", timeout=PATIENCE)
    playground.get_by_label("Message").fill("and now?")
    go.set()
    expect(page.locator("#said .assistant")).to_have_text("One two", timeout=PATIENCE)
    expect(playground.get_by_label("Message")).to_have_value("and now?")

    bot.model.always(Fail(503, message="Down for repairs"))
    playground.get_by_role("button", name="Try it").click()
    expect(playground).to_contain_text("Down for repairs", timeout=PATIENCE)
    assert len(bot.model.calls) == 2


def test_a_stopped_question_stays_in_the_thread_as_the_filters_left_it(web, site):
    rule = {"pattern": "/4111/", "action": "rewrite", "replacement": "[card]"}
    steps = [{"class": "RegexFilterMiddleware", "config": rule}]
    alice, bot = web.person(), site.bot({"memory": "thread", "middleware": steps})
    paused(bot, "One two", after="One")
    question = site.send(alice, bot, "Is 4111 valid?")
    wait_for(lambda: bot.model.calls, "the call")

    alice.http.post("/api/chat/stop", json={"turn_id": site.turns(bot)[0].id})
    site.ask(alice, bot, "try again")

    assert site.turn_for(bot, question).outcome == "stopped"
    assert "Is [card] valid?" in bot.model.calls[1].text
    assert (len(bot.model.calls), len(site.replies(bot))) == (2, 1)
