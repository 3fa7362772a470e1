"""Status, users, rooms and tokens."""

import re
from contextlib import closing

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
    assert "must have 8 characters" in short.text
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
