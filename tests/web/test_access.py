import re

import pytest

from botworker import database
from botworker.accounts import people
from botworker.accounts.credentials import create_token, list_tokens, revoke
from botworker.accounts.passwords import is_correct
from botworker.core.errors import BotworkerError
from tests.web.conftest import PASSWORD, PHP_HASH, Web


def status_of(http, method, path, **options):
    with http.stream(method, path, **options) as response:
        to_login = response.headers.get("location", "").startswith("/login")
        return 401 if to_login else response.status_code


def log_in(http, username, password=PASSWORD, **more):
    return http.post("/login", data={"username": username, "password": password, **more})


def test_the_probes_need_no_login(web):
    assert [web.stranger().get(path).status_code for path in ("/healthz", "/readyz")] == [200, 200]


def test_a_login_sets_a_guarded_cookie_and_stays_on_this_site(web):
    user = web.person()
    for target, location in (("/chat?x=1", "/chat?x=1"), ("//a.example", "/"), ("/\\a", "/")):
        response = log_in(web.stranger(), user.username.upper(), next=target)
        assert response.headers["location"] == location
    assert "HttpOnly" in response.headers["set-cookie"]
    assert "SameSite=lax" in response.headers["set-cookie"]
    assert "default-src 'none'" in response.headers["content-security-policy"]


def test_system_and_disabled_users_cannot_log_in(web, site):
    bot, user = site.bot(), web.person()
    site.sql("UPDATE users SET password_hash = %s WHERE id = %s", PHP_HASH, bot.user_id)
    site.sql("UPDATE users SET is_active = false WHERE id = %s", user.user_id)

    for name in (bot.username, user.username, site.user().username, "nobody"):
        assert log_in(web.stranger(), name).status_code == 401
    assert status_of(user.http, "GET", "/chat") == 401


def test_wrong_passwords_are_throttled_without_locking_others_out(web):
    user, guesser = web.person(), web.stranger()

    statuses = [log_in(guesser, user.username, "wrong").status_code for _ in range(6)]

    assert statuses == [401] * 5 + [429]
    assert log_in(guesser, user.username).status_code == 429
    assert log_in(web.stranger(), user.username).status_code == 303


@pytest.mark.parametrize(
    "header", [{"Sec-Fetch-Site": "same-site"}, {"Origin": "http://a.example"}]
)
def test_a_post_from_another_site_is_refused(web, header):
    assert web.stranger().post("/login", headers=header).status_code == 403


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b'"' + b"x" * 1_000_000 + b'"', 413),
        (iter([b" " * 600_000] * 2), 413),
        (b"[" * 31 + b"]" * 31, 400),
        (b"[" * 100_000, 400),
        (b'{"name": "\\u0000"}', 400),
        (b'{"name": NaN}', 400),
    ],
    ids=["large", "large in chunks", "deep", "very deep", "NUL", "NaN"],
)
def test_a_body_past_a_limit_is_refused(web, body, status):
    headers = {"Content-Type": "application/json"}
    response = web.admin().http.post("/admin/api/ai-bots", content=body, headers=headers)
    assert (response.status_code, "error" in response.json()) == (status, True)


def test_a_token_works_until_it_is_revoked_or_the_password_changes(web, db):
    user, http = web.admin(), web.stranger()
    revoked, reset = (create_token(db, user.user_id, name) for name in ("a", "b"))

    def works(token):
        return http.get(
            "/admin/api/ai-bots", headers={"Authorization": f"Bearer {token}"}
        ).is_success

    assert works(revoked)
    revoke(db, next(t["id"] for t in list_tokens(db) if t["username"] == user.username))
    assert (works(revoked), works(reset)) == (False, True)
    people.set_password(db, user.username, "another password")
    assert not works(reset)
    assert status_of(user.http, "GET", "/chat") == 401


def test_the_first_start_shows_a_random_password_once_and_the_cli_resets_it(own_site):
    first, second = Web(own_site), Web(own_site)
    password = re.search(r"with the password (\S+)", first.process.logs())[1]
    assert "password" not in second.process.logs()
    assert log_in(first.stranger(), "admin", password).status_code == 303

    new = own_site.cli("users", "reset-password", "admin").stdout.split()[-1]

    assert [log_in(first.stranger(), "admin", p).status_code for p in (password, new)] == [401, 303]
    first.close()


def test_the_chosen_password_is_used_but_never_on_a_board(own_site, environment):
    environment(**own_site.env, BOTWORKER_ADMIN_PASSWORD="chosen by me")
    own_site.sql("UPDATE botworker.installation SET owns_chat_tables = false")
    people.ensure_admin()
    assert own_site.sql("SELECT FROM users WHERE is_admin") == []
    with database.connect() as db, pytest.raises(BotworkerError, match="belong to the BinktermPHP"):
        people.set_password(db, own_site.user().username, "long enough")

    own_site.sql("UPDATE botworker.installation SET owns_chat_tables = true")
    assert people.ensure_admin() is None
    assert is_correct(
        "chosen by me", own_site.value("SELECT password_hash FROM users WHERE is_admin")
    )
