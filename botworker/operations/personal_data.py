"""Everything that we hold about one user: exporting it, and erasing it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, CursorResult, text

from botworker import turns
from botworker.accounts.erasures import record_erasure
from botworker.accounts.names import is_standalone, user_named
from botworker.conversations import quotations
from botworker.conversations.threads import FORGET_RATED_WORDS
from botworker.core.errors import BotworkerError, NotFound
from botworker.operations.copies import erase_copies
from botworker.platforms.activity import installed_platforms
from botworker.platforms.direct.widget import GUEST

_EXPORTS = {
    "threads": """
        SELECT (SELECT username FROM users WHERE id = bot_user_id) AS bot, conversation, mode,
            notes || hidden_notes AS notes, memory_enabled, care_turns, updated_at, ARRAY(
                SELECT json_build_object('role', role, 'content', content, 'created_at', created_at)
                FROM botworker.thread_messages WHERE thread_id = t.id ORDER BY position
            ) AS messages
        FROM botworker.threads t WHERE person = :person ORDER BY id
    """,
    "filtered_messages": """
        SELECT message_id, bot_id, f.body FROM botworker.filtered_messages f
        JOIN chat_messages m ON m.id = message_id WHERE m.from_user_id = :id ORDER BY 1, 2
    """,
    "spend": """
        SELECT day, bot_id, calls, spent AS cost_usd FROM botworker.member_usage
        WHERE person = :person ORDER BY 1, 2
    """,
    "requests": """
        SELECT request, reply, e.created_at FROM botworker.exchanges e
        JOIN botworker.turns t ON t.id = e.turn_id WHERE t.sender = :person ORDER BY t.id
    """,
    "attachments": """
        SELECT name, media_type, message_id, created_at,
            translate(encode(content, 'base64'), chr(10), '') AS content_base64
        FROM botworker.attachments WHERE person = :person ORDER BY position
    """,
    "reminders": """
        SELECT bot_id, place, text, due_at FROM botworker.reminders
        WHERE person = :person ORDER BY id
    """,
    "handovers": """
        SELECT bot_id, place, reason, transcript, created_at FROM botworker.handovers
        WHERE person = :person ORDER BY id
    """,
    "approvals": """
        SELECT bot_id, place, tool, arguments, state, reason, created_at FROM botworker.approvals
        WHERE person = :person ORDER BY id
    """,
    "decisions": """
        SELECT id, state, reason, decided_at FROM botworker.approvals
        WHERE decided_by = :person ORDER BY id
    """,
    "open_questions": """
        SELECT bot_id, place, message_ids, question, answer, state FROM botworker.open_questions
        WHERE person = :person ORDER BY id
    """,
    # The question is the asker's. The answer is what this moderator had posted, or dropped.
    "reviews": """
        SELECT id, bot_id, state, answer FROM botworker.open_questions
        WHERE decided_by = :person ORDER BY id
    """,
    "handover_answers": """
        SELECT id AS handover, line ->> 'text' AS text, line ->> 'at' AS created_at
        FROM botworker.handovers, jsonb_array_elements(transcript) line
        WHERE line ->> 'person' = :person AND person <> :person ORDER BY 1, 3
    """,
    "deletions": """
        SELECT id, room_id, from_user_id, to_user_id, sent_at, deleted_at
        FROM botworker.deleted_messages WHERE :id IN (from_user_id, to_user_id) ORDER BY id
    """,
    "read_marks": """
        SELECT room_id, partner_id, message_id FROM botworker.read_marks WHERE user_id = :id
    """,
    "logins": """
        SELECT kind, name, created_at, seen_at, expires_at FROM botworker.credentials
        WHERE user_id = :id ORDER BY id
    """,
    "exemption": "SELECT true AS is_exempt FROM botworker.exempt_members WHERE person = :person",
    "opt_out": """
        SELECT true AS of_unasked_answers FROM botworker.opt_outs
        WHERE digest = botworker.digest_of(:person)
    """,
    "unanswered_questions": """
        SELECT base, question, created_at FROM botworker.knowledge_gaps WHERE person = :person
    """,
    "saved_answers": """
        SELECT CASE WHEN asked_by = :person THEN question END AS question,
            CASE WHEN person = :person THEN answer END AS answer, updated_at
        FROM botworker.knowledge_answers WHERE :person IN (person, asked_by) ORDER BY id
    """,
    "places": """
        SELECT bot_id, place, state, name FROM botworker.places WHERE :person IN (place, asked_by)
        UNION ALL SELECT bot_id, place, 'member', NULL FROM botworker.place_members
        WHERE person = :person
        UNION ALL SELECT bot_id, place, 'seen', NULL FROM botworker.known_members
        WHERE person = :person
    """,
    "flagged_messages": """
        SELECT rule, place, text, m.created_at FROM botworker.flagged_messages m
        JOIN botworker.flags ON id = flag_id WHERE person = :person ORDER BY m.created_at
    """,
    "flag_marks": "SELECT id, is_right, marked_at FROM botworker.flags WHERE marked_by = :person",
    "greetings": "SELECT bot_id, greeted_at FROM botworker.greetings WHERE person = :person",
    "role": "SELECT 'moderator' AS role FROM botworker.moderators WHERE user_id = :id",
    "tool_notes": "SELECT bot_id, note FROM botworker.tool_notes WHERE person = :person",
    "ratings": """
        SELECT message_id, turn_id, is_good, comment FROM botworker.ratings WHERE person = :person
    """,
    "poorly_rated_answers": """
        SELECT DISTINCT turn_id, question, answer FROM botworker.ratings WHERE asked_by = :person
    """,
    "test_questions": """
        SELECT question, history FROM botworker.test_questions WHERE person = :person""",
    # The trace of a shared room, and the prompt in a journal, hold other people's words.
    "turns": """
        SELECT id, bot_id, conversation, event, text, outcome, reason, created_at,
            ARRAY(SELECT CAST(step AS jsonb) - 'prompt' FROM botworker.steps WHERE turn_id = t.id
                  ORDER BY number) AS journal,
            (SELECT trace FROM botworker.traces
             WHERE turn_id = t.id AND conversation NOT LIKE 'local:room:%') AS trace
        FROM botworker.turns t WHERE sender = :person ORDER BY id
    """,
}
_CHAT_EXPORTS = {
    "account": """
        SELECT id, username, real_name, is_active, is_admin, created_at FROM users WHERE id = :id
    """,
    "chat_messages": """
        SELECT id, room_id, from_user_id, to_user_id, body, created_at FROM chat_messages
        WHERE from_user_id = :id OR to_user_id = :id ORDER BY id
    """,
    "bans": """
        SELECT room_id, reason, created_at, expires_at FROM chat_room_bans WHERE user_id = :id
    """,
}

_ERASURES = {
    "inbox": """
        DELETE FROM botworker.inbox WHERE :person = regexp_replace(activity, '_chat$', ':')
            || coalesce(payload ->> 'from_user_id', payload ->> 'user_id')
    """,
    "filtered_messages": """
        DELETE FROM botworker.filtered_messages
        WHERE message_id IN (SELECT id FROM chat_messages WHERE from_user_id = :id)
    """,
    # The amounts stay, under the platform's name alone.
    "spend": """
        WITH gone AS (DELETE FROM botworker.member_usage WHERE person = :person RETURNING *)
        INSERT INTO botworker.member_usage AS total
        SELECT day, bot_id, split_part(person, ':', 1), calls, spent, estimated FROM gone
        ON CONFLICT (day, bot_id, person) DO UPDATE SET calls = total.calls + excluded.calls,
            spent = total.spent + excluded.spent, estimated = total.estimated + excluded.estimated
    """,
    "reservations": """
        UPDATE botworker.reservations SET person = split_part(person, ':', 1) WHERE person = :person
    """,
    "attachments": "DELETE FROM botworker.attachments WHERE person = :person",
    "reminders": "DELETE FROM botworker.reminders WHERE person = :person",
    "handovers": "DELETE FROM botworker.handovers WHERE person = :person",
    "approvals": "DELETE FROM botworker.approvals WHERE person = :person",
    "decisions": """
        UPDATE botworker.approvals SET decided_by = NULL, decider_name = NULL, reason = NULL
        WHERE decided_by = :person
    """,
    "open_questions": "DELETE FROM botworker.open_questions WHERE person = :person",
    "reviews": """
        UPDATE botworker.open_questions SET decided_by = NULL, decider = NULL
        WHERE decided_by = :person
    """,
    "unanswered_questions": "DELETE FROM botworker.knowledge_gaps WHERE person = :person",
    "drafts": """
        DELETE FROM botworker.knowledge_answers WHERE is_draft AND :person IN (person, asked_by)
    """,
    "saved_questions": """
        UPDATE botworker.knowledge_answers SET asked_by = NULL, question = '', vectors = NULL,
            revision = gen_random_uuid(), review_because = 'the person who asked it was erased'
        WHERE asked_by = :person
    """,
    "saved_answers": """
        UPDATE botworker.knowledge_answers SET person = NULL, author = NULL, link = NULL,
            revision = gen_random_uuid(), review_because = 'its author was erased'
        WHERE person = :person
    """,
    # A Telegram group's id is also that of its anonymous admins, and the group stays accepted.
    "places": """
        DELETE FROM botworker.places WHERE place = :person AND coalesce(kind, 'person') = 'person'
    """,
    "place_requests": """
        UPDATE botworker.places SET asked_by = NULL, asker_name = NULL WHERE asked_by = :person
    """,
    "joins": "DELETE FROM botworker.known_members WHERE person = :person",
    "flags": """
        DELETE FROM botworker.flags WHERE id IN (
            SELECT flag_id FROM botworker.flagged_messages GROUP BY 1 HAVING every(person = :person)
        )
    """,
    "flagged_messages": "DELETE FROM botworker.flagged_messages WHERE person = :person",
    "flag_marks": """
        UPDATE botworker.flags SET marked_by = NULL, marker_name = NULL WHERE marked_by = :person
    """,
    "greetings": "DELETE FROM botworker.greetings WHERE person = :person",
    "memberships": "DELETE FROM botworker.place_members WHERE person = :person",
    "tool_notes": "DELETE FROM botworker.tool_notes WHERE person = :person",
    "ratings": "DELETE FROM botworker.ratings WHERE person = :person",
    "poorly_rated_answers": f"{FORGET_RATED_WORDS} WHERE asked_by = :person",
    "test_questions": "DELETE FROM botworker.test_questions WHERE person = :person",
    "deletions": "DELETE FROM botworker.deleted_messages WHERE :id IN (from_user_id, to_user_id)",
    "read_marks": "DELETE FROM botworker.read_marks WHERE :id IN (user_id, partner_id)",
    "links": "DELETE FROM botworker.links WHERE user_id = :id",
    "role": "DELETE FROM botworker.moderators WHERE user_id = :id",
    "exemption": "DELETE FROM botworker.exempt_members WHERE person = :person",
    "logins": "DELETE FROM botworker.credentials WHERE user_id = :id",
    "threads": "DELETE FROM botworker.threads WHERE person = :person",
    "notices": "DELETE FROM botworker.notices WHERE strpos(key, ':' || :person || ':') > 0",
}
_CHAT_ERASURES = {
    "chat_messages": "DELETE FROM chat_messages WHERE from_user_id = :id OR to_user_id = :id",
    # Deleting the account would lift the bans that it has issued.
    "bans_kept": """
        UPDATE chat_room_bans SET banned_by = user_id WHERE banned_by = :id AND user_id <> :id
    """,
    "account": "DELETE FROM users WHERE id = :id",
}
# For each outside platform, whose name goes in front of the key.
_ON_PLATFORM = "platform = :platform AND person = :person"
_PLATFORM_EXPORTS = {
    "messages": f"""
        SELECT key AS id, text, created_at FROM botworker.inbound_messages
        WHERE {_ON_PLATFORM} AND text <> ''
        UNION SELECT key, text, created_at FROM botworker.channel_messages WHERE {_ON_PLATFORM}
        UNION SELECT key, text, sent_at FROM botworker.overheard WHERE {_ON_PLATFORM}
        ORDER BY created_at
    """,
    "reactions": f"""
        SELECT event ->> 'emoji' AS emoji, event ->> 'reply_to' AS message_id, created_at
        FROM botworker.reactions WHERE {_ON_PLATFORM} ORDER BY created_at
    """,
}
# A platform may deliver a message again, so its key stays for as long as it would have.
_PLATFORM_ERASURES = {
    "messages": f"""
        UPDATE botworker.inbound_messages
        SET person = '', text = '', quote = NULL, reply_token = NULL, awaits_answer = false
        WHERE {_ON_PLATFORM}
    """,
    "overheard": f"DELETE FROM botworker.overheard WHERE {_ON_PLATFORM}",
    "reactions": f"DELETE FROM botworker.reactions WHERE {_ON_PLATFORM}",
    "chatter": f"DELETE FROM botworker.channel_messages WHERE {_ON_PLATFORM}",
}
_PARTS_OF_TURNS = ("exchanges", "offers", "outbox", "previews", "sent_messages", "steps", "traces")


@dataclass(frozen=True)
class Subject:
    person: str
    id: int | None = None
    has_our_account: bool = False
    """On a board, the account and its chat messages are the board's to export and delete."""


