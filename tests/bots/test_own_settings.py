"""Settings that belong to the whole bot, and are stored outside `ai_bots`."""

import json

import pytest

from botworker.bots import store
from botworker.bots.masking import masked
from botworker.core.errors import Invalid
from tests.operations.test_doctor import about


def rewrite(old, new, **more):
    config = {"pattern": f"/{old}/", "action": "rewrite", "replacement": new} | more
    return {"class": "RegexFilterMiddleware", "config": config}


def test_bot_wide_steps_run_for_every_activity_and_before_its_own(site):
    bot = site.bot({"middleware": [rewrite("dog", "bird")]})
    post = {"name": "a", "cron": "@yearly", "place": f"local:{site.room()}", "prompt": "cat"}
    site.configure(bot, {"schedules": [post]}, "scheduled_post")

    site.cli("bots", "edit", bot.username, "--middleware", json.dumps([rewrite("cat", "dog")]))

    assert site.ask(site.user(), bot, "cat").reply == "re: bird"
    assert site.cli("bots", "run", bot.username, "a").stdout == "re: dog\n"


def test_they_are_checked_masked_and_deleted_with_the_bot(site, db):
    bot = site.bot()
    with pytest.raises(Invalid, match=r"^middleware\.0\.class: no step is named"):
        store.update_bot(db, bot.username, {"middleware": [{"class": "Nope"}]})
    steps = [rewrite("a", "b", api_key="hush-hush")]

    shown = masked(store.update_bot(db, bot.username, {"middleware": steps}))

    assert "hush-hush" not in str(shown)
    assert store.update_bot(db, bot.username, store.editable_fields(shown))["middleware"] == steps
    store.delete_bot(db, bot.username)
    assert site.sql("SELECT 1 FROM botworker.bot_settings WHERE bot_id = %s", bot.id) == []


@pytest.mark.usefixtures("db")
def test_doctor_names_a_step_that_only_one_chat_activity_has(site):
    bot = site.bot({"middleware": [{"class": "RagPromptInjectorMiddleware"}]})
    site.configure(bot, {}, "discord_chat")

    assert "Discord: it lacks Knowledge search" in about(bot)
