import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from botworker.middleware.url_cache import fetch_text
from botworker.network.fetching import (
    MAX_DOWNLOAD_BYTES,
    FetchFailed,
    check_address,
    check_url,
)
from tests.support.waiting import wait_for
from tests.web.conftest import Web


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        server.release.wait()
        self.send_response(302 if server.location else server.status)
        self.send_header("Location", server.location or "")
        self.send_header("Content-Type", server.content_type)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(server.body)
            while server.endless is not None and not server.closing.wait(0.02):
                self.wfile.write(server.endless)

    def log_message(self, *_):
        pass


@pytest.fixture
def page():
    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/page"
        server.requests, server.status, server.body = 0, 200, b"fresh"
        server.location, server.endless, server.content_type = None, None, "text/plain"
        server.release, server.closing = threading.Event(), threading.Event()
        server.release.set()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.release.set()
        server.closing.set()
        server.shutdown()


def bot_reading(site, page, **config):
    step = {"class": "UrlPromptInjectorMiddleware", "config": {"url": page.url, **config}}
    return site.bot({"middleware": [step]}, weekly_budget_usd=1000)


def notes(site, turn):
    trace = site.value("SELECT trace FROM botworker.traces WHERE turn_id = %s", turn.id)
    return " ".join(trace["steps"][0]["notes"])


def test_max_bytes_cuts_at_a_character(site, page):
    page.body = "aé🙂z".encode()
    bot = bot_reading(site, page, max_bytes=5)

    assert site.ask(site.user(), bot, "hi").outcome == "replied"
    assert bot.model.calls[0].system == "aé"


def test_200_turns_on_two_workers_make_one_fetch_until_the_cache_is_cleared(own_site, page):
    own_site.start("listener", "worker", "worker")
    bot = bot_reading(own_site, page, timeout=100)
    page.release.clear()
    for _ in range(200):
        own_site.send(own_site.user(), bot, "hi")
    wait_for(lambda: [t.state for t in own_site.turns(bot)] == ["running"] * 200, "200 at once")
    page.release.set()
    own_site.finished(bot, 200)

    assert page.requests == 1
    assert [call.system for call in bot.model.calls] == ["fresh"] * 200
    assert "cache_hit" in notes(own_site, own_site.ask(own_site.user(), bot, "hi"))

    assert "dropped: 1" in own_site.cli("cache", "clear").stdout
    assert "fetched" in notes(own_site, own_site.ask(own_site.user(), bot, "hi"))
    with closing(Web(own_site)) as web:
        web.admin().http.post("/admin/status/clear-cache")
    assert "fetched" in notes(own_site, own_site.ask(own_site.user(), bot, "hi"))


def test_a_failed_fetch_serves_the_stale_copy(site, page):
    bot, user = bot_reading(site, page, ttl=0.001), site.user()
    site.ask(user, bot, "one")
    page.status, page.body = 500, b"error page"

    turns = [site.ask(user, bot, "again") for _ in range(2)]

    assert [call.system for call in bot.model.calls] == ["fresh"] * 3
    assert notes(site, turns[0]) == "stale_copy cause=the server answered 500"


def test_a_failure_with_no_copy_passes_through(site, page):
    page.status = 404
    bot = bot_reading(site, page)

    turn = site.ask(site.user(), bot, "hi")

    assert (turn.outcome, bot.model.calls[0].system) == ("replied", "")
    assert "fetch_failed" in notes(site, turn)


def test_ttl_zero_fetches_every_time(site, page):
    bot, user = bot_reading(site, page, ttl=0), site.user()
    site.ask(user, bot, "one")
    site.ask(user, bot, "two")
    assert page.requests == 2


def test_the_timeout_covers_a_trickle(page):
    page.endless = b"."
    with pytest.raises(FetchFailed, match="within 0"):
        fetch_text(page.url, 0.3)


def test_an_endless_download_is_cut(page):
    page.endless = b"x" * 200_000
    assert len(fetch_text(page.url, 60)) == MAX_DOWNLOAD_BYTES


def test_the_declared_charset_is_used(page):
    page.body, page.content_type = "café".encode("latin-1"), "text/plain; charset=iso-8859-1"
    assert fetch_text(page.url, 60) == "café"


def test_redirects_are_bounded_and_stay_on_http(page):
    page.location = page.url
    with pytest.raises(FetchFailed, match="more than 5 redirects"):
        fetch_text(page.url, 60)
    assert page.requests == 6
    page.location = f"ftp://127.0.0.1:{page.server_port}/"
    with pytest.raises(FetchFailed, match="only http"):
        fetch_text(page.url, 60)


@pytest.mark.parametrize(
    "host", ["169.254.0.7", "2851995655", "0xa9.0xfe.0.7", "fe80::1", "::ffff:169.254.0.7"]
)
def test_link_local_addresses_are_refused(host):
    with pytest.raises(FetchFailed, match="link-local"):
        check_address(host)


@pytest.mark.parametrize("host", ["127.0.0.1", "[::1]", "192.168.1.20", "wiki.example"])
def test_the_operators_own_servers_are_allowed(host):
    assert check_url(f"http://{host}/").host == host.strip("[]")
