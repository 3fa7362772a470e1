import json

from playwright.sync_api import expect

from tests.support.provider import Say
from tests.support.waiting import wait_for


def test_every_change_is_a_version_with_its_ratings_and_can_be_undone(web, site):
    step = {"class": "SlashCommandMiddleware", "config": {"token": "hush-hush"}}
    bot, admin, alice = site.bot(system_prompt="One."), web.admin(), web.person()
    api = f"/admin/api/ai-bots/{bot.id}"
    admin.http.put(api, json={"system_prompt": "Two.", "middleware": [step]})
    rating = {
        "message_id": site.ask(alice, bot, "hi").reply_id,
        "rating": "down",
        "comment": "Dull",
    }
    site.sql("UPDATE ai_bots SET system_prompt = 'Three.' WHERE id = %s", bot.id)
    assert web.person().http.post("/api/chat/ratings", json=rating).status_code == 404
    alice.http.post("/api/chat/ratings", json=rating)

    third, second, first = admin.http.get(f"{api}/versions").json()[:3]

    assert (third["author"], second["author"]) == ("SQL or the board", admin.username)
    assert "-system_prompt: Two.\n+system_prompt: Three." in third["diff"]
    assert (third["poor"], second["poor"], "hush" in second["diff"]) == (0, 1, False)
    assert admin.http.get(f"{api}/poor-answers").json()[0]["comment"] == "Dull"
    admin.http.post(f"{api}/versions/{first['number']}/restore")
    assert admin.http.get(api).json()["middleware"] == []
    site.cli("bots", "rollback", bot.username, second["number"])
    assert "hush-hush" in site.cli("bots", "export", bot.username, "--with-secrets").stdout


def test_a_turn_becomes_a_test_that_compares_a_draft_after_stating_the_cost(web, site, open_as):
    bot = site.bot(system_prompt="Old.")
    bot.model.always(lambda call: Say("On Tuesday." if "New" in call.system else "No idea."))
    turn = site.ask(site.user(), bot, "When do we meet?")
    page = open_as(web.admin(), f"/admin/turns/{turn.id}")
    page.get_by_text("Save as a test question").click()
    page.get_by_label("must contain").fill("tuesday")
    page.get_by_role("button", name="Save test").click()
    page.get_by_role("link", name="Edit the bot").click()
    page.get_by_label("System prompt").fill("New.")

    page.get_by_role("button", name="Compare").click()
    expect(page.get_by_role("dialog")).to_contain_text("costs at most $0.2048")
    assert len(bot.model.calls) == 1
    page.get_by_role("button", name="Ask them").click()

    expect(page.get_by_role("dialog").locator("pre")).to_have_text(["No idea.", "On Tuesday."])
    expect(page.get_by_role("dialog")).to_contain_text(
        "The draft passes 1 of 1, and the saved bot 0"
    )
    (draft := site.folder / f"{bot.username}.yaml").write_text(
        site.cli("bots", "export", bot.username).stdout
    )
    assert (
        "it lacks “tuesday”"
        in site.cli("bots", "test", bot.username, draft, "--yes", ok=False).stdout
    )


def test_apply_shows_what_it_would_revert_and_a_dry_run_saves_nothing(site):
    bot = site.bot()
    (file := site.folder / f"{bot.username}.yaml").write_text(f"username: {bot.username}")

    shown = site.cli("bots", "apply", file, "--dry-run").stdout

    assert "-weekly_budget_usd: 100.0\n" in shown
    assert site.value("SELECT weekly_budget_usd FROM ai_bots WHERE id = %s", bot.id) == 100


def test_typos_and_a_members_name_save_with_warnings_and_the_member_wins_the_mention(web, site):
    bot, other, member, room = site.bot(), site.bot(), site.user(), site.room()
    step = {"class": "RegexFilterMiddleware", "config": {"pattern": "/\bx/", "actoin": "reply"}}
    chat = {"config_json": {"respond_in_room": False, "middleware": [step], "mine": 1}}
    changes = {"name": member.username, "activities": {"local_chat": chat}}

    warnings = web.admin().http.put(f"/admin/api/ai-bots/{bot.id}", json=changes).json()["warnings"]

    expected = ("'respond_in_rooms'?", "'action'?", "backspace", "mentions them")
    assert [words in warning for words, warning in zip(expected, warnings, strict=True)] == [
        True
    ] * 4
    assert "'action'?" in site.cli("doctor", bot.username, ok=False).stdout
    site.ask(site.user(), other, f"@{member.username} @{other.username} hi", room=room)
    assert site.turns(bot) == []


def test_a_new_bot_under_a_deleted_name_sees_the_old_dms_only_if_chosen(web, site):
    http, alice = web.admin().http, site.user()
    for config in ({}, {"memory": "thread"}):
        old = site.bot(config)
        site.ask(alice, old, "my secret")
        http.delete(f"/admin/api/ai-bots/{old.id}")
        fields = {"username": old.username, "model": f"model-{old.username}"}
        fields["activities"] = {"local_chat": {"config_json": config}}
        new = http.post("/admin/api/ai-bots", json=fields).json()
        old.id = new["id"]
        site.ask(alice, old, "/chat help" if config else "hello")
        assert "a deleted bot had this username" in json.dumps(new["warnings"])
        dry = site.cli("chat", "--bot", old.username, "--user", alice.username, "--dry-run", "hi")
        assert "my secret" not in dry.stdout

        http.put(f"/admin/api/ai-bots/{old.id}", json={"keep_old_dms": True})
        site.ask(alice, old, "again")

        assert "my secret" in old.model.calls[-1].text


def test_a_skipped_turn_is_found_by_its_member_and_retried_once_the_bot_is_on(web, site):
    bot, alice, http = site.bot(is_active=False), site.user(), web.admin().http
    turn = site.ask(alice, bot, "hi")
    assert (
        f"{alice.username} in a DM" in http.get("/admin/turns", params={"q": alice.username}).text
    )
    site.sql("UPDATE ai_bots SET is_active = true WHERE id = %s", bot.id)

    clicks = [http.post(f"/admin/turns/{turn.id}/retry", data={"once": "k"}) for _ in "12"]

    assert [click.status_code for click in clicks] == [303, 303]
    assert wait_for(lambda: site.replies(bot), "the reply") == ["re: hi"]
