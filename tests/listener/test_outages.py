import threading
from contextlib import closing
from types import SimpleNamespace

import redis
from sqlalchemy import NullPool, create_engine

from botworker.engine import recovery
from botworker.engine.recovery import PICKUP_SECONDS
from botworker.hosting.postgres import embedded_postgres
from botworker.turns import WINDOW
from tests.conftest import running
from tests.open_questions import club
from tests.support.provider import Say, use
from tests.support.site import Site
from tests.support.waiting import wait_for


def send_many(site, bot, count=20, *, senders=4):
    users = [site.user() for _ in range(senders)]
    for n in range(count):
        site.send(users[n % senders], bot, str(n))


def assert_answered_once_each(site, bot, count=20):
    site.finished(bot, count)
    assert sorted(site.replies(bot)) == sorted(f"re: {n}" for n in range(count))


def in_state(site, bot, state):
    return [turn for turn in site.turns(bot) if turn.state == state]


def test_messages_sent_while_everything_is_down_are_answered(own_site):
    bot = own_site.bot()
    send_many(own_site, bot)

    own_site.start("listener", "worker")

    assert_answered_once_each(own_site, bot)


def test_a_killed_listener_loses_neither_turns_under_way_nor_new_messages(own_site):
    listener, _ = own_site.start("listener", "worker")
    under_way, new, gate = own_site.bot(), own_site.bot(), threading.Event()
    under_way.model.always(Say(hold=gate))
    send_many(own_site, under_way)
    wait_for(lambda: under_way.model.calls, "a call")

    listener.kill()
    gate.set()
    send_many(own_site, new)
    own_site.spawn("listener")

    assert_answered_once_each(own_site, under_way)
    assert_answered_once_each(own_site, new)


def test_a_crash_of_postgres_loses_nothing_and_doubles_nothing(tmp_path, celery_broker, provider):
    with (
        running(embedded_postgres, tmp_path / "postgres") as postgres,
        closing(Site(tmp_path, postgres.url, celery_broker.container.url, provider)) as site,
    ):
        site.cli("migrate")
        site.start("listener", "worker")
        bot, gate = site.bot(), threading.Event()
        bot.model.always(Say(hold=gate))
        send_many(site, bot)
        wait_for(lambda: len(bot.model.calls) == 4, "a call in each conversation")

        postgres.kill("SIGQUIT")  # No checkpoint: the next start is a crash recovery.
        postgres.process.wait()
        gate.set()
        wait_for(lambda: "postgres_unavailable" in site.logs(), "the outage to be noticed")
        postgres.start().ready()

        assert_answered_once_each(site, bot)
        assert len(bot.model.calls) == len(site.ledger(bot)) == 20
        assert "Traceback" not in site.logs()


def test_redis_restarted_empty_loses_no_turn(own_site, celery_broker):
    own_site.start("listener", "worker", BOTWORKER_CONCURRENCY="2")
    bot, during, gate = own_site.bot(), own_site.bot(), threading.Event()
    bot.model.always(Say(hold=gate))
    send_many(own_site, bot, senders=20)
    wait_for(lambda: bot.model.calls and len(in_state(own_site, bot, "queued")) == 18, "a backlog")

    celery_broker.kill("SIGKILL")
    send_many(own_site, during)
    wait_for(lambda: "Connection to broker lost" in own_site.logs(), "the worker to notice")
    gate.set()
    wait_for(lambda: "redis_unavailable" in own_site.logs(), "the outage to be noticed")
    celery_broker.container.start().ready()

    assert_answered_once_each(own_site, bot)
    assert_answered_once_each(own_site, during)
    assert "tasks_lost" in own_site.logs()
    assert "UNABLE TO RESTORE" not in own_site.logs()


