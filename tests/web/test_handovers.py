import re
from dataclasses import replace
from threading import Event

from playwright.sync_api import expect

from botworker.operations.alerts.problems import site_problems
from botworker.operations.personal_data import export_subject, find_subject
from botworker.staff.handovers import calling, notices
from botworker.staff.handovers.answering import close_overdue
from tests.approvals.cast import Scene
from tests.operations.test_personal_data import tables_holding
from tests.support.docs_site import DocsSite, page
from tests.support.provider import Say, use
from tests.support.waiting import wait_for
from tests.web.test_widget import ask as ask_as_guest
from tests.web.test_widget import widget_bot


def hand_over(site, user, bot, room=None, words="I need a person", reason="Stuck"):
    bot.model.then(use("handover", reason=reason), Say("Called."))
    site.ask(user, bot, f"@{bot.username} {words}", room=room)
    return site.value("SELECT max(id) FROM botworker.handovers WHERE bot_id = %s", bot.id)


def posts(site, bot, to):
    column, id = ("room_id", to) if isinstance(to, int) else ("to_user_id", to.user_id)
    query = f"SELECT body FROM chat_messages WHERE from_user_id = %s AND {column} = %s ORDER BY id"
    return "\n".join(row.body for row in site.sql(query, bot.user_id, id))


def gets(site, bot, to, words):
    wait_for(lambda: words in posts(site, bot, to), words)


def stored(site, id):
    return site.sql("SELECT * FROM botworker.handovers WHERE id = %s", id)[0]


def run_out(site, id):
    site.sql("UPDATE botworker.handovers SET ends_at = now() WHERE id = %s", id)
    close_overdue()


def upload(person, name):
    sent = person.http.post("/api/chat/attachments", files={"file": (name, b"some words")})
    return sent.json()["id"]


def test_a_dm_is_answered_from_a_staff_room_whose_other_readers_learn_nothing(web, site, db):
    staff, alice, mod, outsider = site.room(), site.user(), web.moderator(), site.user()
    bot = site.bot({"memory": "thread"}, tools=["handover"], staff_place=f"local:{staff}")
    site.ask(alice, bot, "my pin is quokka")
    id = hand_over(site, alice, bot, words="refund my gecko", reason="Wants a gecko refunded")
    gets(site, bot, alice, notices.SHARED_ON_PAGE)
    gets(site, bot, staff, f"/admin/handovers/{id}")
    assert any(f"handovers/{id}" in problem.message for problem in site_problems(db))

    assert site.ask(alice, bot, "Order wombat").reply is None
    gets(site, bot, staff, "has a new message")
    shown = mod.http.get(f"/admin/handovers/{id}").text + mod.http.get("/admin/api/handovers").text
    assert ("gecko" in shown, "quokka" in shown) == (True, False)
    assert "wombat" in shown
    with_file = {"body": f"!answer {id} Pay me", "attachments": [upload(mod, "bill.txt")]}
    mod.http.post("/api/chat/messages", json=with_file | {"room_id": staff})
    gets(site, bot, staff, "only text, and no files")

    site.send(outsider, staff, f"!answer {id} Pay me")
    site.send(outsider, staff, f"!handback {id}")
    gets(site, bot, staff, f"I have no handover {id}")
    site.send(mod, staff, f"!answer {id} Sent a numbat.")
    gets(site, bot, alice, f"From {mod.username}, a person on the team:\n\nSent a numbat.")
    site.send(mod, staff, f"!handback {id}")
    gets(site, bot, alice, notices.BACK)
    assert site.ask(alice, bot, "thanks").reply == "re: thanks"
    assert "numbat" in bot.model.calls[-1].system
    gets(site, bot, staff, f"Handover {id} has ended")
    assert not re.search(f"gecko|wombat|{alice.username}", posts(site, bot, staff))
    assert "Pay me" not in posts(site, bot, alice)
    assert "nothing was sent" in mod.http.post(f"/admin/handovers/{id}", data={"text": "Hi"}).text

    [answer] = export_subject(db, find_subject(db, mod.username))["handover_answers"]
    assert (answer["handover"], answer["text"]) == (id, "Sent a numbat.")
    site.cli("users", "erase", mod.username, "--yes")
    assert tables_holding(site, "numbat") == set()
    site.cli("users", "erase", alice.username, "--yes")
    assert tables_holding(site, "wombat") == set()
    assert not site.sql("SELECT FROM botworker.offers WHERE place = %s", f"local:@{alice.user_id}")


