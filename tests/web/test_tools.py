from playwright.sync_api import expect

from tests.support.provider import Say, use
from tests.tools.custom_tools import NOTE


def test_a_member_sees_which_tool_is_at_work(web, site, open_as, tmp_path):
    bot, file = site.bot(tools=[NOTE], stream=False), tmp_path / "lines"
    bot.model.then(use("Note", file=str(file), until_lines=2), Say("Finished."))
    page = open_as(web.person(), f"/chat?to_user_id={bot.user_id}")
    page.get_by_label("Message", exact=True).fill("go")
    page.keyboard.press("Enter")

    expect(page.locator("#drafts")).to_contain_text("Using Note")
    file.write_text("{}\n{}\n")

    expect(page.get_by_role("log")).to_contain_text("Finished.")
    expect(page.locator("#drafts")).to_be_empty()


def test_tools_are_ticked_in_the_editor_tried_there_and_changed_by_flags(web, site, open_as):
    bot, admin = site.bot(tools=[{"name": NOTE, "admins_only": True}]), web.admin()
    bot.model.then(use("reminders__add", text="tea", in_minutes=5), Say("Set."))
    page = open_as(admin, f"/admin/bots/{bot.id}")
    page.get_by_label("reminders", exact=True).check()
    page.get_by_label("DMs only: reminders").check()
    page.get_by_label("Message", exact=True).fill("Remind me")
    page.get_by_label("Call the model").check()
    page.get_by_role("button", name="Try it").click()
    expect(page.locator("#result")).to_contain_text("reminders.add")
    expect(page.locator("#result")).to_contain_text("This is a trial, so nothing was set")

    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved")

    def tools():
        return admin.http.get(f"/admin/api/ai-bots/{bot.id}").json()["tools"]

    limits = [(tool["name"], tool["admins_only"], tool["dms_only"]) for tool in tools()]
    assert limits == [(NOTE, True, False), ("reminders", False, True)]
    edit = site.cli("bots", "edit", bot.username, "--tool", "handover", "--tool", "typo")
    assert (tools(), "typo cannot be used" in edit.stderr) == (["handover", "typo"], True)
    assert (
        "admin: there is no such key"
        in site.cli("bots", "edit", bot.username, "--tool", "a,admin", ok=False).stderr
    )