def test_a_task_that_a_worker_has_just_taken_from_a_long_backlog_is_not_lost(own_site, monkeypatch):
    bot, clock = own_site.bot(), SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(recovery, "time", clock)
    own_site.sql(
        """INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation, queue,
            state, queued_at, created_at)
        VALUES (%s, 'local_chat', '1', '{}', 'a', 'chat', 'queued', '2020-01-01', '2020-01-01')""",
        bot.id,
    )
    queued_at = own_site.turns(bot)[0].queued_at.timestamp()
    engine = create_engine("postgresql+psycopg://", creator=own_site.connect, poolclass=NullPool)

    def state_at(second, oldest_task):
        clock.monotonic = lambda: second
        with engine.begin() as db:
            recovery._release_lost_tasks(db, lambda _queue: oldest_task)
        return own_site.turns(bot)[0].state

    assert [state_at(second, queued_at) for second in (0, 30, 60)] == ["queued"] * 3
    assert [state_at(second, None) for second in (61, 65, 66)] == ["queued", "queued", "ready"]


def test_two_listeners_answer_each_message_once_and_in_order(own_site):
    own_site.start("listener", "listener", "worker")
    bot = own_site.bot()

    send_many(own_site, bot, 100)

    assert_answered_once_each(own_site, bot, 100)
    assert len(bot.model.calls) == 100
    numbers = [int(reply.removeprefix("re: ")) for reply in own_site.replies(bot)]
    for sender in range(4):
        assert [n for n in numbers if n % 4 == sender] == list(range(sender, 100, 4))


def test_a_backlog_with_no_worker_is_published_once(own_site, celery_broker):
    own_site.start("listener")
    bot, count = own_site.bot(), WINDOW + 10
    send_many(own_site, bot, count, senders=count)
    wait_for(lambda: len(in_state(own_site, bot, "queued")) == WINDOW, "a full window")
    before = in_state(own_site, bot, "queued")

    with redis.Redis.from_url(celery_broker.container.url) as broker:

        def calls_of(command):
            return broker.info("commandstats").get(f"cmdstat_{command}", {}).get("calls", 0)

        # Each sweep looks into the queue's two lists once its oldest turn is overdue.
        overdue = "SELECT now() - max(queued_at) > make_interval(secs => %s) FROM botworker.turns"
        wait_for(lambda: own_site.value(overdue, PICKUP_SECONDS), "the turns to be overdue")
        looks = calls_of("lindex")
        wait_for(lambda: calls_of("lindex") >= looks + 4, "two more sweeps")
        assert calls_of("lpush") == WINDOW

    assert in_state(own_site, bot, "queued") == before
    own_site.spawn("worker")
    assert_answered_once_each(own_site, bot, count)


def cut_those_who_wait_for(site, holder):
    cut = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE %s = ANY(pg_blocking_pids(pid))"""
    return site.sql(cut, holder.info.backend_pid)


def test_a_turn_waits_when_its_search_loses_postgres(site):
    bot = site.bot(knowledge=club.add_knowledge(site))
    bot.model.always(Say(club.ANSWER))

    with site.connect() as holder:
        holder.execute("LOCK botworker.knowledge_bases")
        message = site.send(site.user(), bot, club.QUESTION)

        def has_met_the_outage():
            cut_those_who_wait_for(site, holder)
            return any(turn.reason for turn in site.turns(bot))

        wait_for(has_met_the_outage, "the search to be cut off")

    assert site.turn_for(bot, message).outcome == "replied"


def test_a_built_in_tool_that_loses_postgres_tries_again(site):
    bot = site.bot(tools=["reminders"])
    bot.model.then(use("reminders__add", text="Tea", in_minutes=600), Say("Done."))

    with site.connect() as holder:
        holder.execute("LOCK botworker.reminders IN SHARE MODE")
        message = site.send(site.user(), bot, "Remind me")
        wait_for(lambda: cut_those_who_wait_for(site, holder), "the tool to be cut off")

    site.turn_for(bot, message)
    assert "is set" in bot.model.calls[-1].results[0]
    assert site.value("SELECT count(*) FROM botworker.reminders WHERE bot_id = %s", bot.id) == 1
