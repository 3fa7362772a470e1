import re

import pytest

from botworker.hosting.ports import free_port
from botworker.operations.doctor import examine


def remarks(subject, username=None):
    return "\n".join(f"{f.level} {f.message}" for f in examine(username) if f.subject == subject)


def about(bot):
    return remarks(f"@{bot.username}", bot.username)


@pytest.mark.usefixtures("db")
@pytest.mark.parametrize(
    ("bot", "expected"),
    [
        ({}, "ok openai/"),
        ({"is_active": False}, "warning it is disabled"),
        ({"activity": None}, "problem it has no activity"),
        ({"activity": "chess"}, "problem chess: no such activity"),
        ({"config": {"respond_in_dm": False}}, "it ignores direct messages"),
        ({"config": {"respond_in_rooms": False}}, "it ignores mentions in rooms"),
        ({"config": {"allowed_room_ids": [1]}}, "only in Lobby"),
        ({"config": {"blocked_user_ids": [10**6]}}, "it has blocked"),
        ({"config": {"blocked_user_ids": "bob"}}, "Local chat: a setting is wrong: Blocked users"),
        ({"weekly_budget_usd": 0}, "problem the weekly budget is used up"),
        ({"provider": "openrouter"}, "OPENROUTER_API_KEY"),
        ({"model": "gpt-4o-mini"}, "warning gpt-4o-mini has an announced end, 2027-01-14"),
        ({"model": "gpt-6-luna"}, "warning openai/gpt-6-luna has a published price"),
    ],
)
def test_doctor_names_what_keeps_a_bot_quiet(site, bot, expected):
    assert expected in about(site.bot(**bot))


@pytest.mark.usefixtures("db")
def test_doctor_names_a_disabled_activity(site):
    bot = site.bot()
    site.sql("UPDATE ai_bot_activities SET is_enabled = false WHERE bot_id = %s", bot.id)
    assert "it is turned off" in about(bot)


@pytest.mark.usefixtures("db")
def test_doctor_uses_the_editors_words_and_no_key(site):
    step = {"class": "RegexFilterMiddleware", "config": {"pattern": "/a/", "acton": "reply"}}
    bot = site.bot({"middleware": [step]}, middleware=[{"class": "UrlPromptInjectorMiddleware"}])
    room = f"local:{site.room()}"
    for kind, config in {
        "widget_chat": {"guest_daily_budget_usd": 1000},
        "open_questions": {"review": True},
        "watch": {"places": [room, "slack:C0123456789"]},
        "welcome": {"places": [room], "by_dm": "often"},
        "feed": {"feeds": [{"name": "blog", "url": "", "every": 0, "place": room, "text": "a"}]},
        "scheduled_post": {"schedules": [{"name": "weekly", "cron": "@weekly", "insights": True}]},
    }.items():
        site.configure(bot, config, kind)

    said = about(bot)

    assert re.findall(r"\w+_\w+|\w*[mM]iddleware", said) == []
    for words in (
        'Website widget: "Sites that may show it" is empty',
        "Welcome: a setting is wrong: Greet by direct message: ",
        "Feeds 1, Look every (seconds): use 1 or more",
        "Website widget: it lacks Regex filter",
        "step 1 of Local chat: nothing reads the key 'acton'",
        "Steps for every activity 1, URL: ",
    ):
        assert words in said


def test_doctor_judges_by_the_workers_keys_and_not_the_terminals(site, environment):
    environment(**site.env | {"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": ""})
    assert about(site.bot()).startswith("ok openai/")


def test_doctor_names_stopped_processes_a_lost_redis_and_a_guessed_price(own_site, environment):
    env = {name: value for name, value in own_site.env.items() if "PRICE" not in name}
    environment(**env | {"REDIS_URL": f"redis://127.0.0.1:{free_port()}"})
    assert remarks("listener").startswith("problem not running")
    assert remarks("redis").startswith("problem Cannot use Redis")
    assert "AI_PRICE_" in about(own_site.bot())


def test_doctor_asks_for_a_migration_of_an_empty_database(site, new_database, environment):
    environment(**site.env | {"DATABASE_URL": new_database()})
    assert "botworker migrate" in remarks("postgres")
