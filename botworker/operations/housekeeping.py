"""Deleting what is past its retention. The ledger is kept."""

import re
from datetime import timedelta

from sqlalchemy import text

from botworker import database, turns
from botworker.conversations.threads import FORGET_RATED_WORDS
from botworker.core.turn import RETRYABLE
from botworker.knowledge.gap_sorting import sort_all_gaps
from config.settings import settings

BATCH = 5000

# The keys of the posts that show a member's words to the staff, or a request to its asker.
_COPY = re.compile(r"(draft|flag|saving):|(approval|handover):\d+:staff:|approval:\d+:asker:\d+$")
_DELETE_MESSAGES = text("""
    DELETE FROM chat_messages
    WHERE id = ANY(:ids) AND (SELECT owns_chat_tables FROM botworker.installation)
""")


def keep_house() -> None:
    retention = timedelta(days=settings().turn_retention_days)
    while _prune_turns(retention) == BATCH:
        pass
    with database.connect() as db:
        old_words = "asked_by IS NOT NULL AND created_at < now() - :age"
        db.execute(text(f"{FORGET_RATED_WORDS} WHERE {old_words}"), {"age": retention})
    # A wake matters only to turns that were running when it came.
    _prune("botworker.wakes", "created_at < now() - :age", timedelta(days=1))
    trace_retention = timedelta(days=settings().trace_retention_days)
    _prune("botworker.traces", "created_at < now() - :age", trace_retention)
    read_it = """turn_id IN (
        SELECT unnest(read_by) FROM botworker.deleted_messages WHERE deleted_at > now() - :age)"""
    _prune("botworker.traces", read_it, trace_retention)
    # Only events of an activity that no listener has are ever left in the inbox.
    _prune("botworker.inbox", "created_at < now() - :age", retention)
    # A weekly notice has to be remembered for its whole week.
    _prune("botworker.notices", "created_at < now() - :age", max(retention, timedelta(days=8)))
    _prune(
        "botworker.threads",
        """updated_at < now() - :age AND person LIKE 'local:%'
            AND NOT EXISTS (SELECT FROM users WHERE 'local:' || users.id = person)""",
        timedelta(0),
    )
    _prune(
        "botworker.filtered_messages",
        "NOT EXISTS (SELECT FROM chat_messages WHERE id = message_id)",
        timedelta(0),
    )
    # A board deletes bots without telling us.
    of_bots = ("bot_settings", "bot_versions", "inheritances", "ratings", "test_questions")
    for table in (*of_bots, "question_counts"):
        _prune(
            f"botworker.{table}", "NOT EXISTS (SELECT FROM ai_bots WHERE id = bot_id)", timedelta(0)
        )
    for table in ("botworker.places", "botworker.place_members", "botworker.known_members"):
        _prune(table, "NOT EXISTS (SELECT FROM ai_bots WHERE id = bot_id)", timedelta(0))
    _prune("botworker.places", "state = 'requested' AND changed_at < now() - :age", retention)
    # A gateway notes the channels that it sees each day, and whenever it connects.
    _prune("botworker.place_parents", "seen_at < now() - :age", timedelta(days=90))
    _prune("botworker.links", "expires_at < now() - :age", timedelta(0))
    _prune("botworker.done_once", "created_at < now() - :age", timedelta(days=14))
    # A turn's end deletes its journal, unless the turn was ended from outside. One that can be
    # retried keeps its tool calls.
    _prune(
        "botworker.steps",
        f"""(SELECT state = 'done' AND outcome NOT IN {tuple(map(str, RETRYABLE))}
            FROM botworker.turns WHERE id = turn_id)""",
        timedelta(0),
    )
    _prune(
        "botworker.reminders",
        """(has_fired AND due_at < now() - :age
            OR NOT EXISTS (SELECT FROM ai_bots WHERE id = bot_id))""",
        timedelta(days=1),
    )
    _prune("botworker.handovers", "ends_at < now() - :age", retention)
    _prune("botworker.flags", "last_at < now() - :age", retention)
    for table in ("botworker.flags", "botworker.greetings"):
        _prune(table, "NOT EXISTS (SELECT FROM ai_bots WHERE id = bot_id)", timedelta(0))
    _prune("botworker.tool_notes", "created_at < now() - :age", retention)
    _prune(
        "botworker.quotations",
        """since < now() - :age
            AND NOT EXISTS (SELECT FROM botworker.threads WHERE person = reader)
            AND NOT EXISTS (SELECT FROM botworker.turns WHERE sender = reader)
            AND NOT EXISTS (SELECT FROM botworker.test_questions WHERE person = reader)""",
        retention,
    )
    _prune("botworker.knowledge_gaps", "created_at < now() - :age", retention)
    _prune("botworker.knowledge_citations", "created_at < now() - :age", timedelta(days=366))
    _prune(
        "botworker.knowledge_answers", "is_draft AND updated_at < now() - :age", timedelta(days=1)
    )
    # A guest cannot ask for erasure, and many never come back.
    guests = "person LIKE 'widget:%' AND updated_at < now() - :age"
    _prune("botworker.threads", guests, retention)
    _prune_attachments()
    _prune("botworker.unasked_posts", "posted_at < now() - :age", timedelta(hours=1))
    # A sender may repeat a delivery for days. Only one that was accepted could post twice.
    deliveries, old = "botworker.hook_deliveries", "received_at < now() - :age"
    _prune(deliveries, old, max(retention, timedelta(days=30)))
    _prune(deliveries, f"result <> 'accepted' AND {old}", timedelta(days=3))
    _prune("botworker.losses", "week < now() - :age", timedelta(days=14))
    # No bot has asked that model since, so it says nothing about the present.
    _prune("botworker.circuits", "next_try_at < now() - :age", timedelta(days=1))
    _prune("botworker.incidents", "resolved_at < now() - :age", retention)
    _prune("botworker.member_usage", "day < now() - :age", timedelta(days=366))
    _prune("botworker.credentials", "expires_at < now() - :age", timedelta(0))
    _prune("botworker.login_attempts", "created_at < now() - :age", timedelta(hours=1))
    _prune("botworker.channel_messages", "created_at < now() - :age", retention)
    _prune("botworker.overheard", "expires_at < now() - :age", timedelta(0))
    _prune("botworker.reactions", "created_at < now() - :age", retention)
    unanswerable = timedelta(days=1, seconds=settings().turn_expiry_seconds)
    # A turn that waits for one yes after another can be days old, and reads its message again.
    unread = """created_at < now() - :age AND NOT EXISTS (
        SELECT FROM botworker.turns t WHERE state <> 'done' AND (event_key, activity, t.bot_id)
            = (key, platform || '_chat', inbound_messages.bot_id))"""
    _prune("botworker.inbound_messages", unread, unanswerable)
    _prune("botworker.processes", "seen_at < now() - :age", timedelta(days=1))
    sort_all_gaps()


