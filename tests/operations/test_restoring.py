"""A database that `pg_restore` has put back, beside the one that it was dumped from."""

import subprocess

import psycopg
import pytest
from sqlalchemy import NullPool, create_engine

import botworker
from botworker.hosting.postgres import postgres_programs
from botworker.operations.deleting import delete_message
from botworker.operations.restoring import UNCERTAIN, carry_over
from tests.operations.test_personal_data import tables_holding
from tests.support.provider import Say, use
from tests.support.site import Site
from tests.support.waiting import wait_for
from tests.web.test_handovers import gets, hand_over, posts, stored


def run(program, *arguments):
    subprocess.run([postgres_programs() / program, *arguments], check=True)


def transaction(site):
    def connect():
        return psycopg.connect(site.database_url)

    return create_engine("postgresql+psycopg://", creator=connect, poolclass=NullPool).begin()


@pytest.fixture
def restored(own_site, new_database, tmp_path):
    site = Site(tmp_path, new_database(), own_site.env["REDIS_URL"], own_site.provider)
    yield site
    site.close()


def test_nothing_runs_again_by_itself_and_erasures_and_spend_are_carried_over(
    own_site, restored, tmp_path
):
    site, dump = own_site, tmp_path / "backup.dump"
    _, worker = site.start("listener", "worker")
    bot, alice, bob = site.bot({"memory": "thread"}, tools=["reminders"]), site.user(), site.user()
    notice = bot.username, f"local:@{alice.user_id}", "Doors open at 7."
    site.ask(bob, bot, "my pin is tapir-1")
    regretted = int(site.ask(alice, bot, "mine is tapir-1 too").event_key)
    for words in ("posted since", "still due"):
        bot.model.then(use("reminders__add", text=words, in_minutes=60), Say("Set."))
        site.ask(alice, bot, "remind me")
    site.sql("UPDATE botworker.reminders SET due_at = now()")
    desk, callers = site.bot(tools=["handover"]), [site.user() for _ in range(3)]
    answered, ended, missed = (hand_over(site, one, desk) for one in callers)
    site.finished(desk, 6)
    change = "UPDATE botworker.handovers SET state = %s WHERE id = %s"
    site.sql(change, "missed", missed)
    worker.kill()
    unfinished = site.send(alice, bot, "close the ticket")
    wait_for(lambda: len(site.turns(bot)) == 5, "the turn")
    run("pg_dump", "--format=custom", f"--file={dump}", site.database_url)
    site.start("worker")
    site.turn_for(bot, unfinished)
    site.sql("UPDATE botworker.reminders SET has_fired = true WHERE text = 'posted since'")
    with transaction(site) as db:
        botworker.post(*notice, key="once", db=db)
    site.finished(bot, 6)
    for state, id in (("taken", answered), ("ended", ended), ("taken", missed)):
        site.sql(change, state, id)
    site.cli("users", "erase", bob.username, "--yes")
    with transaction(site) as db:
        delete_message(db, alice.user_id, regretted)
    for process in site.processes:
        process.kill()

    run("pg_restore", "--no-owner", f"--dbname={restored.database_url}", dump)
    assert "restored from a backup" in restored.cli("bots", "list", ok=False).stderr
    restored.cli("migrate")

    pending = "SELECT text FROM botworker.reminders WHERE NOT has_fired"
    turn = restored.turn_for(bot, unfinished)
    assert (turn.outcome, turn.reason, restored.sql(pending)) == ("skipped", UNCERTAIN, [])
    assert restored.spent(bot) < site.spent(bot)

    with transaction(site) as old, transaction(restored) as db:
        assert carry_over(old, db)
        assert botworker.post(*notice, key="once", db=db).status == "posted"

    week = "SELECT spent, reserved FROM botworker.weekly_spend WHERE bot_id = %s"
    usage = "SELECT person, spent FROM botworker.member_usage ORDER BY 1"
    assert restored.sql(week, bot.id) == site.sql(week, bot.id) == [(site.spent(bot), 0)]
    assert restored.sql(usage) == site.sql(usage)
    assert (tables_holding(restored, "tapir-1"), restored.sql(pending)) == (set(), [("still due",)])
    restored.sql("UPDATE botworker.handovers SET ends_at = least(ends_at, now())")
    restored.start("listener", "worker", "beat")
    calls = len(bot.model.calls)
    assert restored.ask(alice, bot, "hello").outcome == "replied"
    assert len(bot.model.calls) == calls + 1

    gets(restored, desk, callers[0], "I will answer your messages again")
    told = [posts(restored, desk, one) for one in callers]
    assert ["restored from a backup" in one for one in told] == [True, False, False]
    assert "Nobody" not in str([told, restored.sql("SELECT note FROM botworker.tool_notes")])
    states = [stored(restored, id).state for id in (answered, ended, missed)]
    assert states == ["restored", "ended", "restored"]
