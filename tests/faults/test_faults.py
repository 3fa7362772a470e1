from benchmarks.faults import PROMISES, run


def test_a_short_run_of_every_fault_breaks_no_promise():
    found = run(1, messages=300, conversations=20, rate=10, lease=4)

    assert {key: found[key] for key in PROMISES} == dict.fromkeys(PROMISES, 0)
    assert (found["model_calls"] > 300, found["tool_runs"] > 200) == (True, True)
    assert (found["approved"] > 15, found["denied"] > 3) == (True, True)


def test_the_audit_sees_doubles_when_fencing_is_off_and_a_yes_that_is_used_twice():
    freeze, without = ["freeze a worker"], ("fencing", "record-of-calls")
    found = run(1, messages=100, conversations=50, rate=20, lease=3, without=without, only=freeze)

    assert (found["doubled"] > 0, found["ran_twice_on_one_yes"] > 0) == (True, True)


def test_the_audit_sees_repeats_when_the_journal_is_off_and_calls_without_a_yes():
    kills, without = ["kill every worker"], ("journal", "approval")
    found = run(1, messages=100, conversations=50, rate=20, lease=3, without=without, only=kills)

    assert (found["ran_twice"] > 0, found["paid_twice"] > 0) == (True, True)
    assert found["ran_without_yes"] > 0
