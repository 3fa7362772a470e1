"""The caps for a member and for the site, and what members and operators are told."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import pytest

from botworker.budget import ledger
from botworker.core.money import usd
from botworker.engine.spending import (
    BUDGET_NOTICE,
    MEMBER_NOTICE,
    SITE_NOTICE,
    TOO_COSTLY_NOTICE,
    TOO_SMALL_NOTICE,
)
from tests.budget.test_weekly_budget import record_spend
from tests.support.provider import Fail, Say
from tests.support.waiting import wait_for

DIME = Say("ok", output_tokens=1000)
# A prompt's byte reserves $0.0001, and its output nothing.
BY_INPUT = {
    "AI_PRICE_OPENAI_INPUT_PER_MILLION_USD": "100",
    "AI_PRICE_OPENAI_OUTPUT_PER_MILLION_USD": "0",
}


def shown(site, bot):
    return json.loads(site.cli("bots", "show", bot.username, "--json").stdout)


@pytest.mark.parametrize(
    ("amount", "written"),
    [
        (0, "$0.00"),
        (0.5, "$0.50"),
        (0.1024, "$0.1024"),
        (1234.567, "$1,234.57"),
        (1.23e-6, "$0.0000012"),
    ],
)
def test_money_never_reads_as_nothing(amount, written):
    assert usd(amount) == written


def test_a_members_cap_stops_only_that_member_until_tomorrow_or_an_exemption(site):
    bot, greedy = site.bot(member_daily_budget_usd=0.25), site.user()
    bot.model.always(DIME)

    assert [site.ask(greedy, bot, "hi").reply for _ in range(4)] == [
        "ok",
        "ok",
        MEMBER_NOTICE,
        None,
    ]
    assert site.ask(site.user(), bot, "hi").reply == "ok"
    site.cli("users", "exempt", greedy.username)
    assert site.ask(greedy, bot, "hi").reply == "ok"
    site.cli("users", "exempt", greedy.username, "--undo")
    assert site.ask(greedy, bot, "hi").outcome == "over_budget"
    site.sql("UPDATE botworker.member_usage SET day = day - 1 WHERE bot_id = %s", bot.id)
    assert site.ask(greedy, bot, "hi").reply == "ok"


def test_a_providers_failure_counts_against_the_bot_and_not_the_member(site):
    bot, user = site.bot(member_daily_budget_usd=0.15), site.user()
    bot.model.then(Fail(504), Say("Half of it", breaks="cut"), DIME)

    assert [site.ask(user, bot, "hi").reply for _ in range(2)] == ["ok", MEMBER_NOTICE]
    rows = site.sql("SELECT person, spent FROM botworker.member_usage WHERE bot_id = %s", bot.id)
    assert {row.person: float(row.spent) for row in rows} == {
        f"local:{user.user_id}": 0.1,
        "failures": 0.2048,
    }
    assert site.spent(bot) == Decimal("0.3048")


def test_a_place_is_told_again_when_the_money_runs_out_again(site):
    bot, user = site.bot(weekly_budget_usd=0.15), site.user()
    bot.model.always(DIME)
    replies = []

    for budget in ("0.15", "0.25", "0.15"):
        site.sql("UPDATE ai_bots SET weekly_budget_usd = %s WHERE id = %s", budget, bot.id)
        replies += [site.ask(user, bot, "hi").reply for _ in range(2)]

    assert replies == ["ok", BUDGET_NOTICE, "ok", BUDGET_NOTICE, BUDGET_NOTICE, None]


@pytest.mark.parametrize("caps", [{"weekly_budget_usd": 0.05}, {"member_daily_budget_usd": 0.05}])
def test_a_cap_too_small_for_one_call_promises_no_reset(site, caps):
    bot = site.bot(**caps)

    assert shown(site, bot)["is_spent"]
    assert "a message needs $0.1024" in shown(site, bot)["budget_problem"]
    assert site.ask(site.user(), bot, "hi").reply == TOO_SMALL_NOTICE


def test_one_costly_message_is_refused_alone_and_history_is_trimmed_for_the_next(own_site):
    own_site.start("listener", "worker", **BY_INPUT)
    bot, user = own_site.bot(weekly_budget_usd=0.2), own_site.user()

    assert own_site.ask(user, bot, "word " * 3000).reply == TOO_COSTLY_NOTICE
    assert not shown(own_site, bot)["is_spent"]
    assert own_site.ask(user, bot, "hi").reply == "re: hi"


def test_the_badge_learns_how_long_the_steps_make_the_prompt(own_site):
    own_site.start("listener", "worker", **BY_INPUT)
    (own_site.folder / "rules.md").write_text("Be kind. " * 500)
    step = {"class": "FilePromptInjectorMiddleware", "config": {"path": "rules.md"}}
    bot = own_site.bot({"middleware": [step]}, weekly_budget_usd=0.2)

    assert own_site.ask(own_site.user(), bot, "hi").reply == TOO_SMALL_NOTICE
    assert shown(own_site, bot)["message_needs_usd"] > 0.45
    own_site.cli("bots", "edit", bot.username, "--config", '{"middleware": []}')
    assert not shown(own_site, bot)["is_spent"]


def test_the_sites_cap_counts_deleted_bots(own_site):
    own_site.start("listener", "worker", BOTWORKER_WEEKLY_BUDGET_USD="1")
    gone, bot = own_site.bot(), own_site.bot()
    record_spend(own_site, gone, 0.95)
    own_site.cli("bots", "remove", gone.username, "--yes")

    assert own_site.ask(own_site.user(), bot, "hi").reply == SITE_NOTICE
    assert "the site's weekly $1.00" in shown(own_site, bot)["budget_problem"]


def test_three_workers_and_a_crash_pass_neither_a_members_cap_nor_the_sites(own_site):
    site = own_site
    site.env |= {"BOTWORKER_WEEKLY_BUDGET_USD": "1.55", "BOTWORKER_LEASE_SECONDS": "3"}
    _, *workers = site.start("listener", "worker", "worker", "worker", BOTWORKER_CONCURRENCY="4")
    capped, others = site.bot(member_daily_budget_usd=0.35), [site.bot() for _ in range(3)]
    for bot in (capped, *others):
        bot.model.always(Say("ok", output_tokens=1000, delay=0.5))
    greedy, rooms = site.user(), [site.room() for _ in range(12)]

    for room in rooms:
        site.send(greedy, room, f"@{capped.username} hi")
    wait_for(lambda: len(capped.model.calls) >= 2, "the first calls")
    for room in rooms:
        site.send(site.user(), room, " ".join(f"@{bot.username}" for bot in others))
    workers[0].kill("SIGKILL")
    for bot in (capped, *others):
        site.finished(bot, len(rooms), timeout=120)

    assert site.spent(capped) <= Decimal("0.35")
    assert len(capped.model.calls) <= 3
    assert Decimal("1.44") < sum(map(site.spent, (capped, *others))) <= Decimal("1.55")
    assert sum(len(bot.model.calls) for bot in (capped, *others)) <= 15


def test_racing_unasked_calls_leave_members_their_part_of_the_bots_and_the_sites_week(site, db):
    def granted(bot, share, **caps):
        request = ledger.Request(bot.id, "openai", "m", Decimal(10), seconds=600, **caps)
        if share:
            request = replace(request, person="unasked", unasked_share=share)

        def reserve(_):
            with suppress(ledger.BudgetHeld, ledger.BudgetSpent):
                return ledger.reserve(request)

        with ThreadPoolExecutor(4) as pool:
            return len(list(filter(None, pool.map(reserve, range(12)))))

    first, second = site.bot(), site.bot()
    try:
        assert granted(first, Decimal("0.5")) == 5
        # Other tests have spent a little of this site's week.
        assert granted(second, Decimal("0.5"), site_cap=Decimal(158)) == 2
        assert granted(first, None) == 5
    finally:
        site.sql("DELETE FROM botworker.reservations WHERE bot_id IN (%s, %s)", first.id, second.id)
