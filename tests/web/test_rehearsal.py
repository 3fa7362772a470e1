import pytest

from botworker.bots.store import get_bot
from botworker.errors import Invalid
from botworker.turns.records import get_turn
from botworker.turns.rehearsal import start_rehearsal
from tests.support.waiting import wait_for


def finished(db, turn_id):
    return wait_for(lambda: (t := get_turn(db, turn_id))["outcome"] and t, "the rehearsal")


def test_a_live_draft_is_charged_to_the_saved_bot_and_posts_nothing(site, db):
    bot, user = site.bot(is_active=False), site.user()
    saved = get_bot(db, bot.username)
    draft = {"username": bot.username, "model": saved["model"], "system_prompt": "Draft."}

    turn = finished(db, start_rehearsal(db, draft, saved, user.user_id, "hi", live=True))

    assert (turn["trace"]["reply"], bot.model.calls[0].system) == ("re: hi", "Draft.")
    assert turn["cost_usd"] == site.spent(bot) > 0
    assert site.replies(bot) == []
    assert "botworker_draft" not in turn["event"]


def test_a_new_bot_can_be_tried_but_not_charged(site, db):
    draft, user_id = {"username": "unsaved", "system_prompt": "New."}, site.user().user_id

    turn = finished(db, start_rehearsal(db, draft, None, user_id, "hi", live=False))

    assert turn["trace"]["prompt"]["system"] == "New."
    with pytest.raises(Invalid, match="save the bot first"):
        start_rehearsal(db, draft, None, user_id, "hi", live=True)
