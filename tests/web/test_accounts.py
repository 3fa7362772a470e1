import re

from playwright.sync_api import expect

from tests.web.conftest import PASSWORD
from tests.web.test_admin_site import can_log_in, secret_in


def join(web, link, username, password=PASSWORD):
    form = {"username": username, "password": password}
    return web.stranger().post(link[link.index("/join/") :], data=form)


def test_an_invitation_lets_in_as_many_as_it_says_until_it_is_revoked(web, site):
    admin = web.admin()
    link = secret_in(admin.http.post("/admin/users/invitations", data={"uses": "2"}))
    names = [f"{letter}_{admin.username}" for letter in "abc"]

    tries = [admin.username + "!", names[0], names[0], names[1], names[2]]
    assert [join(web, link, name).status_code for name in tries] == [422, 303, 303, 303, 404]

    another = admin.http.post("/admin/api/invitations", json={"uses": 50}).json()["url"]
    newest = admin.http.get("/admin/api/invitations").json()[-1]
    admin.http.delete(f"/admin/api/invitations/{newest['id']}")
    assert "was revoked" in join(web, another, names[2]).text
    found = admin.http.get("/admin/api/users", params={"q": f"_{admin.username}"}).json()
    assert [(one["username"], one["is_admin"]) for one in found] == [(n, False) for n in names[:2]]


def test_a_reset_link_works_once_and_lifts_the_lockout(web):
    alice, http = web.person(), web.stranger()
    for _ in range(6):
        locked = http.post("/login", data={"username": alice.username, "password": "wrong"})
    link = web.admin().http.post(f"/admin/api/users/{alice.username}/reset-link").json()["url"]

    first, second = (join(web, link, "", new).status_code for new in ("a new one", "another one"))

    again = http.post("/login", data={"username": alice.username, "password": "a new one"})
    assert (locked.status_code, first, second, again.status_code) == (429, 303, 404, 303)


def test_disabling_ends_sessions_for_good(web):
    alice, admin = web.person(), web.admin()
    for is_active in (False, True):
        admin.http.put(f"/admin/api/users/{alice.username}", json={"is_active": is_active})

    assert alice.http.get("/api/chat/rooms").status_code == 401


def test_a_form_that_is_sent_twice_acts_once_and_shows_the_same_secret(web, site):
    admin = web.admin()
    key = {"once": re.search(r'name="once" value="(\w+)"', admin.http.get("/admin/users").text)[1]}
    who = {"username": f"twice_{admin.username}"}
    for path, form in (("users", who), ("users/password", who), ("tokens", {"name": "Twice"})):
        first, second = (
            secret_in(admin.http.post(f"/admin/{path}", data=form | key)) for _ in "12"
        )
        assert first == second
        assert path == "tokens" or can_log_in(web, who["username"], first)

    tokens = "SELECT id FROM botworker.credentials WHERE user_id = %s AND kind = 'token'"
    [(token,)] = site.sql(tokens, admin.user_id)
    assert [admin.http.post(f"/admin/tokens/{token}/revoke").status_code for _ in "12"] == [303] * 2


def test_a_member_changes_their_password_ends_a_session_and_exports(web, site, open_as):
    alice = web.person()
    site.ask(alice, site.bot(system_prompt="The operator's secret."), "my own words")
    exported = alice.http.get("/account/export").text
    assert ("my own words" in exported, "operator's secret" in exported) == (True, False)
    page = open_as(alice, "/account")

    page.get_by_role("button", name="End A browser").click()
    for current, said in (("wrong", "not your password"), (PASSWORD, "password is changed")):
        page.get_by_label("Current password").fill(current)
        page.get_by_label("New password").fill("only I know it")
        page.get_by_role("button", name="Change password").click()
        expect(page.get_by_role("main")).to_contain_text(said)

    assert alice.http.get("/api/chat/rooms").status_code == 401
    assert can_log_in(web, alice.username, "only I know it")


def test_refused_passwords_lock_nobody_out_and_add_no_login(web, site):
    admin, http = web.admin(), web.stranger()
    link = admin.http.post("/admin/api/invitations", json={}).json()["url"]
    form = {"username": f"late_{admin.username}"}
    path = link[link.index("/join/") :]
    for _ in range(7):
        assert "Use at least 8" in http.post(path, data=form | {"password": "short"}).text
    assert "first 36 characters fit" in http.post(path, data=form | {"password": "ä" * 40}).text
    assert http.post(path, data=form | {"password": PASSWORD}).status_code == 303

    change = admin.http.post("/account/password", data={"current": PASSWORD, "password": "short"})
    logins = "SELECT count(*) FROM botworker.credentials WHERE user_id = %s"
    assert (change.status_code, site.value(logins, admin.user_id)) == (422, 1)

    from_an_old_tab = admin.http.post("/logout", headers={"X-CSRF-Token": "old"})
    assert (from_an_old_tab.status_code, site.value(logins, admin.user_id)) == (303, 0)
