"""Failing over, circuits, and what a sick provider may cost."""

from decimal import Decimal
from threading import Event

import pytest

from tests.support.provider import Fail, Say
from tests.support.waiting import wait_for

CIRCUIT = "SELECT * FROM botworker.circuits WHERE model LIKE '%%-' || %s"


def with_fallback(site, **fields):
    name = f"spare-{site.user().username}"
    bot = site.bot(fallbacks=[{"provider": "anthropic", "model": name}], **fields)
    return bot, site.provider.models[name]


def postponed(site, bot):
    query = "SELECT * FROM botworker.turns WHERE bot_id = %s AND state = 'ready' AND outages > 0"
    return wait_for(lambda: site.sql(query, bot.id), "the turn to be postponed")[0]


@pytest.mark.parametrize(
    "fault",
    [Fail(503), Fail(401), Fail(429, "insufficient_quota"), Say("Half of it", breaks="cut")],
    ids=["outage", "bad key", "no quota", "cut stream"],
)
def test_the_fallback_answers_and_later_turns_go_straight_to_it(site, fault):
    (bot, spare), user = with_fallback(site), site.user()
    bot.model.always(fault)

    first, second = site.ask(user, bot, "a"), site.ask(user, bot, "b")

    assert (first.reply, second.reply) == ("re: a", "re: b")
    real_calls = [call for call in bot.model.calls if call.text.strip() != "Say OK."]
    assert (len(real_calls), len(spare.calls)) == (1, 2)
    assert [row.provider for row in site.ledger(bot) if row.status == "success"] == [
        "anthropic"
    ] * 2
    trace = site.value("SELECT trace FROM botworker.traces WHERE turn_id = %s", first.id)
    assert trace["model"].startswith("anthropic/spare-")


def test_a_bad_request_does_not_fail_over(site):
    bot, spare = with_fallback(site)
    bot.model.always(Fail(400, "invalid_request_error"))

    assert site.ask(site.user(), bot, "hi").outcome == "failed"
    assert spare.calls == []


def test_a_parameter_for_the_bots_own_model_does_not_cost_it_its_fallback(site):
    bot, _ = with_fallback(site, temperature=0.3)
    bot.model.always(Fail(503))

    assert site.ask(site.user(), bot, "hi").reply == "re: hi"


def test_a_silent_model_is_left_for_the_fallback_and_traffic_returns_by_itself(site):
    (bot, spare), user = with_fallback(site), site.user()
    bot.model.then(Say(hold=Event()))
    spare.always(Say("spare"))

    assert site.ask(user, bot, "a").reply == "spare"
    assert "it is failing" in site.cli("doctor", bot.username, ok=False).stdout

    site.sql(
        "UPDATE botworker.circuits SET next_try_at = now() WHERE model LIKE '%%' || %s",
        bot.username,
    )
    assert site.ask(user, bot, "b").reply == "spare"  # Its probe runs in the background.
    wait_for(lambda: site.sql(CIRCUIT, bot.username)[0].failures == 0, "the probe")
    assert site.ask(user, bot, "c").reply == "re: c"
    assert site.sql(CIRCUIT, bot.username) == []


def test_only_failures_that_are_charged_make_the_wait_for_a_paid_probe_grow(site):
    (bot, _), user = with_fallback(site), site.user()

    def seconds_to_wait_after_a_probe(status):
        bot.model.always(Fail(status))
        before = site.sql(CIRCUIT, bot.username)[0]
        site.sql("UPDATE botworker.circuits SET next_try_at = now() WHERE model = %s", before.model)
        started = site.value("SELECT now()")
        site.ask(user, bot, "hi")
        wait_for(lambda: site.sql(CIRCUIT, bot.username)[0].failures > before.failures, "the probe")
        return (site.sql(CIRCUIT, bot.username)[0].next_try_at - started).total_seconds()

    bot.model.always(Fail(503))
    site.ask(user, bot, "hi")
    free = [seconds_to_wait_after_a_probe(503) for _ in range(12)]
    paid = [seconds_to_wait_after_a_probe(504) for _ in range(6)]

    assert 30 <= free[-1] < 100
    assert paid[0] < 100 < paid[-1]


