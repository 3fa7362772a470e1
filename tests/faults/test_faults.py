from benchmarks.faults import run


def test_a_short_run_of_every_fault_breaks_no_promise():
    found = run(1, messages=300, conversations=20, rate=10, lease=4)

    assert [found[key] for key in ("lost", "doubled", "out_of_order", "over_budget")] == [0] * 4
    assert found["model_calls"] > 300


def test_the_audit_sees_doubles_when_fencing_is_off():
    freeze = ["freeze a worker"]
    found = run(1, messages=100, conversations=50, rate=20, lease=3, fencing=False, only=freeze)

    assert found["doubled"] > 0
