"""What happens as workers, history and backlog grow: python -m benchmarks.scale [MEASURE ...]"""

import argparse
import statistics
import time

from benchmarks.load import Crowd
from benchmarks.pages import LEDGER
from benchmarks.speed import idle_latencies
from benchmarks.stack import machine, migrated_site, running_stack

# Questions and answers in the crowd's own conversations, with a finished turn for each pair.
HISTORY = """
    SET session_replication_role = replica;
    INSERT INTO chat_messages (from_user_id, to_user_id, body)
    SELECT pair.*, 'Something said earlier'
    FROM generate_series(1, {pairs}), unnest(ARRAY{users}) person,
        LATERAL (VALUES (person, {bot.user_id}), ({bot.user_id}, person)) pair;
    INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation, sender, queue,
        state, outcome, reason, reply_id, created_at, finished_at)
    SELECT {bot.id}, 'local_chat', id, jsonb_build_object('message_id', id),
        'local:dm:' || from_user_id, 'local:' || from_user_id, 'chat', 'done', 'replied',
        'benchmark', id + 1, now() - interval '1 day', now() - interval '1 day'
    FROM chat_messages WHERE to_user_id = {bot.user_id};
    RESET session_replication_role
"""


def workers():
    with migrated_site(keep_calls=False) as (site, *_):
        site.start("listener")
        rates = {}
        for count, more in ((1, 1), (2, 1), (4, 2)):
            site.start(*["worker"] * more, BOTWORKER_CONCURRENCY="16")
            rates[count] = Crowd(site, model_seconds=1).ask(2 * count)
            linear = rates[count] / count / rates[1]
            print(f"{count} x 16 slots: {rates[count]:.1f} replies/s, {linear:.0%} of linear")


def memory():
    with running_stack() as stack:
        crowd = Crowd(stack.site)
        for thousands in range(1, 51):
            crowd.ask(5)
            if thousands in (1, 5) or thousands % 10 == 0:
                print(f"After {thousands},000 turns: {stack.memory_mib().total():.0f} MiB")


def filled(stack, factor):
    site, crowd = stack.site, Crowd(stack.site)
    for _ in range(20 * factor - 1):
        site.bot()
    users = [user.user_id for user in crowd.users]
    site.sql(HISTORY.format(pairs=50 * factor, users=users, bot=crowd.bot))
    site.sql(LEDGER.format(rows=50_000 * factor, first=crowd.bot.id, bots=20 * factor))
    # As autovacuum would have left the tables by now.
    for statement in ("VACUUM ANALYZE", "CHECKPOINT"):
        site.sql(statement)
    crowd.ask(5)
    return crowd


def cpu_per_reply(stack, crowd, messages=5):
    return sum(stack.measure(crowd, messages)[1].values())


def growth():
    """Two sites take turns, so that the machine's moods fall on both alike."""
    with running_stack() as small, running_stack() as large:
        sites = [(small, filled(small, 1)), (large, filled(large, 10))]
        runs = [[cpu_per_reply(*site) for site in sites] for _ in range(3)]
        before, after = map(statistics.median, zip(*runs, strict=True))
        print(f"CPU per reply, 20,000 messages, 50,000 calls and 20 bots: {before:.1f} ms")
        print(f"  ten times all three: {after:.1f} ms ({after / before - 1:+.0%})")
        backlog = cpu_per_reply(*sites[0], messages=50)
        print(f"  10,000 at once, not 1,000: {backlog:.1f} ms ({backlog / before - 1:+.0%})")


def fairness():
    for seconds in (0, 1):
        with running_stack() as stack:
            Crowd(stack.site, seconds).send(80)
            other, user, waits = stack.site.bot(), stack.site.user(), []
            waiting = "SELECT count(*) FROM botworker.turns WHERE state <> 'done'"
            for _ in range(10):
                turn = stack.site.ask(user, other, "Are you there?")
                waits.append((turn.finished_at - turn.created_at).total_seconds())
            print(
                f"Beside a {seconds} s model's backlog, still {stack.site.value(waiting):,} after: "
                f"median {statistics.median(waits):.2f} s, most {max(waits):.2f} s"
            )


def trigger():
    with migrated_site() as (site, *_), site.connect(autocommit=True) as db:
        sender, other, room, _ = site.user(), site.user(), site.room(), site.bot()
        insert = """INSERT INTO chat_messages (from_user_id, room_id, to_user_id, body)
            VALUES (%s, %s, %s, %s)"""
        db.execute("SET synchronous_commit = off")  # The disk's noise is larger than the trigger.

        def median_ms(switch, values):
            db.execute(f"ALTER TABLE chat_messages {switch} TRIGGER botworker_capture_message")
            times = []
            for _ in range(500):
                started = time.perf_counter()
                db.execute(insert, (sender.user_id, *values))
                times.append((time.perf_counter() - started) * 1000)
            return statistics.median(times)

        for label, values in {
            "A room message": (room, None, "Good morning"),
            "A DM between people": (None, other.user_id, "Good morning"),
            "A room message that mentions a person": (room, None, f"Hello @{other.username}"),
        }.items():
            added = [median_ms("ENABLE", values) - median_ms("DISABLE", values) for _ in range(9)]
            print(f"{label}: {statistics.median(added):+.3f} ms")


def statements():
    with migrated_site(keep_calls=False) as (site, postgres, _):
        for setting in ("log_statement = 'all'", "log_line_prefix = '%a '"):
            site.sql(f"ALTER SYSTEM SET {setting}")
        site.sql("SELECT pg_reload_conf()")
        site.start("listener", "worker")
        crowd = Crowd(site)
        crowd.ask(1)

        def counts():
            trips = ("botworker LOG:  execute", "botworker LOG:  statement")
            lines = postgres.logs().splitlines()
            commits = site.value("SELECT CAST(CAST(pg_current_xact_id() AS text) AS bigint)")
            return sum(line.startswith(trips) for line in lines), commits

        for label, turns, load in (
            ("In a burst", 1000, lambda: crowd.ask(5)),
            ("One at a time", 100, lambda: idle_latencies(site, 100)),
        ):
            before, _, after = counts(), load(), counts()
            trips, commits = ((b - a) / turns for a, b in zip(before, after, strict=True))
            # One commit is the user's own message.
            print(f"{label}: {trips:.1f} round trips and {commits - 1:.1f} commits a turn")


def main():
    measures = {m.__name__: m for m in (workers, memory, growth, fairness, trigger, statements)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", nargs="*", help=f"of {', '.join(measures)}; default all")
    names = parser.parse_args().measure or measures
    if unknown := set(names) - set(measures):
        parser.error(f"no measure is called {min(unknown)}")
    print(machine())
    for name in names:
        measures[name]()


if __name__ == "__main__":
    main()