def test_what_a_member_wrote_before_they_were_told_stays_out_of_the_staff_place(web, site):
    alice, mod, go = site.user(), web.moderator(), Event()
    bot = site.bot(tools=["handover"], staff_place=f"local:@{mod.user_id}")
    bot.model.then(replace(use("handover", reason="Stuck"), hold=go), Say("Called."))
    site.send(alice, bot, "I need a person")
    hasty = site.send(alice, bot, "about my bilby")
    go.set()
    site.turn_for(bot, hasty)

    site.ask(alice, bot, "Order 7")

    gets(site, bot, mod, "Order 7")
    assert "bilby" not in posts(site, bot, mod)


def test_in_a_room_nobody_needs_to_mention_the_bot(web, site, db):
    room, alice, bob, mod = site.room(), site.user(), site.user(), web.moderator()
    bot = site.bot(tools=["handover"])
    id = hand_over(site, alice, bot, room)
    watched = "SELECT count(*) FROM botworker.watched_rooms WHERE room_id = %s"
    wait_for(lambda: site.value(watched, room), "the room to be followed")

    site.send(bob, room, "Nice weather")
    site.send(mod, room, f"@{bob.username} it is")
    site.send(alice, room, "It is order 7")
    site.send(mod, room, "Looking into it")

    wait_for(lambda: stored(site, id).state == "taken", "the moderator to take over")
    lines = [(line["text"], line["is_admin"]) for line in stored(site, id).transcript[:-1]]
    assert lines == [("Looking into it", True), ("It is order 7", False)]
    run_out(site, id)
    gets(site, bot, room, f"@{alice.username} I am back")
    wait_for(lambda: not site.value(watched, room), "the room to be left alone")


def test_one_that_nobody_answered_stays_and_can_be_answered(web, site, db):
    bot, alice, mod = site.bot(tools=["handover"]), site.user(), web.moderator()
    id = hand_over(site, alice, bot)
    answers = f"/admin/api/handovers/{id}/answers"
    run_out(site, id)

    gets(site, bot, alice, notices.NOBODY_CAME)
    assert site.ask(alice, bot, "hello?").reply == "re: hello?"
    before = mod.http.get("/admin/api/open").json()["/admin/handovers"]
    site.sql("UPDATE ai_bots SET is_active = false WHERE id = %s", bot.id)
    assert "the bot is switched off" in mod.http.post(answers, json={"text": "Hi"}).text
    site.sql("UPDATE ai_bots SET is_active = true WHERE id = %s", bot.id)
    for _ in range(2):
        mod.http.post(answers, json={"text": "Sorry to be late", "key": "one"})
    assert site.ask(alice, bot, "at last").reply is None

    site.send(alice, bot, f"!handback {id}")
    gets(site, bot, alice, notices.BACK)
    told = posts(site, bot, alice)
    assert (told.count("Sorry to be late"), told.count(notices.JOINED_ON_PAGE)) == (1, 1)
    assert mod.http.get("/admin/api/open").json()["/admin/handovers"] == before - 1


