from tests.compatibility.surface import current, recorded


def test_nothing_public_has_disappeared():
    assert sorted(recorded() - current()) == []
