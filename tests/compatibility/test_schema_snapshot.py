from tests.compatibility.schema import SNAPSHOT, snapshot_of


def test_the_snapshot_is_todays_schema(migrated):
    assert snapshot_of(migrated) == SNAPSHOT.read_text(), (
        "run: python -m tests.compatibility.schema"
    )
