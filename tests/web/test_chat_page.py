"""The chat in a browser."""

import re
from threading import Event

from playwright.sync_api import expect

from tests.support.provider import Say
from tests.web.conftest import PASSWORD
from tests.web.test_chat import MANY, MESSAGES
from tests.web.test_handovers import upload

PATIENCE = 30_000


def test_chatting_with_a_bot_by_keyboard(web, site, open_as):
    alice, bot, room, go = web.person(), site.bot(name="Castor"), site.room(), Event()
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

    working = page.get_by_text("Castor is working")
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
    assert "CancelledError" not in web.process.logs()
    site.sql(MANY, alice.user_id, room, 120)
    web.process.start().ready()
    expected = [str(n) for n in (*range(1, 71), *range(1, 121))]
    expect(bodies).to_have_text(expected, timeout=PATIENCE)


def test_a_send_whose_answer_was_lost_is_posted_once_and_a_draft_outlives_a_reload(
    web, site, open_as
):
    bot = site.bot(name="Captain Flint")
    bot.model.then(Say("See https://x.example/a_(b)."))
    page = open_as(web.person(), f"/chat?to_user_id={bot.user_id}")
    box = page.get_by_label("Message", exact=True)
    page.route("**/messages", lambda route: (route.fetch(), route.abort()), times=1)
    box.fill("hello")
    box.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")

    page.reload()
    expect(box).to_have_value("hello")
    box.press("Enter")

    expect(box).to_have_value("")
    expect(page.get_by_role("log").locator("strong").last).to_have_text("Captain Flint")
    expect(page.locator(".body a")).to_have_attribute("href", "https://x.example/a_(b)")
    assert len(site.turns(bot)) == 1
    page.get_by_role("button", name="Not helpful").click()
    page.get_by_label("What was wrong?").fill("Too short")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Thank you.")).to_be_visible()
    page.reload()
    expect(page.get_by_role("button", name="Not helpful")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_label("What was wrong?")).to_have_value("Too short")


def test_a_tab_goes_to_the_login_page_when_someone_else_logs_in(web, site, open_as):
    alice, bob = web.person(), web.person("bob")
    page = open_as(alice, f"/chat?to_user_id={bob.user_id}")
    page.get_by_label("Message", exact=True).fill("unsent")
    csrf = page.locator("meta[name=csrf]").get_attribute("content")

    page.context.request.post("/logout", form={"csrf": csrf})
    page.context.request.post("/login", form={"username": bob.username, "password": PASSWORD})

    expect(page.get_by_role("button", name="Log in")).to_be_visible()


def test_unread_marks_search_and_a_ban_are_shown(web, site, open_as):
    alice, away, third, room = web.person(), site.user("carol"), site.user("dave"), site.room()
    site.send(away, alice, "A DM about an aardvark")
    site.send(away, third, "Another aardvark, in private")
    ban = """INSERT INTO chat_room_bans (room_id, user_id, banned_by, reason)
        VALUES (%s, %s, %s, 'Spam')"""
    site.sql(ban, room, alice.user_id, away.user_id)
    page = open_as(alice, f"/chat?room_id={room}")
    link = page.get_by_role("link", name=away.username)
    expect(page.locator("#unavailable")).to_contain_text(
        "until an admin lifts the ban. The reason: Spam"
    )
    expect(link).to_contain_text("1 unread")

    with page.expect_response("**/read"):
        link.click()
    page.goto(f"/chat?room_id={room}")
    expect(link).not_to_contain_text("unread")
    page.get_by_role("button", name="Find").click()
    page.keyboard.type("aardvark")
    expect(page.locator("#found .body")).to_have_text(["A DM about an aardvark"])
    page.get_by_role("searchbox").fill(third.username)
    page.get_by_role("link", name=f"Write to {third.username}").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(third.username)


def test_find_pages_through_every_match_and_opens_one_which_its_writer_deletes(web, site, open_as):
    alice, room = web.person(), site.room()
    sent = {"room_id": room, "body": "In Berlin", "attachments": [upload(alice, "WiFi_5%.txt")]}
    alice.http.post(MESSAGES, json=sent)
    for number in range(31):
        site.send(alice, room, f"Berlin has wifi, says {number}")
    site.sql(MANY, alice.user_id, room, 120)
    queries = ("berlin i_5%", "berlin w_fi", "“has wifi” 30", '"wifi has"', " ")
    found = [alice.http.get("/api/chat/search", params={"q": q}).json() for q in queries]
    assert [len(one["messages"]) for one in found] == [1, 0, 1, 0, 0]

    page = open_as(alice, f"/chat?room_id={room}")
    page.get_by_role("button", name="Find").click()
    page.keyboard.type("wifi berlin")
    page.get_by_role("button", name="Show older results").click()
    expect(page.locator("#found article")).to_have_count(32)
    page.keyboard.press("Enter")
    hit = page.locator("#log article", has_text="says 0")
    expect(hit).to_be_focused()
    expect(hit).to_be_in_viewport()

    for key in ("Tab", "Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_text("says 0")).to_have_count(0)
    site.send(alice, room, "the newest")
    page.get_by_role("button", name="Jump to latest").click()
    expect(page.get_by_text("the newest")).to_be_in_viewport()


def test_files_are_sent_as_listed_and_a_growing_answer_leaves_the_scroll_alone(web, site, open_as):
    alice, bot, go = web.person(), site.bot({"memory": "thread"}), Event()
    page, held = open_as(alice, f"/chat?to_user_id={bot.user_id}"), []
    box, scroller = page.get_by_label("Message", exact=True), page.locator("#scroller")

    def attach(content, *names):
        files = [{"name": name, "mimeType": "text/plain", "buffer": content} for name in names]
        page.locator("#picker").set_input_files(files)

    box.fill("/chat remember this")
    attach(b"words", "kept.txt")
    attach(bytes(range(256)), "a.bin", "b.bin", "c.bin")
    for name in ("a.bin", "b.bin", "c.bin"):
        expect(page.get_by_role("alert")).to_contain_text(name)
    page.reload()
    expect(page.locator("#files li")).to_have_text(["kept.txt×"])
    page.route("**/attachments", lambda route: held.append(route))
    attach(b"words", "removed.txt")
    box.press("Enter")
    expect(page.locator("#send")).to_have_text("Sending…")
    page.get_by_role("button", name="Remove removed.txt").click()
    expect(page.locator("#log .chip")).to_have_text(["kept.txt (1 kB)"])
    expect(page.get_by_role("log")).to_contain_text("a note can hold only text")
    held[0].abort()

    start = "\n\n".join(f"Line {number}" for number in range(60))
    bot.model.then(Say(f"{start}\n\n{start}\n\nThe end", pause=(start, go)))
    box.fill("go on")
    box.press("Enter")
    expect(page.get_by_text("Line 58")).to_be_in_viewport()
    top = scroller.evaluate("box => box.scrollTop -= 30")
    go.set()
    expect(page.get_by_role("log")).to_contain_text("The end")
    assert scroller.evaluate("box => box.scrollTop") == top

    room = site.room()
    page.goto(f"/chat?room_id={room}")
    expect(page.locator("#about-bots")).to_contain_text(re.compile(r"Write @\w+ /chat help"))
    helped = site.ask(alice, bot, f"@{bot.username} /chat help", room=room).reply
    assert f"`@{bot.username} /chat help`" in helped
