import pytest

from botworker import database
from botworker.operations import housekeeping
from botworker.platforms import inbound

pytestmark = pytest.mark.quick


def test_only_what_is_past_its_retention_is_deleted(own_site, environment, monkeypatch):
    environment(BOTWORKER_TURN_RETENTION_DAYS=2, **own_site.env)
    monkeypatch.setattr(housekeeping, "BATCH", 2)
    own_site.sql("""
        INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation, queue,
            state, outcome, reason, created_at, finished_at)
        SELECT 1, 'local_chat', key, '{}', key, 'chat', state, 'replied', '-', at, at
        FROM (VALUES ('new', 'done', 1), ('a', 'done', 3), ('b', 'done', 4), ('c', 'done', 5),
            ('pending', 'ready', 9)) v (key, state, days),
            LATERAL (SELECT now() - make_interval(days => days) AS at) t;
        INSERT INTO botworker.notices VALUES
            (1, 'this week', now() - interval '6 days'), (1, 'old', now() - interval '9 days');
        INSERT INTO botworker.place_parents VALUES
            ('discord:1', 'discord:9', now() - interval '89 days'),
            ('discord:2', 'discord:9', now() - interval '91 days'),
            ('discord:3', 'discord:9', now() - interval '91 days');
        INSERT INTO botworker.processes VALUES
            ('beat', 'here', 1, '{}', now()), ('beat', 'gone', 1, '{}', now() - interval '2 days')
    """)
    with database.connect() as db:
        db.execute(inbound._ADD_PARENTS, {"platform": "discord", "parents": '{"3": "9"}'})
    housekeeping.keep_house()
    kept = own_site.sql("SELECT place FROM botworker.place_parents ORDER BY 1")
    assert kept == [("discord:1",), ("discord:3",)]
    assert own_site.sql("SELECT event_key FROM botworker.turns ORDER BY 1") == [
        ("new",),
        ("pending",),
    ]
    assert own_site.sql("SELECT key FROM botworker.notices") == [("this week",)]
    assert own_site.sql("SELECT host FROM botworker.processes") == [("here",)]
