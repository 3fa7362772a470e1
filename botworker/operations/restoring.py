"""Making a restored database safe to start.

It does not know what was done after its backup was taken. So whatever it still holds as unfinished
may have been finished since, and none of it runs again unless an operator retries it.
"""

from typing import Any

from sqlalchemy import Connection, text

from botworker import turns
from botworker.accounts.names import is_standalone
from botworker.activities.posts import PostActivity
from botworker.core.turn import Outcome
from botworker.operations.deleting import delete_message
from botworker.operations.personal_data import Subject, erase_subject
from botworker.platforms import outbox
from botworker.staff.approvals.notices import RESTORED

UNCERTAIN = "it was unfinished in the backup that was restored, and may have been finished since"
POSTED_SINCE = "it was posted after the restored backup was taken"
# A platform drops a post whose key it has seen, and the key is made from the turn's id.
TURN_IDS_SKIPPED = 1_000_000

_SETTLE = f"""
    UPDATE botworker.installation SET restored_at = now();
    DELETE FROM botworker.inbox;
    DELETE FROM botworker.overheard;
    DELETE FROM botworker.previews;
    DELETE FROM botworker.wakes;
    DELETE FROM botworker.processes;
    DELETE FROM botworker.backup_files;
    DELETE FROM botworker.knowledge_answers WHERE is_draft;
    UPDATE botworker.knowledge_gaps SET event = NULL WHERE event IS NOT NULL;
    UPDATE botworker.inbound_messages SET awaits_answer = false WHERE awaits_answer;
    UPDATE botworker.reminders SET has_fired = true WHERE due_at <= now();
    UPDATE botworker.handovers SET state = CASE state WHEN 'taken' THEN 'ended' ELSE 'restored' END
    WHERE state = 'missed' OR state IN ('waiting', 'taken') AND ends_at <= now();
    -- Beat closes these, and tells their members why.
    UPDATE botworker.handovers SET ends_at = now() WHERE state IN ('waiting', 'taken');
    UPDATE botworker.schedules SET next_at = NULL WHERE next_at <= now();
    UPDATE botworker.feeds SET stage = 'restored', conditions = '{{}}', lease_until = NULL,
        due_at = now();
    DELETE FROM botworker.schedule_changes;
    INSERT INTO botworker.schedule_changes SELECT id FROM ai_bots;
    SELECT setval(ids, nextval(ids) + {TURN_IDS_SKIPPED})
    FROM pg_get_serial_sequence('botworker.turns', 'id') ids;
    DROP TABLE botworker.original;
    CREATE TABLE botworker.original AS SELECT CAST(0 AS oid) AS own_oid;
    UPDATE botworker.original SET own_oid = tableoid
"""
# Each may have been approved and run since, so not even a yes in the backup lets it run now.
_CLOSE_REQUESTS = text("""
    UPDATE botworker.approvals a SET state = 'cancelled', reason = :reason, is_announced = false
    WHERE state IN ('pending', 'approved')
        AND (SELECT state <> 'done' FROM botworker.turns WHERE id = a.turn_id)
        AND NOT EXISTS (SELECT FROM botworker.steps WHERE turn_id = a.turn_id AND number = a.step)
""")
_UNSENT = text("SELECT DISTINCT turn_id FROM botworker.outbox WHERE parked_at IS NULL")

