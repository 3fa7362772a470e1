from decimal import Decimal

import pytest

from botworker.bots import store
from botworker.core.errors import Invalid, NotFound

pytestmark = pytest.mark.quick


@pytest.fixture
def username(site):
    return site.user().username + "_bot"


def test_a_new_bot_gets_a_locked_system_user_and_chats_by_default(site, db, username):
    bot = store.create_bot(db, {"username": username})
    account = site.sql("SELECT is_system, password_hash FROM users WHERE id = %s", bot["user_id"])
    assert account == [(True, "!locked")]
    assert bot["activities"] == {"local_chat": {"is_enabled": True, "config_json": {}}}
    with pytest.raises(Invalid, match="already a bot"):
        store.create_bot(db, {"username": username.upper()})


def test_a_persons_account_is_never_taken_over(site, db):
    person = site.user()
    with pytest.raises(Invalid, match="a person's account"):
        store.create_bot(db, {"username": person.username.upper()})
    assert not site.value("SELECT is_system FROM users WHERE id = %s", person.user_id)


def test_a_deleted_bot_leaves_its_history_and_ledger_and_a_user_to_reuse(site, db):
    bot = site.bot()
    site.ask(site.user(), bot, "hi")
    store.delete_bot(db, bot.username)
    with pytest.raises(NotFound):
        store.get_bot(db, bot.username)
    assert (site.replies(bot), len(site.ledger(bot))) == (["re: hi"], 1)
    assert store.create_bot(db, {"username": bot.username})["user_id"] == bot.user_id


def test_an_edit_keeps_other_fields_and_is_not_blocked_by_a_stored_bad_config(site, db):
    bot = site.bot({"allowed_room_ids": "lobby"}, system_prompt="Be brief.")
    saved = store.update_bot(db, f"@{bot.username}", {"weekly_budget_usd": "2.5"})
    assert (saved["weekly_budget_usd"], saved["system_prompt"]) == (Decimal("2.5"), "Be brief.")
    with pytest.raises(Invalid, match="cannot change"):
        store.update_bot(db, bot.username, {"username": "other"})


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"username": "two words"}, "username"),
        ({"name": "  "}, "name"),
        ({"weekly_budget_usd": -1}, "weekly_budget_usd"),
        ({"weekly_budget_usd": "NaN"}, "weekly_budget_usd"),
        ({"provider": "gpt"}, "provider"),
        ({"system_prompt": "a\0b"}, "system_prompt"),
        ({"promt": "typo"}, "promt"),
        ({"activities": {"chess": {}}}, "activities.chess"),
        (
            {"activities": {"local_chat": {"config_json": {"allowed_room_ids": "lobby"}}}},
            "activities.local_chat.config_json.allowed_room_ids",
        ),
    ],
)
def test_a_bad_field_is_named(db, username, fields, named):
    with pytest.raises(Invalid) as raised:
        store.create_bot(db, {"username": username} | fields)
    assert list(raised.value.problems) == [named]
    if store.find_bot(db, username):  # The callers' transaction is what undoes a half-made bot.
        store.delete_bot(db, username)