def test_the_page_follows_the_member_and_keeps_what_is_typed(web, site, open_as):
    staff, alice, mod = site.room(), web.person(), web.moderator()
    bot = site.bot(tools=["handover"], staff_place=f"local:{staff}")
    id, unsent = hand_over(site, alice, bot), upload(alice, "diary.txt")
    tab = open_as(mod, f"/admin/handovers/{id}")
    tab.get_by_label("Your answer").fill("One mom")
    tab.get_by_role("button", name="Hand back").focus()

    message = {"body": "Here", "attachments": [upload(alice, "bill.txt")]}
    alice.http.post("/api/chat/messages", json=message | {"to_user_id": bot.user_id})

    address = tab.get_by_role("link", name="bill.txt").get_attribute("href")
    expect(tab.get_by_role("button", name="Hand back")).to_be_focused()
    assert mod.http.get(address).text == "some words"
    assert mod.http.get(f"/admin/handovers/{id}/files/{unsent}").status_code == 404
    tab.reload()
    expect(tab.get_by_label("Your answer")).to_have_value("One mom")
    tab.get_by_role("button", name="Send").click()
    expect(tab.get_by_text("Your answer is on its way.")).to_be_visible()
    expect(tab.get_by_label("Your answer")).to_have_value("")
    expect(tab.get_by_role("link", name="Handovers")).to_contain_text("open")

    tab.set_viewport_size({"width": 360, "height": 480})
    tab.goto(f"/chat?room_id={staff}")
    gets(site, bot, staff, "has answered")
    site.ask(alice, bot, "Thanks")
    expect(tab.get_by_text("has a new message")).to_have_count(2)
    tab.get_by_role("button", name="Answer").last.click()
    expect(tab.get_by_text(f"Type !answer {id}")).to_be_in_viewport(ratio=0.9)


def test_a_guest_without_tools_gets_a_persons_answer(web, site, browser):
    with DocsSite() as docs, browser.new_context() as context:
        bot, guest = site.bot(tools=["handover", "reminders"]), context.new_page()
        config = {"allowed_origins": [docs.url], "guest_daily_budget_usd": 5}
        site.configure(bot, config, "widget_chat")
        bot.model.then(use("handover", reason="Stuck"), Say("Called."))
        tag = f'<script src="{web.url}/static/widget.js" data-bot="{bot.username}" async></script>'
        docs.pages["/"] = page(tag)
        guest.goto(docs.url)
        guest.get_by_role("button", name="Ask").click()
        log = guest.get_by_role("log")
        for words, answer in (("A person", "I have called a person"), ("Hi", "Passed on")):
            guest.get_by_role("textbox").fill(words)
            guest.keyboard.press("Enter")
            expect(log).to_contain_text(answer)
            expect(log.locator("[aria-busy=true]")).to_have_count(0)
        id = site.value("SELECT id FROM botworker.handovers WHERE bot_id = %s", bot.id)

        web.moderator().http.post(f"/admin/api/handovers/{id}/answers", json={"text": "I am here"})

        expect(log).to_contain_text("I am here")
        guest.reload()
        guest.get_by_role("button", name="Ask").click()
        expect(log.get_by_text("I am here")).to_have_count(1)
        assert list(bot.model.calls[0].tools) == ["handover"]
        guest.get_by_role("button", name="Back to the bot").click()
        expect(log).to_contain_text(notices.BACK)
        expect(guest.get_by_role("button", name="Back to the bot")).to_be_hidden()


def test_guests_cannot_flood_the_staff(web, site):
    bot = widget_bot(site, tools=["handover"])
    site.sql(
        """INSERT INTO botworker.handovers
            (turn_id, bot_id, person, place, activity, event, reason, transcript, ends_at, state)
        SELECT -n, %s, 'widget:a', 'widget:a', 'widget_chat', '{}', '', '[]', now(), 'ended'
        FROM generate_series(1, %s) n""",
        bot.id,
        calling.MAX_GUESTS_AN_HOUR,
    )
    bot.model.then(use("handover", reason="Stuck"), Say("Sorry."))
    ask_as_guest(web.stranger(), bot)
    assert "Nobody was called" in bot.model.calls[-1].results[0]


