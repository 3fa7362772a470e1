"""Erasing the copies of a person's words that are in other people's conversations."""

from typing import Any

from sqlalchemy import Connection, text

from botworker import turns
from botworker.conversations.quotations import QUOTE_HEADING
from botworker.engine.journal import FINAL, ROUND
from botworker.staff import saving_sources

REMOVED = "(This was removed, because it could repeat the words of someone who was erased.)"

# A person of the form `PLATFORM:` stands for a quote whose author was not recorded.
_QUOTED = "SELECT * FROM botworker.quotations WHERE person IN (:person, :platform || ':')"
_HAS_THEIR_LINE = """
    transcript @> jsonb_build_array(jsonb_build_object('person', CAST(:person AS text)))
"""
# A room's history and a digest show the bot everyone's words, and a handover a moderator's.
_SHOWN_IN = f"""(
    conversation IN (
        SELECT conversation FROM ({_QUOTED}) quoted
        UNION SELECT 'local:room:' || room_id FROM chat_messages WHERE from_user_id = :id
        UNION SELECT conversation FROM botworker.turns WHERE sender = :person
        UNION SELECT conversation FROM botworker.turns
        WHERE id IN (SELECT turn_id FROM botworker.handovers WHERE {_HAS_THEIR_LINE})
    ) OR conversation LIKE 'schedule:%'
)"""
# The lock keeps a worker from claiming one of them, and so from reading the words before they go.
_HOLD_TURNS = text(f"""
    SELECT id FROM botworker.turns WHERE {turns.UNFINISHED} AND {_SHOWN_IN}
    ORDER BY id FOR NO KEY UPDATE
""")
_IN_THEIR_TURNS = f"(SELECT {_SHOWN_IN} FROM botworker.turns WHERE id = turn_id)"

_ERASURES = (
    f"DELETE FROM botworker.traces WHERE {_SHOWN_IN}",
    # The record of which tools were called stays, so that none of them runs again.
    f"DELETE FROM botworker.steps WHERE number = {FINAL} AND {_IN_THEIR_TURNS}",
    f"""
    UPDATE botworker.steps SET step = jsonb_set(CAST(step AS jsonb), '{{prompt}}', 'null')
    WHERE number = {ROUND} AND {_IN_THEIR_TURNS}
    """,
    f"""
    UPDATE botworker.thread_messages m SET quoted_from = NULL, content = CASE
        WHEN role = 'user' THEN left(content, quoted_from) || :removed ELSE :removed END
    FROM ({_QUOTED}) q JOIN ai_bots b ON b.id = q.bot_id
    JOIN botworker.threads t ON t.conversation = q.conversation AND t.bot_user_id = b.user_id
    WHERE m.thread_id = t.id AND m.created_at >= q.since
        AND (role = 'assistant' OR quoted_from IS NOT NULL)
    """,
    f"DELETE FROM botworker.tool_notes WHERE {_SHOWN_IN}",
    f"""
    DELETE FROM botworker.test_questions t USING ({_QUOTED}) q
    WHERE t.person = q.reader AND strpos(concat(question, history), :heading) > 0
    """,
    f"""
    DELETE FROM botworker.knowledge_gaps g USING ({_QUOTED}) q
    WHERE g.person = q.reader AND g.created_at >= q.since
    """,
    f"""
    UPDATE botworker.ratings r SET answer = :removed FROM ({_QUOTED}) q
    WHERE r.asked_by = q.reader AND r.created_at >= q.since AND answer IS NOT NULL
    """,
    f"""
    UPDATE botworker.handovers h SET reason = :removed FROM ({_QUOTED}) q
    WHERE h.person = q.reader AND h.bot_id = q.bot_id AND h.created_at >= q.since
    """,
    # One that still waits keeps its arguments, as its turn's journal does.
    f"""
    UPDATE botworker.approvals a
    SET arguments = jsonb_build_object('removed', CAST(:removed AS text))
    FROM ({_QUOTED}) q WHERE a.person = q.reader AND a.bot_id = q.bot_id
        AND a.created_at >= q.since
        AND (SELECT state = 'done' FROM botworker.turns WHERE id = a.turn_id)
    """,
    # What they wrote as a moderator in other people's handovers.
    f"""
    DELETE FROM botworker.tool_notes
    WHERE turn_id IN (SELECT turn_id FROM botworker.handovers WHERE {_HAS_THEIR_LINE})
    """,
    f"""
    UPDATE botworker.handovers SET transcript = (
        SELECT coalesce(jsonb_agg(line ORDER BY number), '[]')
        FROM jsonb_array_elements(transcript) WITH ORDINALITY AS lines (line, number)
        WHERE line ->> 'person' IS DISTINCT FROM :person
    ) WHERE {_HAS_THEIR_LINE}
    """,
    # The posts that showed their requests and handovers, where the chat is ours to change.
    """
    WITH gone AS (
        DELETE FROM chat_messages WHERE (SELECT owns_chat_tables FROM botworker.installation)
            AND id IN (SELECT unnest(CAST(:drafts AS bigint[]))
                UNION SELECT reply_id FROM botworker.turns
                WHERE activity = 'post' AND event_key ~ '^(approval|handover|draft|flag|saving):'
                    AND (sender = :person OR strpos(event_key, ':from:' || :person || ':') > 0))
        RETURNING id
    )
    DELETE FROM sse_events WHERE payload ->> 'id' IN (SELECT CAST(id AS text) FROM gone)
    """,
    """
    UPDATE botworker.overheard SET event = event - 'title' - 'title_by'
    WHERE platform || ':' || (event ->> 'title_by') = :person
    """,
    """
    UPDATE botworker.inbound_messages SET quote = NULL
    WHERE platform || ':' || (quote ->> 0) = :person
    """,
    """
    DELETE FROM botworker.quotations WHERE :person IN (person, reader) OR person = :platform || ':'
    """,
)


def erase_copies(db: Connection, person: str, user_id: int | None) -> None:
    """Call it before the person's own turns and messages go, since they show where to look."""
    values: dict[str, Any] = {"person": person, "platform": person.partition(":")[0], "id": user_id}
    unfinished = db.scalars(_HOLD_TURNS, values).all()
    # Those that are running have the words in memory, and would store them again when they end.
    turns.restart(db, unfinished, "someone whose words it had read was erased")
    values["drafts"] = saving_sources.erase_posts(db, person)
    for statement in _ERASURES:
        db.execute(text(statement), values | {"removed": REMOVED, "heading": QUOTE_HEADING})
