import pytest

from botworker.bots.store import get_bot
from botworker.core.errors import BotworkerError, Invalid
from botworker.engine.records import get_turn, retry_turn
from botworker.operations.playground import try_draft
from tests.support.provider import Fail
from tests.support.waiting import wait_for


def finished(db, turn_id):
    return wait_for(lambda: (t := get_turn(db, turn_id))["outcome"] and t, "the draft's turn")


def test_a_live_draft_is_charged_to_the_saved_bot_and_posts_nothing(site, db):
    bot, user = site.bot(is_active=False), site.user()
    saved = get_bot(db, bot.username)
    draft = {"username": bot.username, "model": saved["model"], "system_prompt": "Draft."}

    turn = finished(db, try_draft(db, draft, saved, user.user_id, "hi", live=True))

    assert (turn["trace"]["reply"], bot.model.calls[0].system) == ("re: hi", "Draft.")
    assert turn["cost_usd"] == site.spent(bot) > 0
    assert site.replies(bot) == []
    assert "botworker_draft" not in turn["event"]
    assert site.value("SELECT draft FROM botworker.turns WHERE id = %s", turn["id"]) is None


def test_a_new_bot_can_be_tried_but_not_charged(site, db):
    draft, user_id = {"username": "unsaved", "system_prompt": "New."}, site.user().user_id

    turn = finished(db, try_draft(db, draft, None, user_id, "hi", live=False))

    assert turn["trace"]["prompt"]["system"] == "New."
    with pytest.raises(Invalid, match="save the bot first"):
        try_draft(db, draft, None, user_id, "hi", live=True)


def test_another_activitys_pipeline_can_be_tried(site, db):
    steps = [{"class": "SlashCommandMiddleware", "config": {"commands": {"/ping": "pong"}}}]
    draft = {
        "username": "x",
        "activities": {"discord_chat": {"config_json": {"middleware": steps}}},
    }

    turn_id = try_draft(
        db, draft, None, site.user().user_id, "/ping", live=False, kind="discord_chat"
    )

    assert finished(db, turn_id)["trace"]["reply"] == "pong"


def test_a_failed_draft_is_not_retried_as_the_saved_bot_or_held_against_it(site, db):
    bot = site.bot()
    bot.model.always(Fail(404))
    saved = get_bot(db, bot.username)
    draft = {"username": bot.username, "model": saved["model"]}

    turn = finished(db, try_draft(db, draft, saved, site.user().user_id, "hi", live=True))

    assert turn["outcome"] == "failed"
    with pytest.raises(BotworkerError, match="dry run"):
        retry_turn(db, turn["id"])
    assert "last turn" not in site.cli("doctor", bot.username, ok=False).stdout
