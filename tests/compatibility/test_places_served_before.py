"""The upgrade accepts the places and people that a bot has served, and no others."""

from contextlib import closing
from importlib import import_module

from psycopg.types.json import Jsonb

from tests.support.site import Site


def test_turns_and_older_threads_count(new_database, migrated, provider, tmp_path):
    changes = import_module("migrations.versions.0023_places").CHANGES
    with closing(Site(tmp_path, new_database(migrated), "", provider)) as site:
        bot = site.bot(activity=None)
        for conversation, person in (
            ("matrix:ch:!room:a.example:@ann:b.example", "matrix:@ann:b.example"),
            ("telegram:ch:-100/7:5", "telegram:5"),
            ("discord:dm:6", "discord:6"),
            ("discord:ch:11:6", "discord:6"),
            ("local:dm:1", "local:1"),
        ):
            site.sql(
                """INSERT INTO botworker.threads (bot_user_id, conversation, person)
                VALUES (%s, %s, %s)""",
                *(bot.user_id, conversation, person),
            )
        for server, channel, outcome in (("10", "11", "replied"), ("20", "21", "skipped")):
            event = {"is_dm": False, "guild_id": server, "channel_id": channel, "user_id": "6"}
            site.sql(
                """INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation,
                    queue, state, outcome, reason, created_at)
                VALUES (%s, 'discord_chat', %s, %s, '', 'chat', 'done', %s, '', now())""",
                *(bot.id, server, Jsonb(event), outcome),
            )

        site.sql(changes[changes.index("WITH events") :])

        assert sorted(site.sql("SELECT place, kind FROM botworker.places")) == [
            ("discord:10", "server"),
            ("discord:6", "person"),
            ("matrix:!room:a.example", "channel"),
            ("telegram:-100", "channel"),
        ]
