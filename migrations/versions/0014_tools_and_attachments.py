"""Reminders, calls for a person, and attachments."""

from alembic import op

revision = "0014"
down_revision = "0013"

TOOLS = """
-- `activity` and `event` are those of the turn that set the reminder, and say where it goes.
-- A row stays for a while after it has fired, so that `key` still stops a repeat of the call.
CREATE TABLE botworker.reminders (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key text NOT NULL UNIQUE,
    bot_id integer NOT NULL,
    person text NOT NULL,
    place text NOT NULL,
    activity text NOT NULL,
    event jsonb NOT NULL,
    username text,
    text text NOT NULL,
    due_at timestamptz NOT NULL,
    has_fired boolean NOT NULL DEFAULT false
);
CREATE INDEX reminders_due ON botworker.reminders (due_at) WHERE NOT has_fired;
CREATE INDEX reminders_by_person ON botworker.reminders (person, bot_id);

-- A bot has called for a person, and keeps quiet towards one member in one place until `ends_at`.
CREATE TABLE botworker.escalations (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    turn_id bigint NOT NULL UNIQUE,
    bot_id integer NOT NULL,
    person text NOT NULL,
    place text NOT NULL,
    activity text NOT NULL,
    event jsonb NOT NULL,
    username text,
    reason text NOT NULL,
    transcript jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    ends_at timestamptz NOT NULL
);
CREATE INDEX escalations_by_person ON botworker.escalations (person, bot_id);
CREATE INDEX escalations_by_end ON botworker.escalations (ends_at);
"""

ATTACHMENTS = """
-- A file belongs to a chat message, or to an outside platform's event, or is not sent yet.
-- `text` is what a model reads of a document. With a `problem`, the file could not be used.
CREATE TABLE botworker.attachments (
    id text PRIMARY KEY,
    position bigint GENERATED ALWAYS AS IDENTITY,
    person text NOT NULL,
    message_id integer,
    event_key text,
    name text NOT NULL,
    media_type text NOT NULL,
    size integer NOT NULL,
    content bytea,
    text text,
    problem text,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX attachments_by_message ON botworker.attachments (message_id)
    WHERE message_id IS NOT NULL;
CREATE INDEX attachments_by_person ON botworker.attachments (person, created_at);

ALTER TABLE botworker.thread_messages ADD attachments text;
"""


def upgrade() -> None:
    op.execute(TOOLS)
    op.execute(ATTACHMENTS)
