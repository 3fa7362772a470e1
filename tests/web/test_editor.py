"""The editor does what its user means, and says what a change will do."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from botworker.middleware.steps.regex_filter import RegexFilterConfig, RegexFilterMiddleware
from botworker.web.bots.typed_steps import meant_commands, meant_pattern
from tests.support.provider import Say
from tests.web.test_bots_pages import config_of, press, save


def test_typed_commands_and_patterns_mean_what_they_seem_to():
    def read(typed, before=()):
        return meant_commands(typed, before, case_sensitive=False)

    assert read("/rules Be kind.\nNo spam.\n\n/usr/bin is off limits\n  /not one\n!faq See it") == {
        "/rules": "Be kind.\nNo spam.\n\n/usr/bin is off limits\n/not one",
        "!faq": "See it",
    }
    assert read("/a b\nhelp From a board", ["help"]) == {"/a": "b", "help": "From a board"}
    faults = {"/a b\n/A c": "twice", "/a\n/b c": "no reply", "/ a": "name", "rules x": "/rules"}
    for typed, fault in faults.items():
        with pytest.raises(ValueError, match=fault):
            read(typed)
    patterns = ["/[ä]/i", "/[ä]/u", "/(/", "/[ö]/"]
    assert [meant_pattern(one, "/[ö]/") for one in patterns] == ["/[ä]/iu", *patterns[1:]]
    assert "add u" in RegexFilterMiddleware.problems(RegexFilterConfig(pattern="/[ö]/"))[0]


def test_enter_saves_no_draft_and_steps_and_places_save_as_meant(web, site, open_as):
    boards = {"class": "RegexFilterMiddleware", "config": {"pattern": "/^x/", "action": "reply"}}
    bot, room = site.bot({"middleware": [boards]}), site.room()
    name = site.value("SELECT name FROM chat_rooms WHERE id = %s", room)
    page = open_as(web.admin(), f"/admin/bots/{bot.id}")
    chat = page.get_by_role("region", name="Local chat")
    chat.get_by_label("Step to add").select_option("Regex filter")
    chat.get_by_role("button", name="Add step").click()
    step = chat.get_by_role("listitem").last
    step.get_by_label("Pattern", exact=True).fill("/[äöü]/")
    page.keyboard.press("Enter")
    step.get_by_label("If it matches").select_option("rewrite")
    step.get_by_label("Replacement").fill("_")
    step.get_by_label("A message to try").fill("Grüße, café")
    page.keyboard.press("Enter")
    expect(step.locator("output")).to_contain_text("The model gets: Gr_ße, café")
    assert config_of(site, bot.username) == {"middleware": [boards]}

    step.get_by_label("If it matches").select_option(label="Reply")
    step.get_by_label("Replacement").fill("No $0, please.")
    page.get_by_label("Staff place").fill(name)
    page.get_by_role("checkbox", name="Welcome").check()
    page.get_by_role("region", name="Welcome").get_by_label(name, exact=True).check()
    save(page)

    assert config_of(site, bot.username)["middleware"][0] == boards
    assert config_of(site, bot.username, "welcome") == {"places": [f"local:{room}"]}
    expect(page.get_by_label("Staff place")).to_have_value(f"local:{name}")
    assert site.ask(site.user(), bot, "Grüße, café").reply == "No ü, please."
    playground = page.get_by_role("form", name="Playground")
    expect(playground.get_by_role("option", name="Watch")).to_have_count(1)
    page.get_by_label("Staff place").fill("nowhere")
    press(page, "Save")
    expect(page.locator(".problem")).to_have_text("there is no room named 'nowhere'")
    expect(page.get_by_text("Saved @")).to_have_count(0)
    site.configure(bot, {}, "welcome")  # Other tests add users to this site.


def test_going_back_names_what_it_undoes_and_asks(web, site, open_as):
    bot, pest, admin = site.bot(), site.user(), web.admin()
    api = f"/admin/api/ai-bots/{bot.id}"
    number = admin.http.get(f"{api}/versions").json()[0]["number"]
    blocked = {"local_chat": {"config_json": {"blocked_user_ids": [pest.user_id]}}}
    admin.http.put(api, json={"is_active": False, "activities": blocked})
    page = open_as(admin, f"/admin/bots/{bot.id}/quality")

    page.get_by_role("link", name=f"Go back to version {number}").click()

    said = ["It enables the bot.", f"It unblocks {pest.username} (Local chat)."]
    expect(page.locator("main li")).to_have_text(said)
    admin.http.put(api, json={"description": "Changed meanwhile"})
    press(page, f"Go back to version {number}")
    expect(page.get_by_role("alert")).to_contain_text("Someone else")
    assert not admin.http.get(api).json()["is_active"]
    page.reload()
    press(page, f"Go back to version {number}")
    expect(page.get_by_text(f"going back to version {number}")).to_be_visible()
    assert admin.http.get(api).json()["is_active"]


def test_compare_asks_in_a_room_fails_silence_and_spares_the_admins_limit(web, site, open_as):
    quiet = {"class": "RegexFilterMiddleware", "config": {"pattern": "/hush/"}}
    room, admin = site.room(), web.admin()
    bot = site.bot({"respond_in_dm": False, "allowed_room_ids": [room], "middleware": [quiet]})
    bot.model.always(Say("Tuesday."))
    for question in ["When?", "hush"]:
        admin.http.post(f"/admin/api/ai-bots/{bot.id}/tests", json={"question": question})
    page = open_as(admin, f"/admin/bots/{bot.id}")

    press(page, "Compare")
    press(page, "Ask them")

    expect(page.get_by_role("dialog")).to_contain_text("draft passes 1 of 2, and the saved bot 1")
    expect(page.get_by_role("dialog")).to_contain_text("it gives no answer")
    site.sql(  # As many as a comparison of 30 questions makes.
        """INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation, sender,
            queue, mode, state, outcome, reason, created_at, finished_at)
        SELECT bot_id, activity, event_key || n, event, conversation, sender, queue, mode, state,
            outcome, reason, now(), now()
        FROM botworker.turns, generate_series(1, 15) n WHERE bot_id = %s""",
        bot.id,
    )
    assert site.ask(admin, bot, f"@{bot.username} hi", room=room).reply == "Tuesday."


def test_a_fallback_over_a_cap_is_refused_unless_it_was_already_stored(web, site, open_as):
    bot, admin = site.bot(), web.admin()
    dear, cap = [{"provider": "openai", "model": "x"}], "member_daily_budget_usd"
    never = "openai/x can never answer under the daily cap for each member of $0.05"

    def put(**changes):
        return admin.http.put(f"/admin/api/ai-bots/{bot.id}", json=changes)

    assert put(**{cap: 0.05}).is_success
    page = open_as(admin, f"/admin/bots/{bot.id}")
    press(page, "Add fallback")
    page.get_by_label("Provider").last.select_option("openai")
    model = page.get_by_label("Model", exact=True).last
    model.fill("x")
    press(page, "Save")
    expect(model).to_have_accessible_description(re.compile(re.escape(never)))
    assert "never answer" not in str(put(fallbacks=dear, **{cap: 0.15}).json()["warnings"])
    for changes in ({cap: 0.05}, {"max_output_tokens": 4000}):
        assert (put(**changes).status_code, "never answer" in put(**changes).text) == (422, True)
    assert put(weekly_budget_usd=0.01).is_success
    assert put(fallbacks=[*dear, {"provider": "openai", "model": "y"}]).status_code == 422

    stored = site.bot(fallbacks=dear, **{cap: 0.05})
    blocking = {"local_chat": {"config_json": {"blocked_user_ids": [admin.user_id]}}}
    assert site.ask(site.user(), stored, "hi").reply
    for changes in ({"is_active": False}, {"activities": blocking}, {cap: 0.05}):
        saved = admin.http.put(f"/admin/api/ai-bots/{stored.id}", json=changes)
        assert f"fallback 1: {never}" in str(saved.json()["warnings"])


def test_a_single_post_that_went_out_is_no_fault(web, site):
    bot, http = site.bot(), web.admin().http
    at = (datetime.now(UTC) - timedelta(minutes=1)).isoformat()
    once = {"name": "launch", "at": at, "room_id": site.room(), "text": "Now"}
    site.configure(bot, {"schedules": [once]}, "scheduled_post")
    assert "is not running" in http.get(f"/admin/bots/{bot.id}").text
    site.cli("bots", "run", bot.username, "launch")
    page = http.get(f"/admin/bots/{bot.id}").text
    assert ("is not running" in page, "It has had its one run" in page) == (False, True)
