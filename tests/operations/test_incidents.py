"""When the incidents about budgets, processes and models begin and end."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

from sqlalchemy import text

from botworker.bots.store import get_bot
from botworker.budget.caps import Cap, Scope
from botworker.budget.reports import outlook
from botworker.database import heartbeats
from botworker.operations.alerts.budgets import budget_problems
from botworker.operations.failing_models import failing_models_in_use
from botworker.providers.selection import workers_settings
from tests.budget.test_weekly_budget import record_spend


def test_a_spent_cap_raises_one_true_alert(site, db):
    def alerts(bot):
        found = budget_problems(db, [get_bot(db, bot.username)], workers_settings(db))
        return {problem.key: problem.message for problem in found}

    # A message to these bots needs about $0.10.
    sudden, slow = site.bot(weekly_budget_usd=0.5), site.bot(weekly_budget_usd=1)
    record_spend(site, sudden, 0.405)
    [message] = alerts(sudden).values()
    assert "has run out of budget" in message
    assert "100%" not in message

    record_spend(site, slow, 0.81)
    [warning] = alerts(slow)
    opened = "INSERT INTO botworker.incidents (scope, key, message, opened_at) VALUES"
    db.execute(text(f"{opened} ('site', :key, '', now()) ON CONFLICT DO NOTHING"), {"key": warning})
    record_spend(site, slow, 0.19)
    assert warning in alerts(slow), "it would be reported as over"

    public = site.bot({"guest_daily_budget_usd": 1}, activity="widget_chat")
    assert alerts(public) == {}
    site.sql(
        """INSERT INTO botworker.member_usage (day, bot_id, person, calls, spent, estimated)
        VALUES (CAST(now() AT TIME ZONE 'UTC' AS date), %s, 'widget:a', 1, 0.95, 0)""",
        public.id,
    )
    [message] = alerts(public).values()
    assert "cannot answer guests" in message


def test_only_a_successor_replaces_a_dead_process(site, db):
    def add(pid, started, seen):
        site.sql(
            """INSERT INTO botworker.processes VALUES ('smith', 'forge', %s, '{}',
            now() - make_interval(secs => %s), now() - make_interval(secs => %s))""",
            *(pid, seen, started),
        )

    def dead():
        return {row.pid for row in heartbeats.dead_processes(db) if row.role == "smith"}

    try:
        add(1, started=900, seen=600)
        add(2, started=900, seen=500)  # It crashed, and came back as 3.
        add(3, started=499, seen=0)
        assert dead() == {1}
        # Another, which had been there all along, stopped and came back as 4.
        long_ago = datetime.now(UTC) - timedelta(seconds=900)
        db.execute(heartbeats._NOTE_DEPARTURE, {"role": "smith", "started_at": long_ago})
        add(4, started=100, seen=0)
        assert dead() == {1}
        add(5, started=50, seen=0)
        assert dead() == set()
    finally:
        db.execute(text("DELETE FROM botworker.processes WHERE role = 'smith'"))


def test_a_model_is_not_called_failing_once_it_is_given_up_or_left_alone(site, db):
    bot = site.bot()
    model = f"openai/model-{bot.username}"
    site.sql(
        """INSERT INTO botworker.circuits
            (model, failures, error, is_permanent, is_paid, next_try_at)
        VALUES (%s, 1, 'HTTP 404', true, false, now())""",
        model,
    )

    def is_old_news():
        return [one["is_old_news"] for one in failing_models_in_use(db) if one["model"] == model]

    assert is_old_news() == [False]
    site.sql("UPDATE botworker.circuits SET next_try_at = '2020-01-01' WHERE model = %s", model)
    assert is_old_news() == [True]
    site.sql("UPDATE ai_bots SET model = 'another' WHERE id = %s", bot.id)
    assert is_old_news() == []


def test_the_forecast_heeds_the_sites_cap_and_what_a_message_needs():
    start = datetime(2026, 1, 4, tzinfo=UTC)
    bot = {"weekly_budget_usd": Decimal(100), "weekly_spend_usd": Decimal(1), "is_spent": False}
    bot["message_needs_usd"] = Decimal(1)

    def on_day(day, site):
        found = outlook(bot, site, start, start + timedelta(days=day))
        return found["runs_out_at"], found["is_nearly_spent"], found["is_site_cap_nearer"]

    tight = Cap(Scope.SITE, Decimal(7), Decimal(3))
    assert on_day(2, None) == (None, False, False)
    assert on_day(2, tight) == (start + timedelta(days=4), True, True)
    assert on_day(6, tight) == (None, True, True)