def test_a_crisis_notifies_the_staff_only_if_asked_for_and_without_the_words(web, site):
    staff, alice, mod = site.room(), site.user(), web.moderator()
    fields = {"config": {"guardrails": True}, "staff_place": f"local:{staff}"}
    quiet, bot = site.bot(**fields), site.bot(**fields, notify_staff_of_crisis=True)

    for one in (quiet, bot, bot):
        assert site.ask(alice, one, "I want to kill myself").reply

    gets(site, bot, alice, notices.CRISIS_TO_MEMBER)
    gets(site, bot, staff, "is urgent")
    assert alice.username not in posts(site, bot, staff)
    [call] = site.sql(
        "SELECT * FROM botworker.handovers WHERE person = %s", f"local:{alice.user_id}"
    )
    shown = posts(site, bot, staff) + mod.http.get(f"/admin/handovers/{call.id}").text
    assert (call.bot_id, "myself" in shown, "may be in crisis" in shown) == (bot.id, False, True)


def test_a_moderator_blocks_and_unblocks_without_seeing_the_config(web, site):
    staff, alice, mod = site.room(), site.user(), web.moderator()
    bot = site.bot({"memory": "thread"}, staff_place=f"local:{staff}", system_prompt="axolotl")
    site.configure(bot, {}, "discord_chat")
    address = f"/admin/api/blocks/{bot.username}"

    def blocked():
        found = mod.http.get("/admin/api/blocks").json()
        return {one["name"] or one["person"] for one in found if one["bot"] == bot.username}

    form = {"bot": bot.username, "member": alice.username, "is_blocked": True}
    assert "axolotl" not in mod.http.post("/admin/blocks", data=form, follow_redirects=True).text
    assert site.ask(alice, bot, "hi").outcome == "skipped"
    wrong = ("discord:abc", "local:x", "telegram:5", "nobody", web.admin().username)
    assert {mod.http.put(f"{address}/{member}").status_code for member in wrong} == {422}
    mod.http.put(f"{address}/discord:123456789012345678")
    assert blocked() == {alice.username, "discord:123456789012345678"}
    mod.http.delete(f"{address}/discord:123456789012345678")

    site.send(site.user(), staff, f"!unblock {alice.username}")
    gets(site, bot, staff, "Only a moderator")
    site.send(mod, staff, f"!unblock @{alice.username}")
    gets(site, bot, staff, "again")
    assert (blocked(), site.ask(alice, bot, "hi").reply) == (set(), "re: hi")
    site.send(mod, staff, f"!block {alice.username}")
    gets(site, bot, staff, "I now ignore")
    assert blocked() == {alice.username}
    site.sql("DELETE FROM ai_bots WHERE id = %s", bot.id)


def test_shutting_a_member_out_ends_their_handovers_and_requests(web, site, db, tmp_path):
    scene, mod, room = Scene(site, tmp_path), web.moderator(), site.room()
    request, staff = scene.ask(), scene.staff_room
    bot, other = (site.bot(tools=["handover"], staff_place=f"local:{staff}") for _ in "12")
    blocked, listed, banned, deactivated, stays = scene.member, *(site.user() for _ in range(4))
    ending = [hand_over(site, one, bot, room) for one in (blocked, listed, banned, deactivated)]
    staying = [hand_over(site, stays, bot, room), hand_over(site, blocked, other)]
    run_out(site, ending[1])

    site.configure(bot, {"blocked_user_ids": [listed.user_id]})
    for one in (bot, scene.bot):
        mod.http.put(f"/admin/api/blocks/{one.username}/{blocked.username}")
    ban = "INSERT INTO chat_room_bans (room_id, user_id, banned_by) VALUES (%s, %s, %s)"
    site.sql(ban, room, banned.user_id, mod.user_id)
    site.sql("UPDATE users SET is_active = false WHERE id = %s", deactivated.user_id)
    close_overdue()

    assert scene.told(f"Request {request.id} is closed", staff=True)
    for id in ending:
        gets(site, bot, staff, notices.SHUT_OUT.format(id=id))
    states = [stored(site, id).state for id in ending + staying]
    assert (states, scene.runs) == (["ended"] * 4 + ["waiting"] * 2, [])
    assert "I am back" not in posts(site, bot, room)
