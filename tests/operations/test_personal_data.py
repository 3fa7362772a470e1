import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from botworker import database
from botworker.operations import personal_data
from botworker.operations.housekeeping import keep_house
from botworker.operations.personal_data import erase_subject, find_subject
from tests.support.provider import Say
from tests.support.waiting import wait_for

pytestmark = pytest.mark.quick


THREADS = {"memory": "thread", "guardrails": False}


def tables_holding(site, words):
    tables = site.sql(
        "SELECT schemaname || '.' || tablename AS name FROM pg_tables "
        "WHERE schemaname IN ('public', 'botworker')"
    )
    query = "SELECT EXISTS (SELECT FROM {} t WHERE strpos(t::text, %s) > 0)"
    return {table.name for table in tables if site.value(query.format(table.name), words)}


def test_export_has_the_users_words_and_erase_leaves_them_nowhere(site):
    remembering, sharing = site.bot(THREADS), site.bot()
    user, other, room = site.user(), site.user(), site.room()
    sharing.model.always(Say("Noted."))
    site.ask(user, remembering, "/chat remember zebra-note")
    site.ask(user, remembering, "zebra-dm")
    site.ask(other, sharing, f"@{sharing.username} yak-room", room=room)
    site.ask(user, sharing, f"@{sharing.username} zebra-room", room=room)
    site.ask(other, sharing, f"@{sharing.username} go on", room=room)
    site.ask(other, remembering, "yak-dm")

    exported = site.cli("users", "export", user.username).stdout
    assert all(f"zebra-{place}" in exported for place in ("note", "dm", "room"))
    assert "yak-" not in exported
    assert "botworker.traces" in tables_holding(site, "zebra-room")

    site.cli("users", "erase", user.username, "--yes")

    assert tables_holding(site, "zebra-") == set()
    assert "botworker.thread_messages" in tables_holding(site, "yak-dm")
    assert len(site.ledger(remembering)) == 2


def test_every_table_that_an_erasure_changes_is_in_the_export():
    def tables_in(*groups):
        return {name for one in groups for name in re.findall(r"botworker\.(\w+)", str(one))}

    erased = tables_in(personal_data._ERASURES, personal_data._PLATFORM_ERASURES)
    exported = tables_in(personal_data._EXPORTS, personal_data._PLATFORM_EXPORTS)
    # These last for moments, or hold only a key or a secret's digest.
    assert erased - exported == {"inbox", "reservations", "notices", "links"}


def test_erasing_in_mid_call_writes_nothing_back_and_frees_the_room(site, db):
    bot, gate = site.bot({"guardrails": True}), threading.Event()
    user, other, room = site.user(), site.user(), site.room()
    bot.model.then(Say("okapi", hold=gate))
    site.send(user, room, f"@{bot.username} first")
    behind = site.send(other, room, f"@{bot.username} second")
    wait_for(lambda: bot.model.calls, "the first call")

    with database.transaction() as transaction:
        erase_subject(transaction, find_subject(db, user.username))
    gate.set()

    assert site.turn_for(bot, behind).outcome == "replied"
    wait_for(lambda: f"lease_lost         bot={bot.username} " in site.logs(), "the first to end")
    assert "okapi" not in site.replies(bot)


def waits_for(site, holder):
    """Whether a statement is blocked by that connection."""
    blocked = "SELECT count(*) FROM pg_stat_activity WHERE %s = ANY(pg_blocking_pids(pid))"
    return site.value(blocked, holder)


def backend_of(db):
    return db.exec_driver_sql("SELECT pg_backend_pid()").scalar()


def test_an_answer_that_comes_during_an_erasure_stays_out_of_the_journal(site, db):
    bot, user, gate = site.bot(), site.user(), threading.Event()
    bot.model.then(Say("quagga", hold=gate))
    site.send(user, bot, "hello")
    wait_for(lambda: bot.model.calls, "the call")

    with database.transaction() as erasing:
        erase_subject(erasing, find_subject(db, user.username))
        holder = backend_of(erasing)
        gate.set()
        wait_for(lambda: waits_for(site, holder), "the answer to meet the erasure")

    wait_for(lambda: site.ledger(bot), "the call to be paid for")
    assert tables_holding(site, "quagga") == set()


def test_no_turn_can_be_claimed_in_a_room_while_a_member_of_it_is_erased(site, db):
    bot, user, other, room = site.bot(), site.user(), site.user(), site.room()
    site.send(user, room, "tapir")
    later = """INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation,
        sender, queue, state, created_at, due_at)
        VALUES (%s, 'local_chat', 'later', '{}', %s, %s, 'chat', 'ready', now(), 'infinity')
        RETURNING id"""
    turn_id = site.value(later, bot.id, f"local:room:{room}", f"local:{other.user_id}")
    is_free = "SELECT FROM botworker.turns WHERE id = %s FOR NO KEY UPDATE SKIP LOCKED"

    with database.transaction() as erasing:
        erase_subject(erasing, find_subject(db, user.username))
        assert not site.sql(is_free, turn_id)

    assert site.sql("DELETE FROM botworker.turns WHERE id = %s RETURNING id", turn_id)


def test_an_erasure_that_loses_a_deadlock_tries_again(site):
    bot, user = site.bot(THREADS), site.user()
    site.ask(user, bot, "wombat")
    person = f"local:{user.user_id}"

    of_thread = "SELECT FROM botworker.threads WHERE person = %s FOR UPDATE"
    of_turn = "SELECT FROM botworker.turns WHERE sender = %s FOR UPDATE"

    with ThreadPoolExecutor() as pool, site.connect() as gate, site.connect() as ending:
        # Postgres undoes whichever looks for the deadlock first.
        ending.execute("SET deadlock_timeout = '10min'")
        ending.execute(of_thread, [person])
        gate.execute("LOCK botworker.greetings IN SHARE MODE")  # It is erased before the threads.
        erasure = pool.submit(site.cli, "users", "erase", user.username, "--yes")
        wait_for(lambda: waits_for(site, gate.info.backend_pid), "the erasure to hold the turn")
        locked = pool.submit(ending.execute, of_turn, [person])
        wait_for(
            lambda: site.value("SELECT pg_blocking_pids(%s)", ending.info.backend_pid),
            "the wait for the turn",
        )
        gate.commit()
        locked.result()
        ending.commit()
        erasure.result()

    assert tables_holding(site, "wombat") == set()


def test_the_threads_of_a_deleted_account_are_pruned(site, db):
    bot, gone, staying = site.bot(THREADS), site.user(), site.user()
    for user in (gone, staying):
        site.ask(user, bot, "hello")
    site.sql("DELETE FROM users WHERE id = %s", gone.user_id)

    keep_house()

    people = site.sql("SELECT person FROM botworker.threads WHERE bot_user_id = %s", bot.user_id)
    assert people == [(f"local:{staying.user_id}",)]


def test_erasing_a_moderator_keeps_their_bans(site, db):
    moderator, troll = site.user(), site.user()
    ban = "INSERT INTO chat_room_bans (room_id, user_id, banned_by) VALUES (%s, %s, %s)"
    site.sql(ban, site.room(), troll.user_id, moderator.user_id)

    erase_subject(db, find_subject(db, moderator.username))

    assert site.value("SELECT count(*) FROM chat_room_bans WHERE user_id = %s", troll.user_id) == 1
