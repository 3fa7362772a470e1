"""Deleting a member's message from the web chat, with every copy of its words.

A record that something happened, such as a turn, a decision or a flag, stays without the words.
"""

from typing import Any

from sqlalchemy import Connection, text

from botworker import turns
from botworker.accounts.names import is_standalone
from botworker.conversations.commands import parse_command
from botworker.core.errors import BotworkerError, NotFound
from botworker.core.event import LOCAL, Place, conversation_of, local_person
from botworker.core.language import N_, tr
from botworker.engine.journal import ROUND
from botworker.staff.handovers.records import CRISIS_REASON
from botworker.staff.saving_sources import showing_message

NOT_YOURS = N_("You can delete only a message of your own.")
ON_A_BOARD = N_("These messages belong to the board, so they cannot be deleted here.")
REMOVED = "(This was removed, because the member deleted their message.)"
CHANNEL = "botworker_deletions"

_MESSAGE = text("""
    SELECT id, room_id, to_user_id, body, CAST(created_at AS timestamptz) AS sent_at
    FROM chat_messages WHERE id = :id AND from_user_id = :user_id FOR UPDATE
""")
_IS_DELETED = text(
    "SELECT true FROM botworker.deleted_messages WHERE id = :id AND from_user_id = :user_id"
)
_ABOUT_IT = "event ->> 'message_id' = :key"
_ITS_BOTS = "SELECT id FROM ai_bots WHERE user_id = coalesce(:to_user_id, user_id)"
_IN_THE_THREAD = f"conversation = :thread AND bot_id IN ({_ITS_BOTS})"
_ITS_THREADS = "conversation = :thread AND bot_user_id = coalesce(:to_user_id, bot_user_id)"
_OWN_TURNS = text(f"""
    SELECT id FROM botworker.turns WHERE sender = :person AND activity <> 'post' AND {_ABOUT_IT}
    UNION SELECT turn_id FROM botworker.open_questions
    WHERE person = :person AND :key = ANY(message_ids)
""")
# A moderator who tidies their command away does not mean to take the answer back.
_SAVED_AS_ANSWER = """person = :person AND link LIKE '%#message-' || :key
    AND strpos(:body, '!save') = 0"""
_SAVED_AS_QUESTION = f"""asked_by = :person AND question <> '' AND (strpos(:line, question) > 0
    OR 'saving:' || id IN (SELECT event_key FROM {showing_message("question")}))"""
# Every reply that is made of the words: a recap, a reminder, and what the staff were shown.
_REPEATING = text(f"""
    SELECT id FROM botworker.turns WHERE sender = :person AND (
        {_IN_THE_THREAD} AND reason = 'recap' AND created_at >= :sent_at
        OR activity = 'post' AND (
            event_key ~ '^(reminder|gap):' AND {_ABOUT_IT}
            OR event_key ^@ ANY(ARRAY(
                SELECT format('approval:%s:%s:', id, side) FROM botworker.approvals,
                    unnest(ARRAY['asker', 'staff']) side WHERE turn_id = ANY(:own)
            )) AND event_key ~ '[0-9]$' AND split_part(event_key, ':', 5) = ''
            OR event_key ^@ 'handover:' AND split_part(event_key, ':staff:line:', 2)
                = ANY(CAST(CAST(:own AS bigint[]) AS text[]))
            OR event_key IN (
                SELECT format('handover:%s:staff:call', id) FROM botworker.handovers
                WHERE turn_id = ANY(:own) AND place <> person AND reason <> :crisis
                UNION ALL SELECT 'draft:' || id FROM botworker.open_questions
                WHERE turn_id = ANY(:own)
                UNION ALL SELECT 'flag:' || flag_id FROM botworker.flagged_messages
                WHERE person = :person AND message_id = :key
            )
        )
    )
    UNION SELECT id FROM {showing_message()}
""")
# Whatever has had the message in its history, or in a digest.
_MAY_HAVE_READ = f"""(
    conversation = :thread OR event ->> 'room_id' = CAST(CAST(:room_id AS integer) AS text)
    OR conversation ^@ 'schedule:' AND (CAST(:room_id AS integer) IS NOT NULL OR sender = :person)
) AND bot_id IN ({_ITS_BOTS})"""
_RUNNING = text(f"""
    SELECT id, sender FROM botworker.turns WHERE state = 'running' AND {_MAY_HAVE_READ}
""")
_IN_SUCH_A_TURN = f"(SELECT {_MAY_HAVE_READ} FROM botworker.turns WHERE id = turn_id)"
_LEFT_BY_FILTERS = text("SELECT body FROM botworker.filtered_messages WHERE message_id = :id")
_ITS_LINE = """line ->> 'person' = :person AND coalesce(
    CAST(line ->> 'turn_id' AS bigint) = ANY(:own), line ->> 'text' = :body)"""
