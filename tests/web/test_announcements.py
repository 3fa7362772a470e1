"""Webhooks and feeds, and with them the limits on all that a bot does unasked."""

import base64
import hmac
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from sqlalchemy import NullPool, create_engine

from botworker.activities.announcements.feed_clock import store_feeds
from botworker.activities.announcements.feed_poll import poll
from botworker.operations import restoring
from botworker.operations.alerts.problems import site_problems
from tests.support.feed_server import FeedServer, item, rss
from tests.support.provider import Say
from tests.support.waiting import wait_for
from tests.web.conftest import Web

KEY = b"a long and random secret"
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"
BEARER = {"Authorization": f"Bearer {SECRET}"}


@pytest.fixture(scope="module", autouse=True)
def _secret(site):
    with (site.folder / ".env").open("a") as file:
        file.write(f"\nHOOK_SECRET={SECRET}\n")


def hooked(site, hook=None, config=None, **fields):
    words = {} if "prompt" in (hook or {}) else {"text": "{{a}}"}
    entry = {"name": "news", "secret_env": "HOOK_SECRET", "place": f"local:{site.room()}"}
    hooks = {"hooks": [entry | words | (hook or {})]}
    return site.bot(hooks | (config or {}), activity="webhook", **fields)


def send(http, bot, payload, headers=BEARER):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    return http.post(f"/hooks/{bot.username}/news", content=body, headers=headers)


def github(body, id, event="release"):
    signature = f"sha256={hmac.digest(SECRET.encode(), body, 'sha256').hex()}"
    return {"X-Hub-Signature-256": signature, "X-GitHub-Delivery": id, "X-GitHub-Event": event}


def standard(body, id, age=0):
    at = str(int(time.time() - age))
    digest = base64.b64encode(hmac.digest(KEY, f"{id}.{at}.".encode() + body, "sha256")).decode()
    return {"webhook-id": id, "webhook-timestamp": at, "webhook-signature": f"v1,old v1,{digest}"}


def alerts(db, bot):
    return " ".join(one.message for one in site_problems(db) if f"@{bot.username}" in one.message)


def test_each_kind_of_sender_is_heard_once(site, web):
    bot, http = hooked(site), web.stranger()
    body, form = b'{"a": "*x*\\u0000"}', urlencode({"payload": '{"a": "a form"}'}).encode()
    requests = [
        (body, github(body, "1")),
        (form, github(form, "2")),
        (body, standard(body, "3")),
        (body, {"X-Gitlab-Token": SECRET, "Idempotency-Key": "4"}),
        (body, BEARER),
    ]

    with ThreadPoolExecutor(3) as pool:
        for request in requests:
            answers = pool.map(lambda one: send(http, bot, *one).status_code, [request] * 3)
            assert sorted(answers) == [200, 200, 202]

    assert {turn.queue for turn in site.finished(bot, 5)} == {"scheduled"}
    assert site.replies(bot) == [r"\*x\*", "a form", *[r"\*x\*"] * 3]


def test_what_is_unproven_unwanted_or_too_much_posts_nothing(site, web, db):
    bot, http = hooked(site, {"when": {"a": ["yes", True]}}), web.stranger()
    body = b'{"a": true}'
    refused = [
        (401, body, {}),
        (401, body, {"Authorization": "Bearer wrong"}),
        (401, body + b" ", github(body, "1")),
        (401, body, standard(body, "2", age=400)),
        (200, body, github(body, "3", "ping")),
        (200, {"a": "no"}, BEARER),
        (400, b"[" * 100_000, BEARER),
        (413, b" " * 1_000_001, BEARER),
    ]
    for status, *request in refused:
        assert send(http, bot, *request).status_code == status
    assert http.post(f"/hooks/{bot.username}/other", headers=BEARER).status_code == 404
    assert site.turns(bot) == []

    site.sql(
        """INSERT INTO botworker.hook_deliveries
        SELECT %s, 'news', n, 'accepted', '' FROM generate_series(1, 59) n""",
        bot.id,
    )
    assert [send(http, bot, body, github(body, id)).status_code for id in "aba"] == [202, 429, 200]
    assert "more than 60 events" in alerts(db, bot)
    unset = hooked(site, {"secret_env": "NO_SUCH_SECRET"})
    assert send(http, unset, body, {"Authorization": "Bearer"}).status_code == 503
    assert "secret is not set" in alerts(db, unset)


def test_unasked_calls_stop_at_their_share_and_members_are_still_answered(site, web, db):
    bot = hooked(site, {"prompt": "Announce {{a}}"}, weekly_budget_usd=0.5)
    site.configure(bot, None)
    bot.model.always(Say("ok", output_tokens=1000))
    for number in range(3):
        send(web.stranger(), bot, {"a": f'"{number}'})

    turns = site.finished(bot, 3)

    assert [turn.outcome for turn in turns] == ["replied", "replied", "over_budget"]
    assert 'Announce "\\"0"' in bot.model.calls[0].text
    assert site.spent(bot) == Decimal("0.2")
    assert site.ask(site.user(), bot, "hi").reply == "ok"
    assert "$0.20 of the bot's unasked share of $0.25" in alerts(db, bot)
    assert "Share used up" in web.admin().http.get(f"/admin/costs?bot_id={bot.id}").text
    site.sql("UPDATE ai_bots SET weekly_budget_usd = 5 WHERE id = %s", bot.id)
    assert alerts(db, bot) == ""


