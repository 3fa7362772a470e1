from benchmarks.faults import PROMISES, run


def test_a_short_run_of_every_fault_breaks_no_promise():
    found = run(1, messages=300, conversations=20, rate=10, lease=4)

    assert {key: found[key] for key in PROMISES} == dict.fromkeys(PROMISES, 0)
    assert (found["model_calls"] > 300, found["tool_runs"] > 200) == (True, True)


def test_the_audit_sees_doubles_when_fencing_is_off():
    freeze = ["freeze a worker"]
    found = run(1, messages=100, conversations=50, rate=20, lease=3, fencing=False, only=freeze)

    assert found["doubled"] > 0


def test_the_audit_sees_repeats_when_the_journal_is_off():
    kills = ["kill every worker"]
    found = run(1, messages=100, conversations=50, rate=20, lease=3, journal=False, only=kills)

    assert (found["ran_twice"] > 0, found["paid_twice"] > 0) == (True, True)
