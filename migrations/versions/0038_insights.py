"""Take ratings from every platform, and count what became of members' questions."""

from alembic import op

revision = "0038"
down_revision = "0037"

CHANGES = """
ALTER TABLE botworker.ratings DROP CONSTRAINT ratings_pkey;
ALTER TABLE botworker.ratings
    ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ALTER message_id DROP NOT NULL,
    ADD UNIQUE (message_id, person),
    ADD name text, ADD asked_by text, ADD question text, ADD answer text;
DELETE FROM botworker.ratings old USING botworker.ratings new
WHERE (old.turn_id, old.person) = (new.turn_id, new.person) AND old.id < new.id;
ALTER TABLE botworker.ratings ADD UNIQUE (turn_id, person);
CREATE INDEX ratings_by_asker ON botworker.ratings (asked_by) WHERE asked_by IS NOT NULL;
UPDATE botworker.ratings r SET asked_by = t.sender, question = left(m.body, 16000)
FROM botworker.turns t JOIN chat_messages m
    ON m.id = CAST(substring(t.event ->> 'message_id' FROM '^[0-9]{1,9}$') AS integer)
WHERE t.id = r.turn_id AND NOT is_good AND t.activity = 'local_chat';

ALTER TABLE botworker.turns ADD result text;
CREATE TABLE botworker.question_counts (
    bot_id integer NOT NULL,
    day date NOT NULL,
    result text NOT NULL,
    questions bigint NOT NULL,
    PRIMARY KEY (bot_id, day, result)
);

ALTER TABLE botworker.knowledge_bases ADD local_model text;
ALTER TABLE botworker.knowledge_citations ADD topic text;
DROP INDEX botworker.knowledge_citations_by_bot;
CREATE INDEX knowledge_citations_by_bot ON botworker.knowledge_citations (bot_id, created_at)
    INCLUDE (base, document, topic);
CREATE INDEX knowledge_citations_by_document
    ON botworker.knowledge_citations (base, document, bot_id);
"""


def upgrade() -> None:
    op.execute(CHANGES)
