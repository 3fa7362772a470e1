from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.docs_site import DocsSite, page
from tests.web.conftest import PASSWORD, Web


@pytest.fixture(scope="module")
def german(site):
    with closing(Web(site, BOTWORKER_LANGUAGE="DE")) as web:
        yield web
        web.process.teardown()


def test_members_pages_have_the_sites_language_and_admins_and_programs_get_english(german):
    admin, stranger = german.admin(), german.stranger()
    empty = {"to_user_id": admin.user_id, "body": " "}

    def refusal(**headers):
        return admin.http.post("/api/chat/messages", json=empty, headers=headers).json()["problems"]

    wrong = stranger.post("/login", data={"username": "nobody", "password": "wrong"}).text
    assert ('<html lang="de">' in wrong, "passen nicht zusammen" in wrong) == (True, True)
    assert "Dieser Link ist abgelaufen" in stranger.get("/join/unknown").text
    assert "Wo du angemeldet bist" in admin.http.get("/account").text
    bots = admin.http.get("/admin/bots").text
    assert ('<html lang="en">' in bots, "Log out" in bots) == (True, True)
    assert refusal(**{"X-Page-User": str(admin.user_id)}) == {"body": "Die Nachricht ist leer."}
    assert refusal() == {"body": "The message is empty."}


def test_with_no_language_of_its_own_the_site_takes_the_one_that_all_bots_share(own_site):
    own_site.sql("UPDATE ai_bots SET is_active = false")  # The starter bot speaks English.
    own_site.bot(language="fr")
    with closing(Web(own_site)) as web:
        assert "Se connecter" in web.stranger().get("/login").text
        own_site.bot()
        assert "Log in" in web.stranger().get("/login").text


def test_the_chat_speaks_the_sites_language_and_the_widget_its_bots(german, site, browser):
    member, bot, errors = german.person(), site.bot({"memory": "thread"}, language="ja"), []
    with DocsSite() as docs, browser.new_context(base_url=german.url) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: errors.append(str(error)))
        tab.goto(f"/chat?to_user_id={bot.user_id}")
        tab.get_by_label("Benutzername").fill(member.username)
        tab.get_by_label("Passwort").fill(PASSWORD)
        tab.get_by_role("button", name="Anmelden").click()
        tab.get_by_placeholder(f"Nachricht an {bot.username}").fill("new chat")
        tab.get_by_role("button", name="Senden").click()
        expect(tab.get_by_role("log")).to_contain_text("新しい会話を始めました。")
        expect(tab.get_by_role("button", name="Nicht hilfreich")).to_be_visible()

        config = {"allowed_origins": [docs.url], "visitor_messages_per_hour": 1}
        site.configure(bot, config | {"guest_daily_budget_usd": 5}, "widget_chat")
        script = f'<script src="{german.url}/static/widget.js" data-bot="{bot.username}"></script>'
        docs.pages["/"] = page(script)
        tab.goto(docs.url)
        tab.get_by_role("button", name=f"{bot.username} に質問").click()
        expect(tab.get_by_role("log")).to_contain_text("こんにちは")
        tab.keyboard.type("hi\n")
        expect(tab.get_by_role("button", name="役に立った")).to_be_visible()
        tab.keyboard.type("more\n")
        expect(tab.get_by_role("alert")).to_contain_text("この 1 時間")

    assert errors == []