_WITH_ITS_LINE = f"EXISTS (SELECT FROM jsonb_array_elements(transcript) line WHERE {_ITS_LINE})"

_COPIES = (
    "DELETE FROM botworker.inbox WHERE activity = 'local_chat' AND payload ->> 'message_id' = :key",
    "DELETE FROM botworker.attachments WHERE message_id = :id",
    "DELETE FROM botworker.filtered_messages WHERE message_id = :id",
    *(
        f"DELETE FROM botworker.{table} WHERE turn_id = ANY(:ended)"
        for table in ("steps", "traces", "outbox", "tool_notes", "knowledge_gaps", "open_questions")
    ),
    f"DELETE FROM botworker.traces WHERE created_at >= :sent_at AND {_IN_SUCH_A_TURN}",
    f"""
    UPDATE botworker.steps SET step = jsonb_set(CAST(step AS jsonb), '{{prompt}}', 'null')
    WHERE number = {ROUND} AND {_IN_SUCH_A_TURN}
    """,
    # The turn may have been pruned long before its thread, and then only the words can tell.
    f"""
    DELETE FROM botworker.thread_messages m USING botworker.threads t
    WHERE t.id = thread_id AND {_ITS_THREADS} AND (
        turn_id = ANY(:ended) OR position - CAST(role = 'assistant' AS integer) IN (
            SELECT position FROM botworker.thread_messages old
            WHERE thread_id = t.id AND role = 'user' AND content = ANY(:wordings)
                AND created_at >= :sent_at
                AND NOT EXISTS (SELECT FROM botworker.turns WHERE id = old.turn_id)
        )
    )
    """,
    f"""
    UPDATE botworker.threads SET notes = ARRAY(
        SELECT note FROM unnest(notes) note WHERE note <> ALL(CAST(:notes AS text[]))
    ) WHERE {_ITS_THREADS} AND notes && CAST(:notes AS text[])
    """,
    f"DELETE FROM botworker.reminders WHERE person = :person AND {_ABOUT_IT}",
    """
    UPDATE botworker.approvals SET arguments = jsonb_build_object('removed', CAST(:removed AS text))
    WHERE turn_id = ANY(:own)
    """,
    """
    UPDATE botworker.handovers SET reason = :removed WHERE turn_id = ANY(:own) AND reason <> :crisis
    """,
    f"""
    DELETE FROM botworker.tool_notes
    WHERE turn_id IN (SELECT turn_id FROM botworker.handovers WHERE {_WITH_ITS_LINE})
    """,
    f"""
    UPDATE botworker.handovers SET transcript = (
        SELECT coalesce(jsonb_agg(line ORDER BY number), '[]')
        FROM jsonb_array_elements(transcript) WITH ORDINALITY AS lines (line, number)
        WHERE ({_ITS_LINE}) IS NOT TRUE
    ) WHERE {_WITH_ITS_LINE}
    """,
    """
    UPDATE botworker.flagged_messages SET text = :removed, digest = md5(:key), link = NULL
    WHERE person = :person AND message_id = :key
    """,
    f"""
    DELETE FROM botworker.knowledge_answers WHERE {_SAVED_AS_ANSWER}
        OR is_draft AND 'saving:' || id IN (SELECT event_key FROM {showing_message()})
    """,
    f"""
    UPDATE botworker.knowledge_answers SET asked_by = NULL, question = '', vectors = NULL,
        revision = gen_random_uuid(), review_because = 'the member deleted the question'
    WHERE {_SAVED_AS_QUESTION}
    """,
    """
    DELETE FROM botworker.test_questions WHERE person = :person AND (question = ANY(:wordings)
        OR EXISTS (SELECT FROM jsonb_array_elements(history) said
                   WHERE said ->> 'content' = ANY(:wordings)))
    """,
    """
    DELETE FROM botworker.ratings WHERE message_id = ANY(:gone) OR turn_id = ANY(:ended)
        OR asked_by = :person AND question <> '' AND strpos(:body, question) > 0
    """,
    f"""
    WITH gone AS (DELETE FROM chat_messages WHERE id = ANY(:gone) RETURNING *), noted AS (
        INSERT INTO botworker.deleted_messages
            (id, room_id, from_user_id, to_user_id, sent_at, read_by)
        SELECT id, room_id, from_user_id, to_user_id, created_at, CAST(:read_by AS bigint[])
        FROM gone ON CONFLICT DO NOTHING
    )
    SELECT pg_notify('{CHANNEL}', CAST(
        json_build_array(id, room_id, from_user_id, to_user_id) AS text)) FROM gone
    """,
)


