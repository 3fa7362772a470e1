import threading
from datetime import date
from decimal import Decimal

import pytest

from botworker.engine.spending import TOO_SMALL_NOTICE
from tests.support.provider import Say
from tests.support.waiting import wait_for

NOTICE = "I've reached my weekly limit and will be back on Sunday."
THIS_WEEK = "botworker.week_of(now())::timestamp AT TIME ZONE 'UTC'"


def record_spend(site, bot, usd, into_the_week="0"):
    site.sql(
        f"""INSERT INTO ai_requests (created_at, user_id, bot_id, provider, model, feature,
            operation, status, estimated_cost_usd)
        VALUES ({THIS_WEEK} + %s::interval, %s, %s, 'openai', 'x', 'ai_bot', 'generate_text',
            'success', %s)""",
        into_the_week,
        bot.user_id,
        bot.id,
        usd,
    )


@pytest.mark.parametrize(
    ("moment", "sunday"),
    [
        ("2026-01-03 23:59:59+00", date(2025, 12, 28)),
        ("2026-01-04 00:00:00+00", date(2026, 1, 4)),
        ("2026-01-04 08:00:00+09", date(2025, 12, 28)),
    ],
)
def test_the_week_runs_from_sunday_in_utc(site, moment, sunday):
    assert site.value("SELECT botworker.week_of(%s::timestamptz)", moment) == sunday


def test_a_spent_budget_tells_each_place_once_and_makes_no_call(site):
    bot, room = site.bot(weekly_budget_usd=1), site.room()
    record_spend(site, bot, 0.95)

    users = [site.user(), site.user()] * 2
    turns = [site.ask(user, bot, "hi") for user in users]
    turns += [site.ask(user, bot, f"@{bot.username} hi", room=room) for user in users]

    assert {turn.outcome for turn in turns} == {"over_budget"}
    assert "$0.95 of" in turns[0].reason
    assert [turn.reply for turn in turns] == [NOTICE, NOTICE, None, None, NOTICE, None, None, None]
    assert bot.model.calls == []


def test_last_weeks_spend_does_not_count(site):
    bot = site.bot(weekly_budget_usd=1)
    record_spend(site, bot, 50, into_the_week="-1 second")

    assert site.ask(site.user(), bot, "hi").outcome == "replied"


def test_a_budget_of_zero_allows_no_paid_call(site):
    bot = site.bot(weekly_budget_usd=0)

    assert (site.ask(site.user(), bot, "hi").reply, bot.model.calls) == (TOO_SMALL_NOTICE, [])


@pytest.mark.parametrize(
    "remedy",
    [
        "UPDATE ai_bots SET weekly_budget_usd = 2 WHERE id = %s",
        "DELETE FROM ai_requests WHERE bot_id = %s",
        "UPDATE ai_requests SET created_at = created_at - interval '7 days' WHERE bot_id = %s",
    ],
)
def test_room_in_the_budget_revives_the_bot(site, remedy):
    bot, user = site.bot(weekly_budget_usd=1), site.user()
    record_spend(site, bot, 1)
    assert site.ask(user, bot, "hi").reply == NOTICE

    site.sql(remedy, bot.id)

    assert site.ask(user, bot, "again").reply == "re: again"


def test_a_turn_waits_for_calls_in_flight_and_is_then_answered(site):
    bot, gate = site.bot(weekly_budget_usd=0.15), threading.Event()
    bot.model.then(Say(hold=gate))
    for _ in range(4):
        site.send(site.user(), bot, "hi")

    wait_for(lambda: sum(bool(t.wake_key) for t in site.turns(bot)) == 3, "three turns to wait")
    gate.set()

    site.finished(bot, 4)
    assert site.replies(bot) == ["re: hi"] * 4


def test_three_workers_racing_stay_within_one_budget(own_site):
    own_site.start("listener", "worker", "worker", "worker", BOTWORKER_CONCURRENCY="4")
    bot = own_site.bot(weekly_budget_usd=0.55)
    bot.model.always(Say("ok", output_tokens=1000, delay=0.1))

    for user in [own_site.user() for _ in range(20)]:
        own_site.send(user, bot, "hi")

    turns = own_site.finished(bot, 20)
    assert len({turn.worker for turn in turns}) > 1
    assert (own_site.spent(bot), len(bot.model.calls)) == (Decimal("0.50"), 5)
    assert sorted(own_site.replies(bot)) == [NOTICE] * 15 + ["ok"] * 5
    assert own_site.value("SELECT reserved FROM botworker.weekly_spend") == 0


def test_a_budget_of_zero_calls_no_hosted_model_even_if_it_is_priced_at_zero(own_site):
    own_site.start("listener", "worker", AI_PRICE_OPENAI_OUTPUT_PER_MILLION_USD="0")
    hosted = own_site.bot(weekly_budget_usd=0, model="gpt-5.5")
    self_hosted, user = own_site.bot(weekly_budget_usd=0), own_site.user()

    assert (own_site.ask(user, hosted, "hi").reply, hosted.model.calls) == (TOO_SMALL_NOTICE, [])
    assert own_site.ask(user, self_hosted, "hi").reply == "re: hi"
