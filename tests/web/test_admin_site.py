"""Status, users, rooms and tokens."""

import re
from contextlib import closing

from playwright.sync_api import expect

from botworker.core.event import Role
from botworker.web.navigation import links_for
from tests.budget.test_weekly_budget import record_spend
from tests.support.provider import Say, use
from tests.support.waiting import wait_for
from tests.web.conftest import Web


def secret_in(response):
    return re.search(r'class="secret">([^<]+)', response.text)[1]


def can_log_in(web, username, password):
    form = {"username": username, "password": password}
    return web.stranger().post("/login", data=form).status_code == 303


def test_status_shows_a_process_that_fell_silent(web, site):
    http = web.admin().http
    site.sql(
        "INSERT INTO botworker.processes VALUES ('beat', 'gone', 1, '{}', now() - '1h'::interval)"
    )
    page = http.get("/admin/status", headers={"Host": "localhost:8000"}).text
    site.sql("DELETE FROM botworker.processes WHERE host = 'gone'")
    assert ">stale<" in page
    assert "http://localhost:5555/" in page


def test_the_reload_button_finds_a_bot_that_was_added_with_triggers_off(own_site):
    own_site.start("listener")
    with closing(Web(own_site)) as web:
        admin, first = web.admin(), own_site.bot()
        own_site.send(admin, first, "Load the list")
        wait_for(lambda: own_site.turns(first), "the listener to load the list")
        own_site.sql("SET session_replication_role = replica")
        hidden = own_site.bot()
        own_site.sql("RESET session_replication_role")

        admin.http.post("/admin/status/reload-bots")

        own_site.send(admin, hidden, "Hello")
        assert wait_for(lambda: own_site.turns(hidden), "the new bot's turn")


def test_the_listener_restarts_in_place_and_a_board_is_read_only(own_site):
    with closing(Web(own_site)) as web:
        admin = web.admin()
        assert admin.http.post("/admin/status/restart-listener").status_code == 409
        [listener] = own_site.start("listener")
        bot = own_site.bot()
        own_site.send(admin, bot, "Before")
        wait_for(lambda: own_site.turns(bot), "the listener to listen")
        admin.http.post("/admin/status/restart-listener")
        wait_for(lambda: "restarting" in listener.logs(), "the restart")
        own_site.send(admin, bot, "Meanwhile")
        wait_for(lambda: len(own_site.turns(bot)) == 2, "the second turn")
        assert listener.status == "running"

        own_site.sql("UPDATE botworker.installation SET owns_chat_tables = false")
        for path in ("/admin/users", "/admin/rooms"):
            assert f'method="post" action="{path}' not in admin.http.get(path).text
            assert admin.http.post(path, data={"name": "x", "username": "x"}).status_code == 409


def test_a_user_is_created_reset_and_disabled(web):
    admin = web.admin()
    who = {"username": f"new_{admin.username}"}
    first = secret_in(admin.http.post("/admin/users", data=who))
    assert "is taken" in admin.http.post("/admin/users", data=who).text
    short = admin.http.post("/admin/users/password", data=who | {"password": "x"})
    assert "Use at least 8 characters" in short.text
    second = secret_in(admin.http.post("/admin/users/password", data=who))
    assert not can_log_in(web, who["username"], first)
    assert can_log_in(web, who["username"], second)
    admin.http.post("/admin/users/enabled", data=who | {"enabled": "False"})
    assert not can_log_in(web, who["username"], second)


def test_an_admin_cannot_disable_themselves(web):
    admin = web.admin()
    form = {"username": admin.username.upper(), "enabled": "False"}
    assert admin.http.post("/admin/users/enabled", data=form).status_code == 409


def test_a_ban_keeps_a_bot_out_until_it_is_lifted(web, site):
    admin, bot = web.admin(), site.bot()
    name = f"Den of {admin.username}"
    admin.http.post("/admin/rooms", data={"name": name})
    assert "is taken" in admin.http.post("/admin/rooms", data={"name": name.upper()}).text
    room = site.value("SELECT id FROM chat_rooms WHERE name = %s", name)
    admin.http.post("/admin/rooms/bans", data={"room_id": room, "username": bot.username})
    assert site.ask(admin, bot, f"@{bot.username} hi", room=room).reply is None
    ban = site.value("SELECT id FROM chat_room_bans WHERE room_id = %s", room)
    admin.http.post(f"/admin/rooms/bans/{ban}/lift")
    assert site.ask(admin, bot, f"@{bot.username} hi", room=room).reply
    admin.http.post(f"/admin/rooms/{room}/open", data={"is_open": "False"})
    assert not site.value("SELECT is_active FROM chat_rooms WHERE id = %s", room)


