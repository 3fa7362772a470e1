"""The transitions of turns, in random order against Postgres, with no listener and no worker."""

import itertools
import re
import threading
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import text

import botworker
from botworker import database, turns
from botworker.core.turn import Claim, Outcome, Passing, Wait
from tests.support.waiting import wait_for

CLAIM = turns.claiming("SELECT token, snapshot FROM claimed")
UNDER_WAY = ("ready", "queued", "running")
MOVES = {
    "waiting": {"ready", "queued", "done"},
    "ready": {"queued", "waiting", "done"},
    "queued": {"running", "ready", "done"},
    "running": {"ready", "waiting", "paused", "done"},
    "paused": {"waiting", "done"},
    "done": {"waiting"},
}
_keys = itertools.count()


@pytest.fixture
def empty(new_database, migrated, environment):
    environment(DATABASE_URL=new_database(migrated))


def sql(query, **values):
    with database.connect() as db:
        result = db.execute(text(query), values)
        return result.all() if result.returns_rows else []


def do(transition, *arguments, **keywords):
    with database.transaction() as db:
        return transition(db, *arguments, **keywords)


def create(conversation="a"):
    new = turns.NewTurn(1, "chat", f"key{next(_keys)}", {}, conversation, f"local:{conversation}")
    [made] = do(turns.create, new)
    assert not do(turns.create, new)
    return made.id


def dispatch():
    with database.transaction() as db:
        turns.begin_pass(db)
        turns.promote(db)
        return [row.id for row in turns.enqueue(db)]


def claim(turn_id):
    row = do(lambda db: CLAIM.first(db, {"id": turn_id, "worker": "test", "lease": 60}))
    return row and Claim(turn_id, row.token, row.snapshot)


def finish(held, outcome=Outcome.REPLIED):
    values = {"reason": "test", "reply_id": None, "trace": None, "final_answer": 1}
    return do(turns.finish, held, outcome, **values) is not None


def state_of(turn_id):
    return sql("SELECT state FROM botworker.turns WHERE id = :id", id=turn_id)[0].state


class Turns(RuleBasedStateMachine):
    """Workers keep their claims for ever, as frozen ones do, and may use them at any time."""

    def __init__(self):
        super().__init__()
        sql("DELETE FROM botworker.turns")
        self.rows, self.claims, self.replied, self.woken = {}, [], set(), {}

    def having(self, *states):
        return [row for row in self.rows.values() if row.state in states]

    def is_current(self, held):
        return self.rows[held.turn_id].token == held.token

    @rule(conversation=st.sampled_from("ab"))
    def write(self, conversation):
        create(conversation)

    @rule()
    def listen(self):
        do(turns.step_aside)
        self.only_drawn_moves_happen()
        dispatch()
        before = self.rows
        self.only_drawn_moves_happen()
        for row in self.having(*UNDER_WAY):
            if before[row.id].state == "waiting":
                line = [
                    one for one in self.having("waiting") if one.conversation == row.conversation
                ]
                ahead = [one for one in line if one.id < row.id]
                assert not ahead or (row.is_overtaking and ahead[0].outages)
        busy = {row.conversation for row in self.having(*UNDER_WAY)}
        assert {row.conversation for row in self.having("waiting")} <= busy

    @precondition(lambda self: self.having("queued"))
    @rule(pick=st.randoms(use_true_random=False))
    def take(self, pick):
        turn_id = pick.choice(self.having("queued")).id
        self.claims.append(held := claim(turn_id))
        self.woken[held] = set()
        assert claim(turn_id) is None

    @precondition(lambda self: self.claims)
    @rule(back=st.integers(1, 2), outcome=st.sampled_from([Outcome.REPLIED, Outcome.FAILED]))
    def end(self, back, outcome):
        held = self.claims[-back:][0]
        assert finish(held, outcome) == self.is_current(held)
        if self.is_current(held) and outcome is Outcome.REPLIED:
            assert held.turn_id not in self.replied
            self.replied.add(held.turn_id)

    @precondition(lambda self: self.claims)
    @rule(back=st.integers(1, 2), passing=st.sampled_from(Passing), key=st.sampled_from("xy"))
    def wait(self, back, passing, key):
        held = self.claims[-back:][0]
        assert do(turns.wait, held, Wait("test", 3600, key, passing)) == self.is_current(held)
        if self.is_current(held):
            query = "SELECT due_at <= now() FROM botworker.turns WHERE id = :id"
            assert sql(query, id=held.turn_id)[0][0] == (key in self.woken[held])

    @rule(key=st.sampled_from("xy"))
    def wake(self, key):
        do(turns.wake, key)
        for keys in self.woken.values():
            keys.add(key)
        asleep = "SELECT FROM botworker.turns WHERE wake_key = :key AND due_at > now()"
        assert not sql(asleep, key=key)

    @precondition(lambda self: self.having("running", "queued"))
    @rule()
    def lose_workers_and_redis(self):
        sql("UPDATE botworker.turns SET lease_until = 'yesterday'")
        do(turns.release_lost, "chat", 2**33)
        do(turns.release_expired, 0)

    @precondition(lambda self: self.rows)
    @rule(pick=st.randoms(use_true_random=False), winds_up=st.booleans())
    def stop(self, pick, winds_up):
        row = pick.choice(list(self.rows.values()))
        assert not do(turns.stop, row.id, "local:stranger")
        assert do(turns.stop, row.id, row.sender, winds_up=winds_up) == (row.outcome is None)

    @precondition(lambda self: self.having("done"))
    @rule(pick=st.randoms(use_true_random=False))
    def retry(self, pick):
        row = pick.choice(self.having("done"))
        assert do(turns.retry, row.id) == (row.outcome == "failed")

    @invariant()
    def only_drawn_moves_happen(self):
        rows = {row.id: row for row in sql("SELECT * FROM botworker.turns ORDER BY id")}
        for old in self.rows.values():
            assert rows[old.id].state in {old.state, *MOVES[old.state]}
        self.rows = rows

    def teardown(self):
        """Once every deadline has passed, no turn is left behind."""
        for _ in range(len(self.rows) + 2):
            sql("UPDATE botworker.turns SET due_at = now(), lease_until = 'yesterday'")
            do(turns.release_expired, 0)
            do(turns.wake_overdue)
            dispatch()
            for row in sql("SELECT id FROM botworker.turns WHERE state = 'queued'"):
                assert finish(claim(row.id))
        assert not sql("SELECT id, state FROM botworker.turns WHERE state <> 'done'")


