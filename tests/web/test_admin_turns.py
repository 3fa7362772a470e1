"""Turns, costs and metrics."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

from botworker.budget.reports import forecast
from tests.support.provider import Say


def scrape(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}


def test_an_admin_finds_a_replys_cost_and_trace(web, site, open_as):
    bot = site.bot()
    bot.model.always(Say("Hello."))
    turn = site.ask(site.user(), bot, "<b>a private matter</b>")
    page = open_as(web.admin(), "/admin/turns")
    page.get_by_label("Bot").select_option(label=bot.username)
    page.get_by_role("button", name="Filter").click()
    page.get_by_role("link", name=f"#{turn.id}", exact=True).click()
    expect(page.locator(".facts").first).to_contain_text("$0.0002 ")
    message = page.get_by_text("<b>a private matter</b>")
    expect(message).to_be_hidden()
    page.get_by_text("Prompt", exact=True).click()
    expect(message).to_be_visible()
    page.goto(f"/admin/costs?bot_id={bot.id}")
    expect(page.locator(".plot rect")).to_have_count(1)
    expect(page.get_by_text("Lasts the week")).to_be_visible()


def test_paging_gives_each_turn_once(web, site):
    bot, user, http = site.bot(), site.user(), web.admin().http
    ids = [site.ask(user, bot, "Hi").id for _ in range(3)]
    query = {"bot_id": bot.id, "outcome": "replied", "limit": 2}
    first = http.get("/admin/api/turns", params=query).json()
    last = http.get("/admin/api/turns", params=query | {"before": first["next_before"]}).json()
    assert [turn["id"] for turn in first["turns"] + last["turns"]] == ids[::-1]
    assert last["next_before"] is None
    assert http.get("/admin/api/turns", params=query | {"outcome": "pending"}).json()["turns"] == []
    assert http.get("/admin/api/turns?outcome=nonsense").status_code == 422


@pytest.mark.parametrize("route", ["/admin/turns", "/admin/api/turns"])
def test_only_an_unanswered_turn_is_retried(web, site, route):
    bot, http = site.bot(weekly_budget_usd=0), web.admin().http
    turn = site.ask(site.user(), bot, "Hi")
    site.sql("UPDATE ai_bots SET weekly_budget_usd = 5 WHERE id = %s", bot.id)
    assert not http.post(f"{route}/{turn.id}/retry").is_error
    assert site.finished(bot, 1)[0].outcome == "replied"
    assert http.post(f"{route}/{turn.id}/retry").status_code == 409
    assert len(http.get(f"/admin/api/turns/{turn.id}").json()["attempts"]) == 1


def test_spend_follows_corrections_to_the_ledger(web, site):
    bot, user, http = site.bot(), site.user(), web.admin().http

    def reported():
        days = http.get(f"/admin/api/spend?bot_id={bot.id}").json()["days"]
        return sum(day["cost_usd"] for day in days)

    for _ in range(2):
        site.ask(user, bot, "Hi")
    assert reported() == pytest.approx(float(site.spent(bot)))
    site.sql("UPDATE ai_requests SET estimated_cost_usd = 2 WHERE bot_id = %s", bot.id)
    assert reported() == 4
    site.sql("DELETE FROM ai_requests WHERE id = %s", site.ledger(bot)[0].id)
    assert reported() == 2


def test_counters_outlive_turns_and_bots(web, site):
    bot, http = site.bot(), web.admin().http
    site.ask(site.user(), bot, "Hi")
    [call] = site.ledger(bot)
    spend = ("botworker_spend_usd_total", call.model, call.provider)
    before = scrape(http)
    assert before["botworker_recent_turns", "replied"] >= 1
    assert before["botworker_recent_reply_seconds", "0.5"] > 0
    site.sql("DELETE FROM botworker.turns WHERE bot_id = %s", bot.id)
    site.sql("DELETE FROM ai_bots WHERE id = %s", bot.id)
    assert scrape(http)[spend] == before[spend] == float(call.estimated_cost_usd)


@pytest.mark.parametrize(("spent", "day"), [("0", None), ("1e-8", None), ("2", None), ("5", 4)])
def test_the_forecast_extends_the_weeks_pace(spent, day):
    start = datetime(2026, 1, 4, tzinfo=UTC)
    result = forecast(Decimal(spent), Decimal(10), start, start + timedelta(days=2))
    assert result["runs_out_at"] == (day and start + timedelta(days=day))
