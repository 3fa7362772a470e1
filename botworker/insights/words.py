"""The question and the answer of a finished turn, from wherever they are still kept."""

from dataclasses import dataclass

from sqlalchemy import Connection, text

from botworker.conversations.quotations import without_quote
from botworker.core.mentions import without_mentions_of

MAX_CHARS = 16_000

# What the steps left of a message comes first, so that what they removed stays removed. A filter
# that answers leaves nothing, so then only the web chat and the widget still have the message.
_WORDS = text("""
    SELECT u.username AS bot, thread.answer AS remembered_answer, coalesce(
            thread.question,
            (SELECT nullif(body, '') FROM botworker.filtered_messages
             WHERE message_id = said.id AND bot_id = t.bot_id),
            said.body, e.request ->> 'text', e.request -> 'messages' -> -1 ->> 'text',
            (SELECT trace -> 'prompt' -> 'messages' -> -1 ->> 'content' FROM botworker.traces
             WHERE turn_id = t.id)
        ) AS question, e.reply
    FROM botworker.turns t JOIN ai_bots b ON b.id = t.bot_id JOIN users u ON u.id = b.user_id
    LEFT JOIN botworker.exchanges e ON e.turn_id = t.id
    LEFT JOIN chat_messages said ON starts_with(t.sender, 'local:')
        AND said.id = CAST(substring(t.event ->> 'message_id' FROM '^[0-9]{1,9}$') AS integer),
    LATERAL (
        SELECT min(content) FILTER (WHERE role = 'user') AS question,
            min(content) FILTER (WHERE role = 'assistant') AS answer
        FROM botworker.threads JOIN botworker.thread_messages ON thread_id = threads.id
        WHERE person = t.sender AND turn_id = t.id
    ) thread
    WHERE t.id = :id AND t.sender IS NOT NULL AND t.activity NOT IN ('post', 'command')
        AND (t.queue = 'chat' AND t.mode = 'normal' OR t.activity = 'open_questions')
""")


@dataclass(frozen=True)
class Words:
    question: str | None = None
    answer: str | None = None
    """None in the web chat unless the bot has threads. The answer is a message there."""


def words_of(db: Connection, turn_id: int) -> Words:
    """Nothing is found for a turn that answered no member, or once they have cleared it."""
    if (row := db.execute(_WORDS, {"id": turn_id}).first()) is None:
        return Words()
    question = without_mentions_of(without_quote(row.question or ""), row.bot).strip()
    answer = row.remembered_answer or row.reply
    return Words(question[:MAX_CHARS] or None, answer and answer[:MAX_CHARS])
