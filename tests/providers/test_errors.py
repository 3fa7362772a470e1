import gzip
from decimal import Decimal

import pytest

from botworker.core.turn import APOLOGY
from botworker.engine.answering import UNAVAILABLE_NOTICE
from botworker.hosting.ports import free_port
from tests.support.provider import ANTHROPIC_KEY, OPENAI_KEY, Drop, Fail, Raw, Say
from tests.support.waiting import wait_for

RESERVATION = Decimal("0.1024")
AT_ONCE = {"retry-after": "0"}


@pytest.fixture(params=["openai", "anthropic"])
def protocol(request):
    return request.param


def postponed(site, bot, times=1):
    def turns():
        return [t for t in site.turns(bot) if t.state == "ready" and t.outages >= times]

    return wait_for(turns, "the turn to be postponed")[0]


def make_due(site, turn):
    site.sql("UPDATE botworker.turns SET due_at = now() WHERE id = %s", turn.id)
    site.sql("NOTIFY botworker")


@pytest.mark.parametrize("status", [408, 429, 500, 529])
def test_a_passing_error_is_retried_at_no_cost(site, protocol, status):
    bot = site.bot(provider=protocol)
    bot.model.then(Fail(status, headers=AT_ONCE if status != 429 else {}))

    turn = site.ask(site.user(), bot, "hi")

    assert (turn.reply, turn.outages) == ("re: hi", 0)
    failed, answered = site.ledger(bot)
    assert (failed.status, failed.http_status, failed.estimated_cost_usd) == ("error", status, 0)
    assert answered.status == "success"


@pytest.mark.parametrize(
    "mishap", [Drop(), Fail(504), Raw(b"<html>"), Raw(b'{"a', "application/json")], ids=repr
)
def test_an_attempt_of_unknown_cost_is_charged_its_reservation(site, protocol, mishap):
    bot = site.bot(provider=protocol)
    bot.model.then(mishap)

    assert site.ask(site.user(), bot, "hi").reply == "re: hi"
    assert site.ledger(bot)[0].estimated_cost_usd == RESERVATION


def test_a_long_retry_after_is_waited_out_in_the_database(site, protocol):
    bot = site.bot(provider=protocol)
    bot.model.then(Fail(429, headers={"retry-after": "600"}))
    message = site.send(site.user(), bot, "hi")

    turn = postponed(site, bot)

    assert (turn.due_at - turn.failing_since).total_seconds() == 600
    assert len(bot.model.calls) == 1
    make_due(site, turn)
    assert site.turn_for(bot, message).reply == "re: hi"


def test_an_outage_postpones_the_turn_and_keeps_the_order(site):
    bot, user = site.bot(), site.user()
    bot.model.then(*[Fail(503, headers=AT_ONCE)] * 3)
    site.send(user, bot, "one")
    site.send(user, bot, "two")

    first, _ = site.finished(bot, 2)

    assert first.outages == 1
    assert site.replies(bot) == ["re: one", "re: two"]


def test_an_outage_that_does_not_end_fails_with_one_apology(site):
    bot = site.bot()
    bot.model.always(Fail(503, message="Overloaded", headers={"retry-after": "600"}))
    message = site.send(site.user(), bot, "hi")
    turn = postponed(site, bot)

    site.sql("UPDATE botworker.turns SET failing_since = 'yesterday' WHERE id = %s", turn.id)
    make_due(site, turn)

    turn = site.turn_for(bot, message)
    assert (turn.outcome, site.replies(bot)) == ("failed", [APOLOGY])
    assert "Overloaded" in turn.reason


def test_endless_garbage_is_paid_for_only_four_times(site):
    bot = site.bot()
    bot.model.always(Raw(b'{"choices": []}', "application/json"))

    turn = site.ask(site.user(), bot, "hi")

    assert (turn.reply, site.spent(bot)) == (APOLOGY, 4 * RESERVATION)
    assert "not a completion" in turn.reason


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (Fail(401, "invalid_api_key"), "check the API key"),
        (Fail(404, "model_not_found"), "check the model name"),
        (Fail(429, "insufficient_quota"), "out of credit"),
        (Fail(400, message="Prompt is too long"), "Prompt is too long"),
    ],
)
def test_a_permanent_error_fails_at_once_with_its_cause(site, protocol, error, cause):
    bot = site.bot(provider=protocol)
    bot.model.always(error)

    turn = site.ask(site.user(), bot, "hi")

    assert (turn.outcome, site.replies(bot)) == ("failed", [APOLOGY])
    assert cause in turn.reason
    assert (len(bot.model.calls), site.spent(bot)) == (1, 0)