def test_posts_past_the_hourly_limit_wait_in_order_and_are_paid_for_once(site, web, db):
    bot = hooked(site, {"prompt": "Announce it"}, unasked_posts_per_hour=2)
    bot.model.then(*map(Say, "abcd"))
    for number in range(4):
        send(web.stranger(), bot, {"a": number})

    wait_for(lambda: "limit of unasked posts" in (site.turns(bot)[2].reason or ""), "the wait")
    assert site.replies(bot) == ["a", "b"]
    assert "posts waiting" in alerts(db, bot)
    site.sql("UPDATE botworker.unasked_posts SET posted_at = posted_at - interval '1 hour'")
    site.sql("UPDATE botworker.turns SET due_at = now() WHERE bot_id = %s", bot.id)

    site.finished(bot, 4)
    assert (site.replies(bot), len(bot.model.calls)) == (list("abcd"), 4)


def test_the_editor_shows_deliveries_and_dry_runs_and_tries_a_new_hook(site, web, open_as):
    bot = hooked(site, config={"dry_run": True})
    send(web.stranger(), bot, {"a": "<b>Version 2"})
    assert (site.finished(bot, 1)[0].outcome, site.replies(bot)) == ("would_post", [])
    listed = site.cli("turns", "list", "--bot", bot.username, "--outcome", "would_post", "--json")
    assert json.loads(listed.stdout)[0]["would_post"] == r"\<b>Version 2"

    page = open_as(web.admin(), f"/admin/bots/{bot.id}")
    card = page.get_by_role("region", name="Webhooks")
    for shown in (f"/hooks/{bot.username}/news", "accepted", "<b>Version 2"):
        expect(card).to_contain_text(shown)
    card.get_by_role("button", name="Remove").click()
    card.get_by_role("button", name="Add hook").click()
    typed = {"Name": "ci", "Post in": f"local:{site.room()}", "Secret variable": "CI_SECRET"}
    for label, value in (typed | {"Text": "Built {{n}}", "Only when (JSON)": '{"n": 7}'}).items():
        card.get_by_label(label, exact=True).fill(value)
    playground = page.get_by_role("form", name="Playground")
    playground.locator("[name=activity]").select_option("webhook")
    playground.get_by_label("Message").fill('{"n": 7}')
    playground.get_by_role("button", name="Try it").click()
    expect(playground.locator("[data-reply]")).to_have_text("Built 7")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(card).to_contain_text(f"/hooks/{bot.username}/ci")


def fed(site, server, **fields):
    feed = {"name": "blog", "url": server.url, "place": f"local:{site.room()}", "text": "{{title}}"}
    return site.bot({"feeds": [feed | fields]}, activity="feed")


def test_a_feed_posts_what_is_new_once_and_raises_an_alert_when_it_keeps_failing(site, db):
    now, day = datetime.now(UTC), timedelta(days=1)
    old = [item("old", now - 9 * day)]
    with FeedServer(rss(*old)) as server:
        bot = fed(site, server)
        store_feeds(db)
        id = site.value("SELECT id FROM botworker.feeds WHERE bot_id = %s", bot.id)
        poll(id)
        poll(id)
        assert (server.answered, site.turns(bot)) == ([200, 304], [])

        new = [item("first", now - day / 2), item("second", now), item("ancient", now - 99 * day)]
        server.body = rss(*new, *old)
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(poll, [id] * 3))
        assert [turn.outcome for turn in site.finished(bot, 3)] == ["replied", "replied", "missed"]
        assert site.replies(bot) == ["first", "second"]

        server.status = 500
        for _ in range(3):
            assert alerts(db, bot) == ""
            poll(id)
        assert "blog keeps failing: the server answered 500" in alerts(db, bot)
        server.status = 200
        poll(id)
        assert (alerts(db, bot), len(site.turns(bot))) == ("", 3)


def test_nothing_is_lost_or_doubled_by_kills_or_a_restore(own_site, new_database, environment):
    site, reached = own_site, threading.Event()
    site.env |= {"HOOK_SECRET": SECRET, "BOTWORKER_LEASE_SECONDS": "3"}
    with FeedServer(rss(item("old"))) as server, closing(Web(site)) as web:
        reader, herald = fed(site, server, every=1), hooked(site, {"prompt": "Announce it"})
        assert send(web.stranger(), herald, {"a": 1}).status_code == 202
        web.process.kill()
        herald.model.then(lambda _call: reached.set() or Say("lost", delay=60), Say("announced"))
        processes = site.start("listener", "worker", "beat")
        wait_for(lambda: 304 in server.answered and reached.is_set(), "a reading and a call")
        server.body = rss(item("b"), item("a"), item("old"))
        for process in processes:
            process.kill()
        site.sql("UPDATE botworker.feeds SET lease_until = now() WHERE lease_until > now()")
        site.close()
        backups = [new_database(site.database_url) for _ in range(2)]

        server.body = rss(item("c"), item("b"), item("a"), item("old"))
        site.start("listener", "worker", "beat")
        site.finished(reader, 3), site.finished(herald, 1)
        assert (site.replies(reader), site.replies(herald)) == (["a", "b", "c"], ["announced"])

        for process in site.processes:
            process.kill()
        server.body = rss(item("d"), item("c"), item("b"), item("a"), item("old"))
        for backup, old_is_readable in zip(backups, (True, False), strict=True):
            with _connected(backup) as db, _connected(site.database_url) as old:
                restoring.settle(db)
                assert not old_is_readable or restoring.carry_over(old, db)
            environment(**site.env | {"DATABASE_URL": backup})
            poll(site.value("SELECT id FROM botworker.feeds"))
            with _connected(backup) as db:
                waiting = "SELECT text FROM botworker.turns WHERE state <> 'done'"
                assert db.exec_driver_sql(waiting).scalars().all() == ["d"] * old_is_readable


def _connected(url):
    address = url.replace("postgresql://", "postgresql+psycopg://")
    return create_engine(address, poolclass=NullPool).begin()
