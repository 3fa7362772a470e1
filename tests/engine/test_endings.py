import threading

import pytest

from botworker.core.errors import BotworkerError
from botworker.core.turn import APOLOGY
from botworker.engine.records import retry_turn
from botworker.engine.screening import RATE_NOTICE
from tests.support.provider import Fail, Say
from tests.support.waiting import wait_for


def behind_a_held_call(site, bot, user):
    """Starts a call and queues a message behind it. Returns the gate and both messages' ids."""
    gate = threading.Event()
    bot.model.then(Say(hold=gate))
    messages = site.send(user, bot, "first"), site.send(user, bot, "second")
    wait_for(lambda: bot.model.calls and len(site.turns(bot)) == 2, "the call and both turns")
    return gate, *messages


def test_a_message_past_the_size_limit_is_refused_and_left_out_of_history(site):
    bot, user = site.bot(), site.user()

    turn = site.ask(user, bot, "x" * 16_001)

    assert (turn.outcome, bot.model.calls) == ("refused", [])
    assert "16,000" in turn.reply
    assert site.ask(user, bot, "é" * 16_000).outcome == "replied"
    assert "xxx" not in bot.model.calls[0].text


def test_the_rate_limit_stops_one_sender_and_no_other(site):
    bot, user = site.bot(context_messages=0), site.user()
    site.sql(
        """INSERT INTO chat_messages (from_user_id, to_user_id, body)
        SELECT %s, %s, 'hi' FROM generate_series(1, 125)""",
        user.user_id,
        bot.user_id,
    )

    turns = site.finished(bot, 125)

    assert [turn.outcome for turn in turns] == ["replied"] * 120 + ["refused"] * 5
    # One notice for each minute of the clock, and the burst may straddle two.
    assert site.replies(bot)[120:] in ([RATE_NOTICE], [RATE_NOTICE] * 2)
    assert site.ask(site.user(), bot, "hi").outcome == "replied"


def test_a_turn_older_than_a_day_expires_without_a_call(site):
    bot = site.bot()
    gate, _, second = behind_a_held_call(site, bot, site.user())
    site.sql(
        "UPDATE botworker.turns SET created_at = now() - interval '25 hours' WHERE event_key = %s",
        str(second),
    )
    gate.set()

    turn = site.turn_for(bot, second)

    assert (turn.outcome, turn.reply, len(bot.model.calls)) == ("expired", None, 1)


@pytest.mark.parametrize(
    ("deletion", "cause"),
    [
        ("DELETE FROM chat_messages WHERE to_user_id = %s", "the message was deleted"),
        ("DELETE FROM ai_bots WHERE user_id = %s", "the bot was deleted"),
        ("DELETE FROM users WHERE id = %s", "the bot was deleted"),
    ],
)
def test_a_deletion_during_a_call_ends_the_turns_with_the_reason(site, deletion, cause):
    bot = site.bot()
    gate, first, second = behind_a_held_call(site, bot, site.user())

    site.sql(deletion, bot.user_id)
    gate.set()

    assert site.turn_for(bot, first).outcome != "failed"
    assert site.turn_for(bot, second).reason == cause
    assert site.sql("SELECT id FROM botworker.reservations WHERE bot_id = %s", bot.id) == []


def test_a_reply_to_a_deleted_user_is_paid_for_but_not_posted(site):
    bot, user = site.bot(), site.user()
    gate, first, _ = behind_a_held_call(site, bot, user)

    site.sql("DELETE FROM users WHERE id = %s", user.user_id)
    gate.set()

    assert "account was deleted" in site.turn_for(bot, first).reason
    assert site.spent(bot) > 0


def test_retrying_a_failed_turn_apologises_once_and_answers_once(site, db):
    bot = site.bot()
    bot.model.then(Fail(401), Fail(401))
    message = site.send(site.user(), bot, "hi")

    for _ in range(2):
        retry_turn(db, site.turn_for(bot, message).id)

    turn = site.turn_for(bot, message)
    assert site.replies(bot) == [APOLOGY, "re: hi"]
    with pytest.raises(BotworkerError, match="is replied"):
        retry_turn(db, turn.id)


def test_a_message_that_expands_past_the_limit_is_refused_and_spends_no_notice(site):
    bot, user = site.bot(weekly_budget_usd=0), site.user()

    turn = site.ask(user, bot, "\ufdfa" * 16_000)

    assert (turn.outcome, "too long" in turn.reply) == ("refused", True)
    assert "budget is too small" in site.ask(user, bot, "hi").reply


@pytest.mark.parametrize("code", ["query_canceled", "program_limit_exceeded"])
def test_a_statement_that_postgres_refuses_is_no_outage_and_the_model_is_paid_once(own_site, code):
    own_site.sql(f"""
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS
            $$ BEGIN RAISE 'refused' USING ERRCODE = '{code}'; END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON chat_messages
            FOR EACH ROW WHEN (NEW.body = 're: hi') EXECUTE FUNCTION refuse()""")
    own_site.start("listener", "worker")
    bot = own_site.bot()

    turn = own_site.ask(own_site.user(), bot, "hi")

    assert (turn.outcome, turn.reply, turn.crashes, len(bot.model.calls)) == (
        "failed",
        APOLOGY,
        0,
        1,
    )