def delete_message(db: Connection, user_id: int, id: int) -> list[int]:
    """Call it in a transaction. Returns the ids of the messages that went, the bots' among them."""
    if not is_standalone(db):
        raise BotworkerError(tr(ON_A_BOARD))
    mine = {"id": id, "user_id": user_id}
    if (message := db.execute(_MESSAGE, mine).first()) is None:
        if db.scalar(_IS_DELETED, mine):
            return [id]
        raise NotFound(tr(NOT_YOURS))
    values = _described(db, user_id, message)
    values["own"] = list(db.scalars(_OWN_TURNS, values))
    # A turn loses its token before its copies go, so that it cannot write them back.
    replies = turns.take_back(db, values["own"])
    repeating = list(db.scalars(_REPEATING, values))
    replies += turns.take_back(db, repeating)
    running = db.execute(_RUNNING, values).all()
    own = [turn.id for turn in running if turn.sender == values["person"]]
    turns.restart(db, own, "a message that it had read was deleted")
    # To restart other people's turns would let one member spend their budget and hold up a room.
    # Housekeeping deletes the traces that those turns leave.
    values["read_by"] = [turn.id for turn in running if turn.id not in own]
    values |= {"ended": values["own"] + repeating, "gone": [id, *replies]}
    for statement in _COPIES:
        db.execute(text(statement), values)
    return [id, *replies]


def _described(db: Connection, user_id: int, message: Any) -> dict[str, Any]:
    person = local_person(user_id)
    place = Place(LOCAL, str(message.room_id)) if message.room_id else Place(LOCAL, user=person.id)
    wordings = [message.body, message.body.strip(), *db.scalars(_LEFT_BY_FILTERS, message._mapping)]
    _, slash, rest = message.body.partition("/")
    command = parse_command(slash + rest, "")
    notes = [command.text, *wordings] if command.action == "remember" else []
    return dict(message._mapping) | {
        "key": str(message.id),
        "line": " ".join(message.body.split()),
        "person": str(person),
        "thread": conversation_of(person, place),
        "wordings": [one for one in wordings if one],
        "notes": [" ".join(note.split()) for note in notes],
        "removed": REMOVED,
        "crisis": CRISIS_REASON,
    }
