"""Threads: what a bot remembers of one user in one place."""

from alembic import op

revision = "0005"
down_revision = "0004"

# A thread belongs to the bot's system user, which outlives the bot as its chat history does.
THREADS = """
CREATE TABLE botworker.threads (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    bot_user_id integer NOT NULL,
    conversation text NOT NULL,
    person text NOT NULL,
    mode text,
    notes text[] NOT NULL DEFAULT '{}',
    memory_enabled boolean NOT NULL DEFAULT true,
    care_turns integer NOT NULL DEFAULT 0,
    imported boolean NOT NULL DEFAULT false,
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (conversation, bot_user_id)
);
CREATE INDEX threads_by_person ON botworker.threads (person);

CREATE TABLE botworker.thread_messages (
    thread_id bigint NOT NULL REFERENCES botworker.threads ON DELETE CASCADE,
    position bigint NOT NULL,
    role text NOT NULL CHECK (role IN ('user', 'assistant')),
    content text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (thread_id, position)
);
"""


def upgrade() -> None:
    op.execute(THREADS)