_SITE = text("SELECT mask_key FROM botworker.installation")
_COLUMNS_OF_PEOPLE = text("""
    SELECT format('SELECT %I FROM botworker.%I', column_name, table_name)
    FROM information_schema.columns
    WHERE table_schema = 'botworker' AND column_name IN ('person', 'sender', 'asked_by')
""")
_NEW_ERASURES = """
    INSERT INTO botworker.erasures AS known
    SELECT * FROM json_populate_recordset(NULL::botworker.erasures, CAST(:rows AS json))
    ON CONFLICT (digest) DO UPDATE SET erased_at = excluded.erased_at
    WHERE known.erased_at < excluded.erased_at RETURNING digest
"""
# Calls that were in flight when the old database stopped may have been billed.
_SPEND_SINCE = """
    SELECT to_jsonb(r) FROM ai_requests r WHERE id > :id - 10000
    UNION ALL
    SELECT to_jsonb(r) || jsonb_build_object('id', nextval('ai_requests_id_seq'),
        'feature', 'ai_bot', 'operation', 'generate_text', 'status', 'error',
        'error_code', 'worker_lost', 'estimated_cost_usd', amount, 'metadata_json', '{}'::jsonb,
        'input_tokens', 0, 'output_tokens', 0, 'cached_input_tokens', 0, 'cache_write_tokens', 0,
        'total_tokens', 0, 'duration_ms', 0)
    FROM botworker.reservations r
"""
# A bot that was made after the backup is gone, but what it spent still counts for the site.
_ADD_SPEND = """
    INSERT INTO ai_requests SELECT (jsonb_populate_record(NULL::ai_requests,
        entry || jsonb_build_object(
            'bot_id', (SELECT id FROM ai_bots WHERE id = CAST(entry ->> 'bot_id' AS integer)),
            'user_id', (SELECT id FROM users WHERE id = CAST(entry ->> 'user_id' AS integer))
        ))).*
    FROM jsonb_array_elements(CAST(:rows AS jsonb)) entry
    ON CONFLICT (id) DO NOTHING
"""
_ADD_USAGE = """
    INSERT INTO botworker.member_usage AS known
    SELECT * FROM json_populate_recordset(NULL::botworker.member_usage, CAST(:rows AS json))
    ON CONFLICT (day, bot_id, person) DO UPDATE
    SET calls = excluded.calls, spent = excluded.spent, estimated = excluded.estimated
    WHERE known.calls < excluded.calls
"""
_ADD_DELIVERIES = """
    INSERT INTO botworker.hook_deliveries
    SELECT * FROM json_populate_recordset(NULL::botworker.hook_deliveries, CAST(:rows AS json))
    ON CONFLICT (bot_id, name, key) DO UPDATE
    SET result = excluded.result, received_at = excluded.received_at
"""
_ADD_FEED_MARKS = """
    WITH resumed AS (
        UPDATE botworker.feeds SET stage = 'reading' WHERE id = ANY(:feeds) RETURNING id
    )
    INSERT INTO botworker.feed_marks
    SELECT * FROM json_populate_recordset(NULL::botworker.feed_marks, CAST(:rows AS json))
    WHERE feed_id IN (TABLE resumed) ON CONFLICT DO NOTHING
"""
_ADD_DELETIONS = """
    INSERT INTO botworker.deleted_messages
    SELECT * FROM json_populate_recordset(NULL::botworker.deleted_messages, CAST(:rows AS json))
    ON CONFLICT DO NOTHING
"""
# Their members have been told that the bot is back.
_ADD_HANDOVER_ENDS = """
    UPDATE botworker.handovers h SET state = known.state
    FROM json_to_recordset(CAST(:rows AS json)) known (id bigint, state text)
    WHERE h.id = known.id AND known.state IN ('missed', 'restored', 'ended')
"""
_POSTED_BY_KEY = text("""
    SELECT bot_id, event_key FROM botworker.turns t
    WHERE activity = 'post' AND event_key ^@ 'key:' AND outcome = 'replied'
        AND NOT EXISTS (SELECT FROM botworker.outbox WHERE turn_id = t.id)
""")
_ADD_OPT_OUTS = "INSERT INTO botworker.opt_outs SELECT unnest(CAST(:digests AS bytea[]))"
_SEQUENCES = text("""
    SELECT format('%I.%I', schemaname, sequencename), last_value FROM pg_sequences
    WHERE last_value IS NOT NULL
""")
_ADVANCE = text("""
    SELECT setval(known, greatest(nextval(known), :last)) FROM to_regclass(:name) known
    WHERE known IS NOT NULL
""")


def settle(db: Connection) -> None:
    db.execute(_CLOSE_REQUESTS, {"reason": RESTORED})
    turns.skip_unfinished(db, UNCERTAIN)
    for turn_id in db.scalars(_UNSENT).all():
        outbox.give_up(db, turn_id, UNCERTAIN)
    db.exec_driver_sql(_SETTLE)


