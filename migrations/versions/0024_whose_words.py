"""Record whose words a conversation holds, and which of them were said in private."""

from alembic import op

revision = "0024"
down_revision = "0023"

CHANGES = """
ALTER TABLE botworker.threads ADD COLUMN hidden_notes text[] NOT NULL DEFAULT '{}',
    ADD COLUMN care_is_hidden boolean NOT NULL DEFAULT false;
ALTER TABLE botworker.thread_messages ADD COLUMN is_hidden boolean NOT NULL DEFAULT false,
    ADD COLUMN turn_id bigint, ADD COLUMN quoted_from integer;

-- A thread did not say which of its messages came by Discord's private command. One counts as
-- public only if the turn that stored it is still there to show that it was.
CREATE TEMPORARY TABLE channel_turns ON COMMIT DROP AS
SELECT th.id AS thread_id, t.finished_at, t.reason,
    coalesce(t.event -> 'command' -> 'private' = 'true', false) AS is_hidden
FROM botworker.turns t JOIN ai_bots b ON b.id = t.bot_id
JOIN botworker.threads th ON th.conversation = t.conversation AND th.bot_user_id = b.user_id
WHERE t.conversation LIKE 'discord:ch:%' AND t.state = 'done';
CREATE INDEX ON channel_turns (thread_id, finished_at);

UPDATE botworker.thread_messages m SET is_hidden = coalesce((
    SELECT is_hidden FROM channel_turns WHERE thread_id = m.thread_id
        AND finished_at BETWEEN m.created_at AND m.created_at + interval '10 seconds'
    ORDER BY finished_at LIMIT 1
), true)
FROM botworker.threads th WHERE th.id = m.thread_id AND th.conversation LIKE 'discord:ch:%';

UPDATE botworker.threads th SET hidden_notes = notes, notes = '{}'
WHERE conversation LIKE 'discord:ch:%' AND (
    SELECT imported OR bool_or(is_hidden) OR count(*) < cardinality(notes)
    FROM channel_turns WHERE thread_id = th.id AND reason = 'remember'
);
UPDATE botworker.threads SET care_is_hidden = true
WHERE care_turns > 0 AND id IN (SELECT thread_id FROM channel_turns WHERE is_hidden);

-- A person of the form `PLATFORM:` stands for anyone on that platform.
CREATE TABLE botworker.quotations (
    person text NOT NULL,
    bot_id integer NOT NULL,
    conversation text NOT NULL,
    reader text NOT NULL,
    since timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (person, bot_id, conversation)
);

-- Nobody recorded whom these quote, so the next erasure on their platform removes them.
UPDATE botworker.thread_messages
SET quoted_from = strpos(content, 'The message that this refers to, as quoted data') - 1
WHERE role = 'user' AND strpos(content, 'The message that this refers to, as quoted data') > 0;
INSERT INTO botworker.quotations
SELECT split_part(reader, ':', 1) || ':', bot_id, conversation, min(reader), min(since) FROM (
    SELECT b.id AS bot_id, th.conversation, th.person AS reader, m.created_at AS since
    FROM botworker.thread_messages m JOIN botworker.threads th ON th.id = m.thread_id
    JOIN ai_bots b ON b.user_id = th.bot_user_id WHERE quoted_from IS NOT NULL
    UNION ALL
    SELECT t.bot_id, t.conversation, t.sender, t.created_at
    FROM botworker.traces JOIN botworker.turns t ON t.id = turn_id
    WHERE t.sender IS NOT NULL
        AND CAST(trace AS text) ~ '(this refers to|channel''s latest messages), as quoted data'
) copies GROUP BY 1, 2, 3;
UPDATE botworker.knowledge_gaps
SET question = btrim(split_part(question, 'The message that this refers to,', 1), E' \\n');
DELETE FROM botworker.knowledge_gaps WHERE question = '';

CREATE TABLE botworker.tool_notes (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    bot_id integer NOT NULL,
    conversation text NOT NULL,
    person text NOT NULL,
    turn_id bigint NOT NULL,
    is_hidden boolean NOT NULL,
    note text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX tool_notes_by_person ON botworker.tool_notes (person, bot_id, conversation, id);

-- A restore creates every table anew, so this one gets another oid than the one that it holds.
CREATE TABLE botworker.original AS SELECT CAST(0 AS oid) AS own_oid;
UPDATE botworker.original SET own_oid = tableoid;

-- Files of the home that belong in a backup. It has rows only while one is being taken.
CREATE TABLE botworker.backup_files (name text PRIMARY KEY, content bytea NOT NULL);
"""


def upgrade() -> None:
    op.execute(CHANGES)
