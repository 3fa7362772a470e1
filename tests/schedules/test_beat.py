"""Real beats, and beat's tick with a passed-in time."""

import threading
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from botworker.engine.schedules.tick import tick
from tests.support.provider import Say
from tests.support.waiting import wait_for

YEARLY = {"cron": "0 0 1 1 *"}


def scheduled_bot(site, *schedules):
    return site.bot({"schedules": list(schedules)}, activity="scheduled_post")


def outcomes(site, bot):
    return [turn.outcome for turn in site.turns(bot)]


def new_year(years_ahead):
    return datetime(datetime.now(UTC).year + years_ahead, 1, 1, tzinfo=UTC)


@pytest.fixture
def clockless(own_site, environment):
    """A site with no beat. The test ticks."""
    environment(**own_site.env)
    return own_site


def test_two_beats_post_each_slot_once_and_a_restart_goes_on(own_site, celery_broker):
    site = own_site
    *_, first, second = site.start("listener", "worker", "beat", "beat")
    entry = {"name": "pulse", "every": 10, "room_id": 1, "text": "pulse"}
    bot = scheduled_bot(site, {"name": "broken", "cron": "nope"}, 7, entry)
    site.finished(bot, 1)
    first.kill()
    second.kill()
    celery_broker.restart()
    site.start("beat", "beat")
    site.finished(bot, len(site.turns(bot)) + 2)

    site.configure(bot, {"schedules": []}, "scheduled_post")
    wait_for(lambda: not site.sql("SELECT FROM botworker.schedules"), "the schedule to go")
    turns = site.finished(bot, len(site.turns(bot)))
    slots = [turn.created_at for turn in turns]
    assert slots == [slots[0] + timedelta(seconds=10 * n) for n in range(len(slots))]
    assert site.replies(bot) == ["pulse"] * outcomes(site, bot).count("replied")
    assert len(site.replies(bot)) >= 2


def test_beat_makes_turns_while_redis_is_down(own_site, celery_broker, environment):
    environment(**own_site.env)
    from tasks.application import app
    from tasks.scheduler import DatabaseScheduler

    scheduler = DatabaseScheduler(app)
    celery_broker.kill()
    for entry in scheduler.schedule.values():
        entry.last_run_at -= timedelta(hours=1)
    bot = scheduled_bot(own_site, {"name": "pulse", "every": 10, "room_id": 1, "text": "x"})

    wait_for(lambda: scheduler.tick() is not None and own_site.turns(bot), "a turn")

    assert scheduler.schedule["keep-house"].total_run_count == 1


def test_downtime_records_missed_slots_and_a_repeated_tick_adds_nothing(clockless):
    bot = scheduled_bot(clockless, {"name": "y", **YEARLY, "room_id": 1, "text": "x"})
    tick()
    assert clockless.turns(bot) == []

    tick(new_year(3) + timedelta(minutes=5))
    clockless.sql("UPDATE botworker.schedules SET next_at = %s, last_turn_id = NULL", new_year(1))
    tick(new_year(3) + timedelta(minutes=5))

    assert outcomes(clockless, bot) == ["missed", "missed", None]


def test_a_bot_that_was_off_does_not_fire_for_the_past(clockless):
    bot = scheduled_bot(clockless, {"name": "y", **YEARLY, "room_id": 1, "text": "x"})
    tick()
    clockless.sql("UPDATE botworker.schedules SET next_at = now()")
    for active in (False, True):
        clockless.sql("UPDATE ai_bots SET is_active = %s", active)
        tick()

    assert clockless.turns(bot) == []
    assert clockless.value("SELECT next_at FROM botworker.schedules") == new_year(1)


def test_a_slow_run_does_not_pile_up_and_an_unstarted_one_gives_way(clockless):
    site, gate = clockless, threading.Event()
    bot = scheduled_bot(site, {"name": "y", **YEARLY, "room_id": 1, "prompt": "Greet."})
    bot.model.always(Say(hold=gate))
    tick(new_year(1))
    tick(new_year(2))
    site.start("listener", "worker")
    wait_for(lambda: bot.model.calls, "the run to start")
    tick(new_year(3))
    tick(new_year(4))
    gate.set()

    site.finished(bot, 4)
    assert outcomes(site, bot) == ["missed", "replied", "missed", "missed"]
    assert site.replies(bot) == ["re: Greet."]


