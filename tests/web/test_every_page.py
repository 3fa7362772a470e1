"""Each page through axe-core, wide and light, and narrow and dark."""

import os
from contextlib import closing

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.support.provider import Say, use
from tests.web.conftest import Web

ANSWER = """1945. That was the year. See https://example.com/history.

| Name | Role | Since | Call sign | Place | Notes |
|---|---|---|---|---|---|
| Flint | Captain | 1750 | PARROT-1 | Savannah | Unreliable |

```python
def greet(name):
    return f"Hello {name}, this line is long enough to pass the edge of a phone"
```"""


@pytest.fixture
def web(own_site):
    with closing(Web(own_site)) as app:
        yield app


def test_no_page_has_a_serious_violation_or_is_wider_than_the_screen(web, open_as):
    site, admin = web.site, web.admin()
    site.start("listener", "worker")
    steps = [{"class": "RegexFilterMiddleware", "config": {"pattern": "/spam/"}}]
    bot = site.bot({"memory": "thread"}, name="Flint", tools=["handover"], middleware=steps)
    bot.model.then(use("handover", reason="Asks for a person"), Say(ANSWER))
    turn = site.ask(admin, bot, "When did it end?")
    admin.http.post("/api/chat/ratings", json={"message_id": turn.reply_id, "rating": "down"})
    admin.http.post("/admin/api/knowledge", json={"name": "club"})
    invitation = admin.http.post("/admin/api/invitations", json={}).json()["url"]
    paths = ["/account", f"/chat?to_user_id={bot.user_id}", "/docs", "/manual/docs/tools.md"]
    paths += ["/login", "/nowhere", invitation[invitation.index("/join") :]]
    pages = f"""bots bots/{bot.id} bots/{bot.id}/quality knowledge knowledge/club turns
        turns/{turn.id} handovers handovers/1 places costs insights status users rooms
        reminders tokens approvals drafts flags blocks answers"""
    paths += [f"/admin/{page}" for page in pages.split()]

    found = []
    for width, scheme in ((1280, "light"), (375, "dark")):
        page = open_as(admin, viewport={"width": width, "height": 800}, color_scheme=scheme)
        for number, path in enumerate(paths):
            page.goto(path)
            if "chat" in path:
                expect(page.get_by_role("table")).to_be_visible()
            if folder := os.environ.get("SCREENSHOTS"):
                page.screenshot(path=f"{folder}/{scheme}-{number:02}.png", full_page=True)
            violations = Axe().run(page).response["violations"]
            serious = (one for one in violations if one["impact"] in ("serious", "critical"))
            found += [(path, width, one["id"], one["nodes"][0]["html"][:90]) for one in serious]
            if page.evaluate("document.documentElement.scrollWidth") > width:
                found.append((path, width, "too wide"))

    assert not found, "\n".join(map(str, found))
