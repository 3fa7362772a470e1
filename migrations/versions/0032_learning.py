"""Gaps that know who asked, the documents that answers cited, and saved answers."""

from alembic import op

revision = "0032"
down_revision = "0031"

CHANGES = """
-- `person` wrote the answer, and `asked_by` the question if it is still in their words.
-- A draft has been shown to a moderator, who has not yet said yes.
CREATE TABLE botworker.knowledge_answers (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    base_id integer NOT NULL REFERENCES botworker.knowledge_bases ON DELETE CASCADE,
    question text NOT NULL,
    answer text NOT NULL,
    person text,
    author text,
    asked_by text,
    link text,
    is_draft boolean NOT NULL DEFAULT false,
    review_because text,
    vectors bytea,
    embedded_with text,
    revision uuid NOT NULL DEFAULT gen_random_uuid(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX knowledge_answers_by_base ON botworker.knowledge_answers (base_id);

-- Each host then makes its copy again, with links to the uploads.
UPDATE botworker.knowledge_bases SET version = gen_random_uuid() WHERE version IS NOT NULL;

-- `bot_id`, `activity` and `event` say where the asker can be told. Earlier releases did not record
-- where a question was asked, so theirs count as private. `closest` is how near the documents came
-- to the question when it was asked, and `checked_with` names what they were last compared with.
ALTER TABLE botworker.knowledge_gaps
    ADD id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    ADD turn_id bigint,
    ADD bot_id integer,
    ADD activity text,
    ADD event jsonb,
    ADD is_private boolean NOT NULL DEFAULT true,
    ADD is_rated_down boolean NOT NULL DEFAULT false,
    ADD group_id bigint,
    ADD vector bytea,
    ADD embedded_with text,
    ADD closest real,
    ADD checked_with text,
    ADD closed_as text CHECK (closed_as IN ('answered', 'covered', 'dismissed')),
    ADD answer_id integer REFERENCES botworker.knowledge_answers ON DELETE SET NULL,
    ADD UNIQUE (turn_id, base);
CREATE INDEX knowledge_gaps_open ON botworker.knowledge_gaps (base, group_id)
    WHERE closed_as IS NULL;
CREATE INDEX knowledge_gaps_by_answer ON botworker.knowledge_gaps (answer_id)
    WHERE answer_id IS NOT NULL;

-- One row for each document that an answer drew on. It holds no words and names nobody.
CREATE TABLE botworker.knowledge_citations (
    turn_id bigint NOT NULL,
    bot_id integer NOT NULL,
    base text NOT NULL,
    document text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (turn_id, base, document)
);
CREATE INDEX knowledge_citations_by_bot ON botworker.knowledge_citations (bot_id, created_at)
    INCLUDE (base, document);
"""


def upgrade() -> None:
    op.execute(CHANGES)
