from tests.compatibility.surface import current, recorded


def test_nothing_public_has_disappeared():
    assert sorted(recorded() - current()) == []


def test_what_is_new_is_recorded():
    assert sorted(current() - recorded()) == [], "run: python -m tests.compatibility.surface"