def _prune_turns(age: timedelta) -> int:
    """Posts that copy members' words go too, since an erasure finds them by their turns."""
    with database.transaction() as db:
        gone = turns.prune(db, age, BATCH)
        posts = (turn for turn in gone if turn.activity == "post" and turn.reply_id)
        if ids := [post.reply_id for post in posts if _COPY.match(post.event_key)]:
            db.execute(_DELETE_MESSAGES, {"ids": ids})
    return len(gone)


def _prune_attachments() -> None:
    """A message in the web chat goes on showing the name of a file that is no longer kept."""
    retention, table = timedelta(days=settings().attachment_retention_days), "botworker.attachments"
    _prune(table, "message_id IS NULL AND created_at < now() - :age", retention)
    unsent = "message_id IS NULL AND event_key IS NULL AND created_at < now() - :age"
    _prune(table, unsent, timedelta(days=1))
    orphan = "message_id > 0 AND NOT EXISTS (SELECT FROM chat_messages WHERE id = message_id)"
    _prune(table, orphan, timedelta(0))
    expire = f"""UPDATE {table} SET content = NULL, text = NULL, pictures = NULL
        WHERE content IS NOT NULL AND created_at < now() - :age"""
    with database.connect() as db:
        db.execute(text(expire), {"age": retention})


def _prune(table: str, condition: str, age: timedelta) -> None:
    batch = f"SELECT ctid FROM {table} WHERE {condition} LIMIT {BATCH}"
    delete = text(f"DELETE FROM {table} WHERE ctid = ANY(ARRAY({batch})) AND {condition}")
    with database.connect() as db:
        while db.execute(delete, {"age": age}).rowcount == BATCH:
            pass
