import json
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from botworker.engine.spending import GUESTS_NOTICE
from tests.support.docs_site import DocsSite, page
from tests.support.provider import Say

ORIGIN = "https://docs.example.com"


def widget_bot(site, origin=ORIGIN, tools=("reminders", "tests.tools.custom_tools:Note"), **config):
    bot = site.bot(tools=list(tools))
    config = {"allowed_origins": [origin], "guest_daily_budget_usd": 5} | config
    site.configure(bot, config, "widget_chat")
    return bot


def ask(http, bot, visitor=None, origin=ORIGIN):
    body = {"visitor": visitor or secrets.token_hex(16), "key": secrets.token_hex(16), "text": "hi"}
    response = http.post(f"/widget/{bot.username}/messages", json=body, headers={"Origin": origin})
    return json.loads(response.text.splitlines()[-1]).get("html", response.status_code)


def test_it_is_off_by_default_and_answers_only_listed_origins(web, site):
    bot, http = widget_bot(site), web.stranger()

    assert ask(http, site.bot()) == ask(http, bot, origin=f"{ORIGIN}.evil.example") == 403
    assert (ask(http, bot), bot.model.calls[0].tools) == ("<p>re: hi</p>\n", {})


def test_each_guest_and_each_address_has_a_limit(web, site):
    bot = widget_bot(site, visitor_messages_per_hour=2, address_messages_per_hour=3)
    http, visitor = web.stranger(), secrets.token_hex(16)

    refused = [ask(http, bot, one) == 429 for one in (visitor, visitor, visitor, None, None)]

    assert (refused, ask(web.stranger(), bot)) == (
        [False, False, True, False, True],
        "<p>re: hi</p>\n",
    )


def test_guests_together_cannot_pass_their_cap_and_members_go_on(web, site):
    bot = widget_bot(site, guest_daily_budget_usd=0.35)
    bot.model.always(Say("Dear.", output_tokens=1000, delay=0.2))

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda http: ask(http, bot), [web.stranger() for _ in range(8)]))

    assert (sum(GUESTS_NOTICE in answer for answer in answers), float(site.spent(bot))) == (5, 0.3)
    assert site.ask(site.user(), bot, "hi").reply == "Dear."


def test_a_guest_chats_by_keyboard_on_a_phone_from_another_origin(web, site, browser):
    gate = threading.Event()
    with DocsSite() as docs, browser.new_context(viewport={"width": 360, "height": 640}) as context:
        bot, guest = widget_bot(site, docs.url), context.new_page()
        words = "See [the docs](https://x.example/a) <img src=x> now."
        bot.model.then(Say(words, pause=("See [the docs](https://x.example/a)", gate)))
        tag = f'<script src="{web.url}/static/widget.js" data-bot="{bot.username}" async></script>'
        docs.pages["/"] = page(f"<h1>Docs</h1>{tag}")
        guest.goto(docs.url)
        guest.get_by_role("button", name="Ask").wait_for()
        for key in ("Tab", "Enter", "h", "i", "Enter"):
            guest.keyboard.press(key)
        expect(guest.get_by_role("log")).to_contain_text("See")

        guest.reload()
        guest.get_by_role("button", name="Ask").click()
        gate.set()

        expect(guest.get_by_role("log")).to_contain_text("<img src=x> now.")
        expect(guest.get_by_role("link", name="the docs")).to_have_attribute(
            "href", "https://x.example/a"
        )
        assert (len(bot.model.calls), guest.get_by_role("dialog").bounding_box()["width"]) == (
            1,
            360,
        )
        guest.get_by_role("button", name="Not helpful").press("Enter")
        expect(guest.get_by_role("button", pressed=True)).to_have_text("👎")
        guest.reload()
        guest.get_by_role("button", name="Ask").click()
        expect(guest.get_by_role("button", pressed=True)).to_have_text("👎")
        [poor] = web.admin().http.get(f"/admin/api/ai-bots/{bot.id}/poor-answers").json()
        assert (poor["member"], poor["question"], poor["answer"]) == ("guest", "hi", words)
        others = {"visitor": "0" * 32, "key": site.turns(bot)[0].event["key"], "rating": "up"}
        path, origin = f"/widget/{bot.username}/ratings", {"Origin": docs.url}
        assert web.stranger().post(path, json=others, headers=origin).status_code == 404
        guest.keyboard.press("Escape")
        expect(guest.get_by_role("button", name="Ask")).to_be_focused()


def test_two_tabs_share_one_conversation_and_say_when_the_bot_is_off(web, site, browser):
    with DocsSite() as docs, browser.new_context() as context:
        bot, tabs = widget_bot(site, docs.url), [context.new_page(), context.new_page()]
        tag = f'<script src="{web.url}/static/widget.js" data-bot="{bot.username}" async></script>'
        docs.pages["/"] = page(tag)

        def say(tab, words):
            tab.get_by_label("Message", exact=True).fill(words)
            tab.keyboard.press("Enter")

        for tab in tabs:
            tab.goto(docs.url)
            tab.get_by_role("button", name="Ask").click()
        for tab, words in zip(tabs, ("one", "two"), strict=True):
            say(tab, words)
            expect(tab.get_by_role("log")).to_contain_text(f"re: {words}")
        tabs[0].reload()
        tabs[0].get_by_role("button", name="Ask").click()
        expect(tabs[0].locator(".guest")).to_have_text(["one", "two"])
        expect(tabs[1].locator(".guest")).to_have_count(2)

        site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)
        say(tabs[0], "three")
        expect(tabs[0].get_by_role("alert")).to_contain_text("switched off")
        expect(tabs[0].get_by_label("Message", exact=True)).to_have_value("three")