def carry_over(old: Connection, db: Connection) -> bool:
    """Bring what must not be forgotten from the database that a restored one replaces.

    Call it after `settle`. False if that database belongs to another site.
    """
    if not _has(old, "installation") or old.scalar(_SITE) != db.scalar(_SITE):
        return False
    if _has(old, "erasures"):
        _erase_again(db, _rows(old, "SELECT to_jsonb(e) FROM botworker.erasures e"))
    if _has(old, "deleted_messages"):
        _delete_again(old, db)
    newest = db.scalar(text("SELECT coalesce(max(id), 0) FROM ai_requests"))
    db.execute(text(_ADD_SPEND), {"rows": _rows(old, _SPEND_SINCE, id=newest)})
    db.execute(text("DELETE FROM botworker.reservations"))
    db.execute(text("UPDATE botworker.weekly_spend SET reserved = 0"))
    if _has(old, "member_usage"):
        usage = _rows(old, "SELECT to_jsonb(u) FROM botworker.member_usage u")
        db.execute(text(_ADD_USAGE), {"rows": usage})
    if _has(old, "reminders"):
        keys = old.scalars(text("SELECT key FROM botworker.reminders WHERE NOT has_fired")).all()
        still_due = text("UPDATE botworker.reminders SET has_fired = key <> ALL(:keys)")
        db.execute(still_due, {"keys": list(keys)})
    if _has(old, "handovers"):
        handovers = _rows(old, "SELECT to_jsonb(h) - 'transcript' FROM botworker.handovers h")
        db.execute(text(_ADD_HANDOVER_ENDS), {"rows": handovers})
    if _has(old, "feeds"):
        _carry_over_announcements(old, db)
    if _has(old, "opt_outs"):
        digests = old.scalars(text("SELECT digest FROM botworker.opt_outs")).all()
        db.execute(text("DELETE FROM botworker.opt_outs"))
        db.execute(text(_ADD_OPT_OUTS), {"digests": list(digests)})
    for name, last in old.execute(_SEQUENCES).all():  # So that no id means two things.
        db.execute(_ADVANCE, {"name": name, "last": last})
    if _has(old, "outbox"):
        _carry_over_keys(old, db)
    return True


def _carry_over_keys(old: Connection, db: Connection) -> None:
    """A program that runs again with the key of a post from after the backup posts nothing."""
    posts = [
        turns.NewTurn(bot_id, PostActivity.type, key, {}, "post:restored", missed=POSTED_SINCE)
        for bot_id, key in old.execute(_POSTED_BY_KEY)
    ]
    for made in turns.create(db, *posts):
        turns.revise(db, made.id, Outcome.MISSED, Outcome.REPLIED, POSTED_SINCE)


def _carry_over_announcements(old: Connection, db: Connection) -> None:
    """With what was posted since the backup known, feeds go on where they were."""
    accepted = "SELECT to_jsonb(d) FROM botworker.hook_deliveries d WHERE result = 'accepted'"
    db.execute(text(_ADD_DELIVERIES), {"rows": _rows(old, accepted)})
    feeds = old.scalars(text("SELECT id FROM botworker.feeds WHERE stage = 'reading'")).all()
    marks = _rows(old, "SELECT to_jsonb(m) FROM botworker.feed_marks m")
    db.execute(text(_ADD_FEED_MARKS), {"feeds": list(feeds), "rows": marks})


def _erase_again(db: Connection, erasures: str) -> None:
    digests = list(db.scalars(text(_NEW_ERASURES), {"rows": erasures}))
    everyone = " UNION ".join([*db.scalars(_COLUMNS_OF_PEOPLE), "SELECT 'local:' || id FROM users"])
    query = f"SELECT * FROM ({everyone}) known (name) WHERE botworker.digest_of(name) = ANY(:all)"
    for person in db.scalars(text(query), {"all": digests}).all():
        platform, _, id = person.partition(":")
        is_local = platform == "local"
        erase_subject(
            db, Subject(person, int(id) if is_local else None, is_local and is_standalone(db))
        )


def _delete_again(old: Connection, db: Connection) -> None:
    ids = list(old.scalars(text("SELECT id FROM botworker.deleted_messages")))
    back = text("SELECT from_user_id, id FROM chat_messages WHERE id = ANY(:ids) ORDER BY id")
    for user_id, id in db.execute(back, {"ids": ids}).all():
        delete_message(db, user_id, id)
    # An older backup may be restored over this one.
    rows = _rows(old, "SELECT to_jsonb(d) FROM botworker.deleted_messages d")
    db.execute(text(_ADD_DELETIONS), {"rows": rows})


def _has(db: Connection, table: str) -> bool:
    """The old database may be of an earlier release."""
    return bool(db.scalar(text("SELECT to_regclass(:name)"), {"name": f"botworker.{table}"}))


def _rows(db: Connection, query: str, **values: Any) -> str:
    as_text = f"SELECT CAST(coalesce(jsonb_agg(entry), '[]') AS text) FROM ({query}) found (entry)"
    return str(db.scalar(text(as_text), values))