def test_a_probe_is_the_only_one_while_it_lasts_and_is_replaced_soon_if_its_worker_dies(own_site):
    site = own_site
    site.env |= {"BOTWORKER_LEASE_SECONDS": "2", "BOTWORKER_CALL_SECONDS": "600"}
    _, worker = site.start("listener", "worker")
    (bot, _), user = with_fallback(site), site.user()
    bot.model.then(Fail(503), Say(hold=Event()))
    site.ask(user, bot, "a")
    site.sql("UPDATE botworker.circuits SET next_try_at = now()")
    site.ask(user, bot, "b")
    wait_for(lambda: len(bot.model.calls) == 2, "the probe")
    first = site.sql(CIRCUIT, bot.username)[0].next_try_at
    wait_for(lambda: site.sql(CIRCUIT, bot.username)[0].next_try_at > first, "a renewal")

    worker.kill()

    wait_for(lambda: site.value("SELECT next_try_at < now() FROM botworker.circuits"), "its end")


def test_a_hang_takes_at_most_a_quarter_of_the_week_and_everyone_is_answered_after_it(own_site):
    site = own_site
    site.start("listener", "worker", "worker", BOTWORKER_CALL_SECONDS="2")
    bot, users = site.bot(weekly_budget_usd=4), [site.user() for _ in range(30)]
    bot.model.always(Say(hold=Event()))

    for user in users:
        site.send(user, bot, "hi")
    wait_for(
        lambda: (
            all(turn.outages > 1 for turn in site.turns(bot) or [None] if turn) and bot.model.calls
        ),
        "every turn to wait",
    )

    assert Decimal("0.2") < site.spent(bot) <= 1
    assert len(bot.model.calls) * Decimal("0.1024") < Decimal("1.3")
    bot.model.always(Say())
    site.sql("UPDATE botworker.circuits SET next_try_at = now()")
    site.sql("UPDATE ai_bots SET description = 'An edit wakes the turns.'")
    assert {turn.outcome for turn in site.finished(bot, 30)} == {"replied"}


def test_a_model_that_hangs_leaves_threads_for_the_others(own_site):
    site, go = own_site, Event()
    site.start("listener", "worker", BOTWORKER_CONCURRENCY="10")
    sick, healthy = site.bot(), site.bot()
    sick.model.always(Say(hold=go))
    for _ in range(25):
        site.send(site.user(), sick, "hi")
    wait_for(lambda: len(sick.model.calls) == 9, "the sick model to have nearly all threads")

    assert site.ask(site.user(), healthy, "hi").reply == "re: hi"
    assert len(sick.model.calls) == 9
    go.set()
    assert {turn.outcome for turn in site.finished(sick, 25)} == {"replied"}


@pytest.mark.parametrize("remedy", ["edit", "try now"])
def test_a_long_retry_after_ends_when_the_operator_steps_in(site, remedy):
    bot = site.bot()
    bot.model.then(Fail(429, headers={"retry-after": "3000"}))
    message = site.send(site.user(), bot, "hi")
    turn = postponed(site, bot)
    assert '"next_try_at": "20' in site.cli("turns", "show", turn.id, "--json").stdout

    if remedy == "edit":
        site.cli("bots", "edit", bot.username, "--model", f"other-{bot.username}")
    else:
        site.cli("turns", "retry", turn.id)

    assert site.turn_for(bot, message).reply == "re: hi"


def test_a_conversation_has_one_outage_clock(own_site):
    own_site.start("listener", "worker", BOTWORKER_OUTAGE_SECONDS="3")
    bot, user = own_site.bot(), own_site.user()
    bot.model.always(Fail(503))

    for text in "abc":
        own_site.send(user, bot, text)
    turns = own_site.finished(bot, 3)

    assert {turn.outcome for turn in turns} == {"failed"}
    assert {turn.failing_since for turn in turns} == {turns[0].failing_since}


@pytest.mark.parametrize(
    "change",
    ["UPDATE ai_bots SET is_active = false WHERE id = %s", "DELETE FROM ai_bots WHERE id = %s"],
)
def test_switching_a_bot_off_cuts_its_call_and_posts_nothing(site, change):
    bot = site.bot()
    bot.model.then(Say("One two", pause=("One", Event())))
    message = site.send(site.user(), bot, "hi")
    wait_for(lambda: bot.model.calls, "the call")

    site.sql(change, bot.id)

    assert site.turn_for(bot, message, timeout=30).outcome == "skipped"
    assert site.replies(bot) == []
