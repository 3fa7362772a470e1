"""The chat in a browser."""

from threading import Event

from playwright.sync_api import expect

from tests.support.provider import Say
from tests.web.test_chat import MANY

PATIENCE = 30_000


def test_chatting_with_a_bot_by_keyboard(web, site, open_as):
    alice, bot, room, go = web.person(), site.bot(), site.room(), Event()
    bot.username = "twin_b"
    for account, name in [(site.bot(), "twin_a"), (bot, bot.username)]:
        site.sql("UPDATE users SET username = %s WHERE id = %s", name, account.user_id)
    hostile = "<img src=x onerror=alert(1)> [a](javascript:alert(1))"
    reply = f"{hostile} [b](https://example.org)\n\n```\n<b>code</b>\n```\n\n|n|\n|-:|\n|1|"
    bot.model.then(Say(reply, hold=go))
    page = open_as(alice, f"/chat?room_id={room}")
    box = page.get_by_label("Message", exact=True)
    expect(box).to_be_focused(timeout=PATIENCE)
    page.keyboard.type("@twin")
    expect(page.get_by_role("option")).to_have_count(2)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("<i>hi</i>")
    expect(box).to_have_value(f"@{bot.username} \n<i>hi</i>")
    page.keyboard.press("Enter")

    working = page.get_by_text(f"{bot.username} is working")
    expect(working).to_be_visible(timeout=PATIENCE)
    go.set()
    bodies = page.locator(".body")
    expect(bodies).to_contain_text(["<i>hi</i>", hostile], timeout=PATIENCE)
    expect(bodies).to_have_count(2)
    expect(bodies.locator("pre")).to_have_text("<b>code</b>")
    expect(bodies.locator("img, i, b")).to_have_count(0)
    expect(bodies.locator("a")).to_have_attribute("rel", "noopener noreferrer nofollow")
    expect(working).to_be_hidden(timeout=PATIENCE)

    box.fill("x" * 16_001)
    box.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The limit is 16,000")
    expect(box).to_have_value("x" * 16_001)


def test_scrolling_back_and_a_restart_leave_each_message_once(web, site, open_as):
    alice, room = web.person(), site.room()
    site.sql(MANY, alice.user_id, room, 70)
    page = open_as(alice, f"/chat?room_id={room}")
    bodies = page.locator(".body")
    expect(bodies).to_have_count(50, timeout=PATIENCE)
    page.locator("#scroller").evaluate("box => box.scrollTop = 0")
    expect(bodies).to_have_count(70, timeout=PATIENCE)
    expect(bodies.nth(20)).to_be_in_viewport()

    web.process.stop()
    site.sql(MANY, alice.user_id, room, 120)
    web.process.start().ready()
    expected = [str(n) for n in (*range(1, 71), *range(1, 121))]
    expect(bodies).to_have_text(expected, timeout=PATIENCE)
