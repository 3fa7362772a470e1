"""Keep the open questions that a bot has taken up, and who wants no unasked answers."""

from alembic import op

revision = "0036"
down_revision = "0035"

CHANGES = """
CREATE TABLE botworker.open_questions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    turn_id bigint NOT NULL UNIQUE REFERENCES botworker.turns ON DELETE CASCADE,
    bot_id integer NOT NULL,
    person text NOT NULL,
    place text NOT NULL,
    message_ids text[] NOT NULL,
    asker text,
    link text,
    state text NOT NULL DEFAULT 'taken'
        CHECK (state IN ('taken', 'in_review', 'approved', 'dropped')),
    question text,
    answer text,
    drafted_at timestamptz,
    decided_by text,
    decider text
);
CREATE INDEX open_questions_by_asker ON botworker.open_questions (person, place);
CREATE INDEX open_questions_by_draft ON botworker.open_questions (drafted_at)
WHERE drafted_at IS NOT NULL;

CREATE TABLE botworker.opt_outs (digest bytea PRIMARY KEY);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(CHANGES)