def test_no_order_of_events_loses_doubles_or_reorders_a_turn(empty):
    run_state_machine_as_test(Turns, settings=settings(max_examples=15, stateful_step_count=60))


def test_a_conversation_goes_on_past_a_turn_that_waits_for_a_person(empty):
    first, second = create(), create()
    assert dispatch() == [first]
    do(turns.wait, claim(first), Wait("for a yes", 3600, "yes", Passing.EVERYBODY))

    assert dispatch() == [second]
    held = claim(second)
    do(turns.wake, "yes")
    assert dispatch() == []
    finish(held)
    assert dispatch() == [first]


def test_a_wake_that_commits_while_the_turn_begins_to_wait_is_not_lost(empty):
    turn_id = create()
    dispatch()
    with database.transaction() as db:
        turns.wake(db, "yes")
        wait = Wait("for a yes", 3600, "yes", Passing.EVERYBODY)
        waiting = threading.Thread(target=do, args=(turns.wait, claim(turn_id), wait))
        waiting.start()
        wait_for(lambda: sql("SELECT pid FROM pg_locks WHERE NOT granted"), "the wait to block")
    waiting.join()

    assert state_of(turn_id) == "waiting"


def test_a_post_goes_ahead_of_another_bots_backlog_of_unasked_work(empty):
    for number in range(3):
        do(turns.create, turns.NewTurn(1, "watch", f"{number}", {}, f"{number}", queue="scheduled"))
    [running] = dispatch()  # With no worker, there is room for one at a time.
    [post] = do(turns.create, turns.NewTurn(2, "post", "key", {}, "post", queue="scheduled"))
    finish(claim(running))

    assert dispatch() == [post.id]


def test_no_turn_is_admitted_during_an_erasure(empty):
    with database.transaction() as db:
        turns.hold_admissions(db)
        listener = threading.Thread(target=dispatch)
        listener.start()
        wait_for(lambda: sql("SELECT pid FROM pg_locks WHERE NOT granted"), "the pass to wait")
        assert listener.is_alive()
    listener.join()


def test_no_other_module_writes_turns():
    writes = re.compile(r"(UPDATE|INSERT INTO|DELETE FROM) botworker\.turns\b")
    sources = Path(botworker.__file__).parent.rglob("*.py")

    assert [file.name for file in sources if writes.search(file.read_text())] == ["turns.py"]
