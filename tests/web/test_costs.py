"""Costs by member and platform, exemptions, and a bot's state in the chat."""

import csv
import io

from playwright.sync_api import expect

from tests.budget.test_caps import DIME
from tests.support.provider import Say
from tests.web.test_chat_page import PATIENCE


def test_costs_are_put_down_to_members_and_estimates_are_marked(web, site):
    admin, bot, alice, odd = web.admin(), site.bot(stream=False), site.user(), site.user("=cmd|")
    bot.model.then(DIME, Say(usage=False))
    for user in (alice, odd):
        site.ask(user, bot, "hi")
    query = {"bot_id": bot.id, "week": True}

    spend = admin.http.get("/admin/api/spend", params=query).json()
    sheet = admin.http.get("/admin/api/spend.csv", params=query).text

    members = [(row["name"], row["cost_usd"], row["estimated_usd"]) for row in spend["members"]]
    assert members == [(odd.username, 0.1024, 0.1024), (alice.username, 0.1, 0)]
    assert [(row["platform"], row["calls"]) for row in spend["platforms"]] == [("local", 2)]
    names = {row["name"] for row in csv.DictReader(io.StringIO(sheet))}
    assert names == {alice.username, f"'{odd.username}"}

    site.cli("users", "erase", alice.username, "--yes")
    spend = admin.http.get("/admin/api/spend", params=query).json()
    assert (len(spend["members"]), spend["platforms"][0]["cost_usd"]) == (1, 0.2024)


def test_a_member_sees_why_a_bot_cannot_answer_until_an_admin_exempts_them(web, site, open_as):
    alice, bot = web.person(), site.bot(member_daily_budget_usd=0.15)
    bot.model.always(DIME)
    site.ask(alice, bot, "hi")
    page = open_as(alice, f"/chat?to_user_id={bot.user_id}")
    notice = page.locator("#unavailable")
    expect(notice).to_contain_text("your daily limit", timeout=PATIENCE)

    costs = open_as(web.admin(), f"/admin/costs?period=week&bot_id={bot.id}")
    costs.get_by_role("button", name=f"Exempt {alice.username}").click()
    expect(costs.get_by_role("button", name=f"End exemption {alice.username}")).to_be_visible()
    assert site.ask(alice, bot, "hi").reply == "ok"

    changes = {"weekly_budget_usd = 0.25": "out of budget", "is_active = false": "switched off"}
    for change, words in changes.items():
        site.sql(f"UPDATE ai_bots SET {change} WHERE id = %s", bot.id)
        page.reload()
        expect(notice).to_contain_text(words, timeout=PATIENCE)
