from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.docs_site import DocsSite
from tests.support.provider import Say
from tests.web.conftest import Web


@pytest.fixture
def web(own_site):
    own_site.start("listener", "worker", "beat")
    with closing(Web(own_site)) as app:
        yield app


def test_from_a_docs_site_to_a_linked_answer_in_the_browser_alone(web, open_as):
    bot, page = web.site.bot(), open_as(web.admin(), "/admin/knowledge")
    bot.model.then(Say("In the red notebook."), Say("By phoning the warden."))
    with DocsSite() as docs:
        page.get_by_label("Name").fill("club")
        page.get_by_role("button", name="Create base").click()
        page.get_by_label("Address or path").fill("example.com")
        page.get_by_role("button", name="Add source").click()
        expect(page.get_by_role("alert")).to_contain_text("Address or path: only http://")
        page.get_by_label("Address or path").fill(f"{docs.url}/docs/")
        with page.expect_navigation():
            page.get_by_role("button", name="Add source").click()
        files = [
            {"name": n, "mimeType": "a/b", "buffer": b"Dogs are welcome"} for n in ("a.md", "a.x")
        ]
        page.get_by_label("Upload files").set_input_files(files)
        page.get_by_role("button", name="Upload", exact=True).click()
        expect(page.locator("#state")).to_contain_text("4 documents")
        expect(page.locator("#documents")).to_contain_text("It does not end in one of")
        page.get_by_label("Try a question").fill("May I bring my dog?")
        page.get_by_role("button", name="Search").click()
        expect(page.locator("#try pre").first).to_have_text("Dogs are welcome")

        page.goto(f"/admin/bots/{bot.id}")
        page.get_by_label("Knowledge base", exact=True).select_option("club")
        page.get_by_role("button", name="Save").click()
        expect(page.get_by_role("status")).to_contain_text("Saved")
        page.goto(f"/chat?to_user_id={bot.user_id}")
        for words, section in (
            ("How do I book a canoe?", "Booking"),
            ("and undo that?", "Cancelling"),
        ):
            page.get_by_label("Message", exact=True).fill(words)
            page.keyboard.press("Enter")
            expect(link := page.get_by_role("link", name=f"Boats › {section}")).to_be_visible()
        with page.expect_popup() as opened:
            link.click()
        expect(opened.value.locator(":target")).to_have_text("Cancelling")

        docs.pages = {"/docs/": docs.pages["/docs/"]}
        page.goto("/admin/knowledge/club")
        page.get_by_role("button", name="Refresh now").click()
        expect(page.locator("#state")).to_contain_text("2 of its 3 documents would be removed")
        page.once("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Remove 2 missing documents").click()
        expect(page.locator("#state")).to_contain_text("2 documents in")

    page.goto("/manual/docs/tools.md#at-most-once")
    expect(page.locator(":target")).to_have_text("At most once")
