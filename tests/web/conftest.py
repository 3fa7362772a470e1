"""A running web app on the shared site, with clients and a browser to use it."""

import itertools
import shutil
from dataclasses import dataclass

import bcrypt
import httpx2
import pytest
from playwright.sync_api import expect, sync_playwright

from botworker.hosting.ports import free_port
from tests.support.site import Account

PASSWORD = "correct horse"
# As PHP writes it, and cheap to check.
PHP_HASH = bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode().replace("$2b$", "$2y$")

_addresses = itertools.count(1)

# On a machine that is busy with other tests, a page can take longer than the default 5 s.
expect.set_options(timeout=30_000)


@dataclass
class Person(Account):
    http: httpx2.Client
    """Logged in, and sending the CSRF token."""


class Web:
    def __init__(self, site, **env):
        port = free_port()
        self.site, self.url, self._clients = site, f"http://127.0.0.1:{port}", []
        [self.process] = site.start("web", BOTWORKER_WEB_PORT=str(port), **env)

    def stranger(self):
        # Each comes through the trusted proxy from an address of its own, to be throttled alone.
        headers = {"X-Forwarded-For": f"client-{next(_addresses)}"}
        self._clients.append(httpx2.Client(base_url=self.url, headers=headers, timeout=60))
        return self._clients[-1]

    def person(self, name="alice", *, is_admin=False):
        user, http = self.site.user(name), self.stranger()
        update = "UPDATE users SET password_hash = %s, is_admin = %s WHERE id = %s"
        self.site.sql(update, PHP_HASH, is_admin, user.user_id)
        login = http.post("/login", data={"username": user.username, "password": PASSWORD})
        assert login.status_code == 303
        page = http.get("/login").text
        http.headers["X-CSRF-Token"] = page.split('name="csrf" content="')[1].split('"')[0]
        return Person(user.user_id, user.username, http)

    def admin(self):
        return self.person("owner", is_admin=True)

    def moderator(self):
        person = self.person("mod")
        self.site.sql("INSERT INTO botworker.moderators VALUES (%s)", person.user_id)
        return person

    def close(self):
        for client in self._clients:
            client.close()


@pytest.fixture(scope="session")
def web(site):
    app = Web(site)
    yield app
    app.close()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("the browser tests need chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_as(web, browser):
    """Logs a person in through the form. A script error or a breach of the CSP fails the test."""
    contexts, errors = [], []

    def open_page(person, path="/", **options):
        contexts.append(browser.new_context(base_url=web.url, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda m: "Content Security" in m.text and errors.append(m.text))
        page.goto(path)
        page.get_by_label("Username").fill(person.username)
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        page.get_by_role("button", name="Log out").wait_for()
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert errors == []