def find_subject(db: Connection, name: str) -> Subject:
    """`name` is a username, or `PLATFORM:ID` for a member of an outside platform."""
    if ":" in name and name.partition(":")[0] in (*installed_platforms(), GUEST):
        return Subject(name)
    user = user_named(db, name)
    if local := re.fullmatch(r"local:([0-9]{1,9})", name):
        by_id = text("SELECT id, is_system FROM users WHERE id = :id")
        user = db.execute(by_id, {"id": int(local[1])}).first()
    if user is None:
        forms = " or ".join(f"{platform}:ID" for platform in installed_platforms())
        raise NotFound(f"There is no user named {name!r}. Name a platform's user as {forms}.")
    if user.is_system:
        raise BotworkerError(f"{name!r} is a system user, not a person.")
    return Subject(f"local:{user.id}", user.id, is_standalone(db))


def export_subject(db: Connection, subject: Subject) -> dict[str, Any]:
    queries = (_CHAT_EXPORTS if subject.has_our_account else {}) | _EXPORTS
    results = _run(db, subject, queries, _PLATFORM_EXPORTS)
    return {"person": subject.person} | {name: list(map(dict, r.mappings())) for name, r in results}


def erase_subject(db: Connection, subject: Subject) -> dict[str, int]:
    """Call it in a transaction. Returns how many rows of each kind went.

    The ledger names no user, and stays.
    """
    # A turn that was made meanwhile would escape, read the message, and keep it in its trace.
    turns.hold_admissions(db)
    quotations.hold_back(db)
    erase_copies(db, subject.person, subject.id)
    # A running turn loses its token before its thread goes, so it cannot write that back.
    ids = turns.erase(db, subject.person)
    for table in _PARTS_OF_TURNS:
        db.execute(text(f"DELETE FROM botworker.{table} WHERE turn_id = ANY(:ids)"), {"ids": ids})
    queries = _ERASURES | (_CHAT_ERASURES if subject.has_our_account else {})
    results = _run(db, subject, queries, _PLATFORM_ERASURES)
    counts = {"turns": len(ids)} | {name: result.rowcount for name, result in results}
    record_erasure(db, subject.person)
    return counts


def _run(
    db: Connection, subject: Subject, queries: dict[str, str], for_each_platform: dict[str, str]
) -> Iterator[tuple[str, CursorResult[Any]]]:
    for name, query in queries.items():
        yield name, db.execute(text(query), vars(subject))
    for platform in installed_platforms():
        for name, query in for_each_platform.items():
            yield (
                f"{platform}_{name}",
                db.execute(text(query), vars(subject) | {"platform": platform}),
            )
