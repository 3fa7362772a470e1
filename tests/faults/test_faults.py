import pytest

from benchmarks.faults import PROMISES, run
from benchmarks.workloads import Erasures

# Each starts a whole site, and two of them start it again from a backup.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(480)]

SMALL = {"messages": 100, "conversations": 50, "rate": 20, "lease": 3}


def test_a_short_run_of_every_fault_breaks_no_promise():
    found = run(1, messages=300, conversations=20, rate=10, lease=4)

    assert {key: found[key] for key in PROMISES} == dict.fromkeys(PROMISES, 0)
    assert (found["model_calls"] > 300, found["tool_runs"] > 200) == (True, True)
    assert (found["approved"] > 15, found["denied"] > 3) == (True, True)
    assert (found["reminders"] > 10, found["questions_given_up"] < 5) == (True, True)
    assert (found["unfinished_in_backup"] > 0, found["broken_by_restore"]) == (True, {})


def test_the_audit_sees_doubles_lost_reminders_needless_answers_and_erased_words():
    without = ("fencing", "record-of-calls", "look-for-answers", "delivery-ids")
    without += ("reminder-posts", "erasure-of-threads")
    found = run(1, **SMALL, without=without, only=["freeze a worker"], restores=False)

    broken = {"doubled", "ran_twice_on_one_yes", "answered_after_a_person", "hooks_doubled"}
    assert {key for key in PROMISES if found[key]} >= broken | {"reminders_lost", "erased_but_kept"}


def test_the_audit_sees_repeats_calls_without_a_yes_and_a_careless_restore():
    without = ("journal", "approval", "care-after-a-restore")
    found = run(1, **SMALL, without=without, only=["kill every worker"], beside=[Erasures])

    assert (found["ran_twice"] > 0, found["paid_twice"] > 0) == (True, True)
    assert found["ran_without_yes"] > 0
    assert found["broken_by_restore"].keys() >= {"doubled", "erased_but_kept"}
