import os

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from botworker.accounts.credentials import create_token
from tests.approvals.cast import Scene
from tests.web.test_chat import listening
from tests.web.test_widget import ORIGIN, ask


def look_at(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/approvals-{name}.png", full_page=True)
    violations = Axe().run(page).response["violations"]
    assert [one["id"] for one in violations if one["impact"] in ("serious", "critical")] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_moderator_decides_by_a_button_in_the_chat_and_on_the_page(web, site, open_as, tmp_path):
    scene, trap = Scene(site, tmp_path, member=web.person()), "<b>x</b> ``` [a](http://b.example)"
    first, second = scene.ask(trap, room=site.room()), scene.ask("x" * 200, room=site.room())
    staff_room = f"/chat?room_id={scene.staff_room}"

    own = open_as(scene.member, staff_room)
    own.get_by_role("button", name="Approve").first.click()
    expect(own.get_by_role("log")).to_contain_text("Only a moderator can decide")
    page = open_as(web.moderator(), staff_room)
    expect(page.get_by_role("log").locator("pre").first).to_have_text(first.arguments)
    page.get_by_role("button", name="Approve").first.click()
    assert (scene.ended(first).reply, scene.runs) == (f"re: {trap}", [trap])
    for tab in (page, own):  # Only the second request still has its buttons.
        expect(tab.locator(".choices button")).to_have_count(2)
    expect(page.locator(".choices [role=status]").first).to_be_focused()
    look_at(page, "chat")
    post = int(page.locator("article").first.get_attribute("data-id"))
    stale = {"message_id": post, "command": "deny", "subject": first.id}
    assert "Nothing has changed" in web.moderator().http.post("/api/chat/choices", json=stale).text
    own.reload()
    expect(own.locator(".choices button")).to_have_count(2)
    expect(own.locator("article").first.get_by_role("button")).to_have_count(0)
    with listening(scene.member) as was_away:
        assert post in was_away.next("settled")["ids"]

    page.get_by_role("navigation", name="Main").get_by_role("link", name="Approvals").click()
    look_at(page, "list")
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(f"/admin/approvals/{second.id}")
    look_at(page, "one")
    page.get_by_label("Reason to deny").fill("Too long")
    page.keyboard.press("Enter")
    expect(page.locator(".notice")).to_contain_text("was denied")
    assert (scene.told("The reason: Too long") != [], scene.runs) == (True, [trap])
    expect(own.locator(".choices button")).to_have_count(0)


def test_the_api_decides_once_and_hides_what_a_member_confirms(web, site, tmp_path):
    mod, asked, own = web.moderator().http, Scene(site, tmp_path), Scene(site, tmp_path, "member")
    request, private = asked.ask(), own.ask()

    listed = {one["id"]: one for one in mod.get("/admin/api/approvals").json()}
    tries = [request.id, request.id, private.id]
    statuses = [mod.post(f"/admin/api/approvals/{id}/approve").status_code for id in tries]

    assert (listed[request.id]["arguments"]["result"], private.id in listed) == ("noted", False)
    assert (statuses, asked.ended(request).reply) == ([200, 409, 404], "re: noted")
    site.send(own.member, own.bot, f"!withdraw {private.id}")
    assert (own.ended(private).outcome, own.now(private).state) == ("replied", "withdrawn")


def test_the_editor_shows_and_sets_the_rule_and_the_playground_asks(web, site, open_as, tmp_path):
    scene, admin = Scene(site, tmp_path), web.admin()
    scene.bot.model.then(scene.call())
    page = open_as(admin, f"/admin/bots/{scene.bot.id}")
    row = page.locator(".tool").first
    expect(row).to_contain_text("Needs a moderator.")
    row.get_by_role("combobox").select_option(label="Default")
    expect(row).to_contain_text("Runs without a yes.")
    row.get_by_role("combobox").select_option(label="The asker confirms")
    page.get_by_label("Message", exact=True).fill("go")
    page.get_by_label("Call the model").check()
    page.get_by_role("button", name="Try it").click()

    expect(page.locator("#result")).to_contain_text("the asker would be asked")
    look_at(page, "playground")
    assert scene.runs == []
    page.locator("#result").get_by_role("button", name="Approve").click()
    expect(page.locator("[data-reply]")).to_have_text("re: noted")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")

    [tool] = admin.http.get(f"/admin/api/ai-bots/{scene.bot.id}").json()["tools"]
    assert (tool["approval"], scene.runs, site.replies(scene.bot)) == ("member", ["noted"], [])


def test_nothing_runs_without_a_yes_through_v1_or_the_widget(web, site, db, tmp_path):
    scene, config = Scene(site, tmp_path), {"allowed_origins": [ORIGIN], "guests_use_tools": True}
    site.configure(scene.bot, config | {"guest_daily_budget_usd": 5}, "widget_chat")
    token = {"Authorization": f"Bearer {create_token(db, web.admin().user_id, 'test', None)}"}
    body = {"model": scene.bot.username, "messages": [{"role": "user", "content": "do it"}]}

    scene.bot.model.then(scene.call())
    by_api = web.stranger().post("/v1/chat/completions", json=body, headers=token).text
    scene.bot.model.then(scene.call())
    by_widget = ask(web.stranger(), scene.bot)

    assert ["Nothing was run" in said for said in (by_api, by_widget)] == [True, True]
    assert (scene.runs, site.replies(scene.bot)) == ([], [])
