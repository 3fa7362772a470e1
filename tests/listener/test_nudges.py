"""When the end of a turn wakes the listener, whose part is played here in SQL."""

import pytest

ADD = """INSERT INTO botworker.turns
    (bot_id, activity, event_key, event, conversation, queue, created_at, state)
    VALUES (1, 'local_chat', gen_random_uuid(), '{}', %s, 'chat', now(), %s) RETURNING id"""
END = "UPDATE botworker.turns SET state = 'done', outcome = 'replied', reason = '' WHERE id = %s"


def end_turn(site, turn_id):
    """Whether that notified the listener, and whether it left a nudge."""
    site.sql("DELETE FROM botworker.nudges")
    with site.connect(autocommit=True) as listener:
        listener.execute("LISTEN botworker")
        site.sql(END, turn_id)
        site.sql("NOTIFY botworker, 'nothing came before this'")
        first = next(listener.notifies(stop_after=1))
    return not first.payload, bool(site.sql("SELECT * FROM botworker.nudges"))


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (("theirs", "waiting"), (False, False)),
        (("theirs", "ready"), (True, False)),
        (("ours", "waiting"), (True, True)),
    ],
)
def test_the_listener_is_woken_only_if_another_turn_may_start(own_site, other, expected):
    turn_id = own_site.value(ADD, "ours", "queued")
    own_site.sql(ADD, *other)

    assert end_turn(own_site, turn_id) == expected


def test_a_turn_that_ends_while_the_listener_adds_the_next_one_nudges(own_site):
    turn_id = own_site.value(ADD, "ours", "queued")
    with own_site.connect() as listener:
        listener.execute("SELECT pg_advisory_xact_lock(hashtext('botworker.dispatch'))")
        listener.execute(ADD, ("ours", "waiting"))

        assert end_turn(own_site, turn_id) == (True, True)
