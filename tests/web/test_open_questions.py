"""Reviewing the answers to open questions, opting out of them, and trying them in the editor."""

from playwright.sync_api import expect

import botworker
from botworker.operations.deleting import delete_message
from botworker.operations.personal_data import erase_subject, export_subject, find_subject
from tests.open_questions.club import (
    ANSWER,
    QUESTION,
    SOURCES,
    ended,
    helper,
    pass_time,
    paused,
    unsigned,
)
from tests.operations.test_personal_data import tables_holding
from tests.support.waiting import wait_for


def test_moderators_post_edit_and_drop_drafts_in_the_staff_place_and_the_web_app(web, site, db):
    staff, moderator, member = site.room(), web.moderator(), web.person()
    bot = helper(site, settings={"staff_place": f"local:{staff}"}, review=True, wait_seconds=600)
    askers = [site.user() for _ in range(6)]
    asked = [
        site.send(asker, bot.room, f"{QUESTION} I am medlar{number}.")
        for number, asker in enumerate(askers)
    ]
    paused(site, bot, 6)
    pass_time(site, bot, 600)

    def posts_in(room):
        query = "SELECT id, body FROM chat_messages WHERE room_id = %s AND from_user_id = %s"
        return site.sql(query + " ORDER BY id", room, bot.user_id)

    wait_for(lambda: len(posts_in(staff)) == 6, "the drafts")
    listed = {one["asker"]: one["id"] for one in moderator.http.get("/admin/api/drafts").json()}
    pressed, typed, formed, dropped, late, erased = (listed[one.username] for one in askers)
    assert posts_in(bot.room) == []
    assert "medlar2" in moderator.http.get("/admin/drafts").text

    def press(person):
        [post] = [one for one in posts_in(staff) if one.body.startswith(f"Draft {pressed}:")]
        choice = {"message_id": post.id, "command": "post", "subject": pressed}
        return person.http.post("/api/chat/choices", json=choice).json()["answer"]

    def send_form(id, decision, text):
        return moderator.http.post(f"/admin/drafts/{id}", data={"decision": decision, "text": text})

    assert press(member) == "Only a moderator can decide on a draft."
    assert "will be posted" in press(moderator)
    assert "already closed" in press(moderator)
    site.send(moderator, staff, f"!edit {typed} Every Tuesday.")
    assert "Write the answer" in send_form(formed, "post", " ").text
    assert send_form(formed, "post", "Come on\r\nTuesday.").status_code == 303
    assert moderator.http.post(f"/admin/api/drafts/{dropped}/drop").status_code == 204
    assert "my own words" in send_form(dropped, "post", "my own words").text
    site.send(member, bot.room, f"@{askers[4].username} see the pinned post")
    assert moderator.http.post(f"/admin/api/drafts/{late}/post").status_code == 204
    with botworker.transaction() as connection:
        erase_subject(connection, find_subject(connection, askers[5].username))
    assert moderator.http.post(f"/admin/api/drafts/{erased}/post").status_code == 404

    ended(site, bot, 6)
    assert {unsigned(one.body) for one in posts_in(bot.room)} == {
        f"@{askers[0].username} {ANSWER}{SOURCES}",
        f"@{askers[1].username} Every Tuesday.{SOURCES}",
        f"@{askers[2].username} Come on\nTuesday.",
    }
    assert len(bot.model.calls) == 6
    assert tables_holding(site, "medlar5") == set()
    wait_for(lambda: f"Draft {late} was not posted" in str(posts_in(staff)), "the notice")

    reviews = export_subject(db, find_subject(db, moderator.username))["reviews"]
    decided = {one["id"]: (one["state"], one["answer"]) for one in reviews}
    assert (decided[formed], decided[dropped][0]) == (("approved", "Come on\nTuesday."), "dropped")
    assert "medlar" not in str(reviews)

    with botworker.transaction() as connection:  # Both of these drafts were edited.
        delete_message(connection, askers[1].user_id, asked[1])
        erase_subject(connection, find_subject(connection, askers[2].username))
    assert tables_holding(site, "medlar1") | tables_holding(site, "medlar2") == set()
    deletions = export_subject(db, find_subject(db, askers[1].username))["deletions"]
    assert [one["id"] for one in deletions] == [asked[1]]


def test_an_unasked_answer_can_be_rated_like_any_other(web, site, open_as):
    bot, alice = helper(site, wait_seconds=600), web.person()
    site.send(alice, bot.room, QUESTION)
    paused(site, bot)
    pass_time(site, bot, 600)
    ended(site, bot, 1)
    page = open_as(alice, f"/chat?room_id={bot.room}")

    expect(page.get_by_role("button", name="Don't answer me unasked")).to_be_visible()
    with page.expect_response("**/api/chat/ratings"):
        page.get_by_role("button", name="Not helpful").click()
    page.reload()

    expect(page.get_by_role("button", name="Not helpful")).to_have_attribute("aria-pressed", "true")


def test_the_button_under_an_answer_opts_out_for_good(web, site):
    bot, alice = helper(site, wait_seconds=600), web.person()

    def ask(count):
        site.send(alice, bot.room, QUESTION)
        paused(site, bot)
        pass_time(site, bot, 600)
        return ended(site, bot, count)[-1]

    choice = {"message_id": ask(1).reply_id, "command": "optout", "subject": 0}
    assert "only when you write" in alice.http.post("/api/chat/choices", json=choice).text
    site.send(alice, bot.room, QUESTION)
    assert ended(site, bot, 2)[1].reason == "the asker has opted out of unasked answers"
    site.ask(alice, bot, "!optin")
    assert ask(3).outcome == "replied"