def test_a_slot_that_no_worker_took_within_the_grace_is_missed(clockless):
    bot = scheduled_bot(clockless, {"name": "y", **YEARLY, "room_id": 1, "text": "x"})
    tick(new_year(1))
    clockless.sql("UPDATE botworker.turns SET created_at = now() - interval '61 minutes'")
    clockless.start("listener", "worker")

    assert clockless.finished(bot, 1)[0].outcome == "missed"


def test_a_thousand_due_schedules_leave_slots_for_chat(clockless):
    site, gate = clockless, threading.Event()
    entries = [{"name": f"s{n}", **YEARLY, "room_id": 1, "prompt": "Go."} for n in range(1000)]
    crowd, chatty = scheduled_bot(site, *entries), site.bot()
    crowd.model.always(Say(hold=gate))
    site.start("listener", "worker", BOTWORKER_CONCURRENCY="8")
    while tick(new_year(1)):
        pass
    wait_for(lambda: len(crowd.model.calls) >= 4, "scheduled calls to hang")

    assert site.ask(site.user(), chatty, "hello").reply == "re: hello"
    assert (len(site.turns(crowd)), len(crowd.model.calls)) == (1000, 4)
    gate.set()


def test_a_package_adds_reactive_and_scheduled_activities(own_site, tmp_path):
    info = tmp_path / "packages" / "extra-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: extra\nVersion: 1\n")
    points = ("a = examples.activities:Dice", "b = examples.activities:Countdown", "c = gone:X")
    (info / "entry_points.txt").write_text("\n".join(["[botworker.activities]", *points]))
    own_site.env["PYTHONPATH"] = str(info.parent)
    own_site.start("listener", "worker")
    bot = own_site.bot(activity="dice")
    entry = {"name": "launch", **YEARLY, "room_id": 1, "until": "2999-01-01"}
    own_site.configure(bot, {"schedules": [entry]}, "countdown")

    assert own_site.ask(own_site.user(), bot, "@dice", room=1).reply.startswith("You rolled")
    assert "days until launch" in own_site.cli("bots", "run", bot.username, "launch").stdout


def test_an_unstarted_checkin_gives_way_to_the_user_and_to_a_new_target(clockless):
    site, first, second = clockless, clockless.user(), clockless.user()
    entries = [
        {"name": user.username, **YEARLY, "to_user_id": user.user_id, "checkin": True}
        for user in (first, second)
    ]
    bot = scheduled_bot(site, *entries)
    site.configure(bot, {})
    tick(new_year(1))
    site.spawn("worker", "chat").ready()
    site.start("listener")
    wait_for(lambda: any(turn.state == "queued" for turn in site.turns(bot)), "a queued check-in")

    assert site.ask(first, bot, "hello").reply == "re: hello"
    entries[1]["to_user_id"] = first.user_id
    site.configure(bot, {"schedules": entries}, "scheduled_post")
    site.start("worker")

    reasons = {turn.reason for turn in site.finished(bot, 3)}
    assert {"the user wrote first", "the schedule has another target now"} < reasons


def test_a_single_run_comes_once_also_if_beat_starts_after_its_time(clockless):
    site, file = clockless, clockless.folder / "bot.yaml"
    soon = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=30)
    there = soon.astimezone(ZoneInfo("Asia/Tokyo"))
    entry = f"{{name: once, at: {there:%F %T}, timezone: Asia/Tokyo, room_id: 1, text: Now}}"
    config = f"{{scheduled_post: {{config_json: {{schedules: [{entry}]}}}}}}"
    file.write_text(f"username: crier\nactivities: {config}\n")
    site.cli("bots", "apply", file)
    tick()

    for minutes in (1, 2):
        later = soon + timedelta(minutes=minutes)
        site.sql("INSERT INTO botworker.schedule_changes SELECT id, %s FROM ai_bots", later)
        tick(later)

    assert site.sql("SELECT created_at FROM botworker.turns") == [(soon,)]
