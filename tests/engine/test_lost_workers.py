import threading
from decimal import Decimal

from botworker.core.turn import APOLOGY
from botworker.engine.screening import MAX_CRASHES
from tests.support.provider import Say
from tests.support.waiting import wait_for

RESERVATION = Decimal("0.1024")


def test_a_worker_killed_mid_call_is_replaced_within_45_seconds(own_site, celery_setup):
    own_site.start("listener")
    bot = own_site.bot()
    bot.model.then(Say("lost", hold=threading.Event()))
    message = own_site.send(own_site.user(), bot, "hi")
    wait_for(lambda: bot.model.calls, "the call")

    celery_setup.worker.kill("SIGKILL")
    own_site.spawn("worker")

    assert own_site.turn_for(bot, message, timeout=45).crashes == 1
    assert own_site.replies(bot) == ["re: hi"]
    lost, answered = own_site.ledger(bot)
    assert (lost.error_code, lost.estimated_cost_usd) == ("worker_lost", RESERVATION)
    assert answered.status == "success"
    assert own_site.value("SELECT sum(reserved) FROM botworker.weekly_spend") == 0


def test_a_frozen_worker_that_wakes_after_its_lease_posts_nothing(own_site):
    own_site.env["BOTWORKER_LEASE_SECONDS"] = "3"
    _, frozen = own_site.start("listener", "worker")
    bot, stale, fresh = own_site.bot(), threading.Event(), threading.Event()
    bot.model.then(Say("stale", hold=stale), Say("fresh", hold=fresh))
    message = own_site.send(own_site.user(), bot, "hi")
    wait_for(lambda: bot.model.calls, "the first call")

    frozen.kill("SIGSTOP")
    own_site.spawn("worker")
    wait_for(lambda: len(bot.model.calls) == 2, "the other worker's call")
    stale.set()
    frozen.kill("SIGCONT")

    wait_for(lambda: "lease_lost" in frozen.logs(), "the woken worker to give up")
    assert own_site.replies(bot) == []
    fresh.set()
    own_site.turn_for(bot, message)
    assert own_site.replies(bot) == ["fresh"]
    assert [row.error_code for row in own_site.ledger(bot)] == ["worker_lost", None]


def test_a_call_longer_than_the_lease_is_made_once(own_site):
    own_site.start("listener", "worker", BOTWORKER_LEASE_SECONDS="2")
    bot = own_site.bot()
    bot.model.then(Say(delay=4))

    turn = own_site.ask(own_site.user(), bot, "hi")

    assert (turn.reply, turn.crashes, len(bot.model.calls)) == ("re: hi", 0, 1)


def test_a_turn_that_keeps_losing_its_worker_is_parked_and_the_next_one_runs(own_site):
    _, worker = own_site.start("listener", "worker", BOTWORKER_LEASE_SECONDS="1")
    bot, user = own_site.bot(), own_site.user()
    bot.model.then(*[Say(hold=threading.Event())] * MAX_CRASHES)
    own_site.send(user, bot, "poison")
    own_site.send(user, bot, "next")

    for n in range(1, MAX_CRASHES + 1):
        wait_for(lambda n=n: len(bot.model.calls) >= n, f"call {n}")
        worker.kill("SIGSTOP")
        wait_for(lambda n=n: own_site.turns(bot)[0].crashes >= n, f"lease {n} to run out")
        worker.kill("SIGCONT")

    parked, _ = own_site.finished(bot, 2)
    assert parked.outcome == "failed"
    assert "parked" in parked.reason
    assert own_site.replies(bot) == [APOLOGY, "re: next"]