def test_a_key_that_the_provider_echoes_is_never_stored_or_logged(site, protocol):
    bot = site.bot(provider=protocol)
    bot.model.always(Fail(401, message=f"Wrong key: {OPENAI_KEY} {ANTHROPIC_KEY}"))

    turn = site.ask(site.user(), bot, "hi")

    wait_for(lambda: f"for model-{bot.username} " in site.logs(), "the log line")
    for record in (turn.reason, repr(site.ledger(bot)), site.logs()):
        assert "Wrong key" in record
        assert OPENAI_KEY not in record
        assert ANTHROPIC_KEY not in record


def test_a_trickling_answer_is_cut_off_at_the_deadline(own_site):
    own_site.start("listener", "worker", BOTWORKER_CALL_SECONDS="2")
    bots = [own_site.bot(provider=name) for name in ("openai", "anthropic")]
    for bot in bots:
        bot.model.then(Raw(b" " * 10_000, "application/json", trickle=0.05))
        own_site.send(own_site.user(), bot, "hi")

    for bot in bots:
        own_site.finished(bot, 1)
        first = own_site.ledger(bot)[0]
        assert (first.error_code, first.estimated_cost_usd) == ("timeout", RESERVATION)
        assert own_site.replies(bot) == ["re: hi"]


def test_a_missing_key_is_told_once_and_a_dead_server_costs_nothing(own_site):
    nowhere = f"http://127.0.0.1:{free_port()}/v1"
    own_site.start("listener", "worker", ANTHROPIC_API_KEY="", OPENAI_BASE_URL=nowhere)
    keyless, cut_off, user = own_site.bot(provider="anthropic"), own_site.bot(), own_site.user()

    turns = [own_site.ask(user, keyless, "hi") for _ in range(2)]
    own_site.send(user, cut_off, "hi")

    assert [turn.reply for turn in turns] == [UNAVAILABLE_NOTICE, None]
    assert all("ANTHROPIC_API_KEY" in turn.reason for turn in turns)
    assert "no answer from openai" in postponed(own_site, cut_off).reason
    assert {(r.error_code, r.estimated_cost_usd) for r in own_site.ledger(cut_off)} == {
        ("connection", 0)
    }


@pytest.mark.parametrize(("code", "cause"), [(403, "answered 403"), (402, "out of credit")])
def test_an_error_inside_a_200_fails_by_its_code_at_no_cost(site, code, cause):
    bot = site.bot()
    bot.model.always(Raw.json({"error": {"code": code, "message": "Not for you"}}))

    turn = site.ask(site.user(), bot, "hi")

    assert (turn.outcome, len(bot.model.calls), site.spent(bot)) == ("failed", 1, 0)
    assert cause in turn.reason
    assert "Not for you" in turn.reason


@pytest.mark.parametrize(
    "error",
    [Raw.json({"error": {"code": 429, "message": "Busy"}}), Fail(402, headers=AT_ONCE)],
    ids=["429 inside a 200", "402 with Retry-After"],
)
def test_these_pass_and_cost_nothing(site, error):
    bot = site.bot()
    bot.model.then(error)

    assert site.ask(site.user(), bot, "hi").reply == "re: hi"
    assert site.ledger(bot)[0].estimated_cost_usd == 0


@pytest.mark.parametrize(
    "flood",
    [
        Say("a" * 1_000_001),
        Raw(b"a" * 65_536, is_endless=True),
        Raw(b"a" * 65_536, is_endless=True, status=500),
        Raw(gzip.compress(b" " * 20_000_000), headers={"content-encoding": "gzip"}),
    ],
    ids=["long", "endless", "endless error", "gzip"],
)
def test_a_body_past_the_limit_fails_at_once(site, protocol, flood):
    bot, user = site.bot(provider=protocol), site.user()
    bot.model.then(flood)

    turn = site.ask(user, bot, "hi")

    assert (turn.reply, site.spent(bot)) == (APOLOGY, RESERVATION)
    assert "larger than 1,000,000 bytes" in turn.reason
    assert site.ask(user, bot, "again").reply == "re: again"


def test_a_compressed_answer_within_the_limit_is_read(site):
    bot, body = site.bot(), b'{"choices": [{"message": {"content": "Hello"}}]}'
    bot.model.then(
        Raw(gzip.compress(body), "application/json", headers={"content-encoding": "gzip"})
    )

    assert site.ask(site.user(), bot, "hi").reply == "Hello"