def test_a_token_is_shown_once_and_works_until_revoked(web, site):
    admin = web.admin()
    secret = secret_in(admin.http.post("/admin/tokens", data={"name": "Prometheus"}))
    assert secret not in admin.http.get("/admin/tokens").text
    bearer = {"Authorization": f"Bearer {secret}"}
    assert web.stranger().get("/metrics", headers=bearer).status_code == 200
    newest = "SELECT max(id) FROM botworker.credentials WHERE user_id = %s"
    admin.http.post(f"/admin/tokens/{site.value(newest, admin.user_id)}/revoke")
    assert web.stranger().get("/metrics", headers=bearer).status_code == 401


def test_a_refused_token_form_keeps_its_limit(web, site):
    bot = site.bot()
    page = web.admin().http.post("/admin/tokens", data={"name": " ", "bot_ids": [bot.id]}).text
    assert re.findall(r'name="bot_ids" value="(\d+)" checked', page) == [str(bot.id)]
    assert '<details class="field" open>' in page


def test_a_room_is_renamed_unless_the_name_is_taken(web, site):
    http, room, other = web.admin().http, site.room(), site.room()
    name_of = "SELECT name FROM chat_rooms WHERE id = %s"
    form = {"name": site.value(name_of, other).upper(), "description": "What I typed"}
    refused = http.post(f"/admin/rooms/{room}/name", data=form).text
    assert ("is taken" in refused, "What I typed" in refused) == (True, True)
    http.post(f"/admin/rooms/{room}/name", data={"name": f" Porch {room} "})
    assert site.value(name_of, room) == f"Porch {room}"


def test_reminders_are_seen_and_cancelled_by_their_member_and_by_admins(web, site):
    alice, other, admin = web.person(), web.person(), web.admin().http
    bot = site.bot(tools=["reminders"])
    for words in ("feed the cat", "<b>call Bo</b>"):
        bot.model.then(use("reminders__add", text=words, in_minutes=60), Say())
        site.ask(alice, bot, "remind me")

    def pending():
        return [r["id"] for r in admin.get(f"/admin/api/reminders?q={alice.username}").json()]

    first, second = pending()
    assert "&lt;b&gt;call Bo" in admin.get(f"/admin/reminders?q={alice.username}").text
    assert ["the cat" in one.http.get("/account").text for one in (alice, other)] == [True, False]
    other.http.post(f"/account/reminders/{first}/cancel")
    assert pending() == [first, second]
    alice.http.post(f"/account/reminders/{first}/cancel")
    assert [admin.post(f"/admin/reminders/{second}/cancel").status_code for _ in "12"] == [303] * 2
    assert pending() == []


def test_status_does_not_say_that_all_is_well_above_an_open_alert(web, site):
    bot = site.bot(weekly_budget_usd=1)
    record_spend(site, bot, 1)
    http = web.admin().http
    page = wait_for(
        lambda: re.search(r"<h1>.*open alert.*</h1>", http.get("/admin/status").text), "it"
    )
    assert "All running" not in page.string


def test_a_bad_file_stops_no_other_and_deleting_a_base_names_its_bots(web, site, open_as):
    admin = web.admin()
    base = f"base-{admin.user_id}"
    admin.http.post("/admin/api/knowledge", json={"name": base})
    bot, page, asked = site.bot(knowledge=base), open_as(admin, f"/admin/knowledge/{base}"), []
    sizes = {"a.md": 1, "huge.md": 2_100_000, "z.md": 1}
    files = [{"name": n, "mimeType": "a/b", "buffer": b"Dogs " * k} for n, k in sizes.items()]
    page.get_by_label("Upload files").set_input_files(files)
    page.get_by_role("button", name="Upload", exact=True).click()
    expect(page.get_by_role("alert")).to_have_text(
        "2 of 3 files were uploaded. huge.md: It is larger than 10 MB."
    )

    page.once("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    page.get_by_text("Settings", exact=True).click()
    page.get_by_role("button", name="Delete this base").click()
    page.wait_for_url("**/admin/knowledge")
    assert f"@{bot.username}" in asked[0]
    site.sql("DELETE FROM ai_bots WHERE id = %s", bot.id)


def test_an_admin_reaches_every_page_in_two_clicks_and_sees_what_waits(web, site):
    http, bot = web.admin().http, site.bot(activity="discord_chat", is_active=False)
    site.sql("INSERT INTO botworker.places VALUES (%s, 'discord:31', 'requested')", bot.id)

    def links_on(path):
        rows = re.findall(r"<nav.*?</nav>", http.get(path).text.partition("<main")[0], re.S)
        return [re.findall(r'href="([^"]+)"', row) for row in rows]

    [sections] = links_on("/account")
    reached = {path for section in sections for row in links_on(section) for path in row}
    assert reached == {link.path for link in links_for(Role.ADMIN)}
    assert http.get("/admin/api/open").json()["/admin/places"] >= 1
    assert re.search(r'Moderation <span [^>]*">[1-9]', http.get("/account").text)
