"""Knowledge bases, their sources and documents, and the questions that they could not answer."""

from alembic import op

revision = "0015"
down_revision = "0014"

TABLES = """
-- `version` changes with the content, and names the file that each host makes of it for searching.
-- `indexed_with` is the model of that content, while `model` may already name the next.
-- Whoever has `token` is refreshing the base, until `lease_until`.
CREATE TABLE botworker.knowledge_bases (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    model text NOT NULL,
    refresh_hours integer NOT NULL,
    version uuid,
    indexed_with text,
    due_at timestamptz,
    token uuid,
    lease_until timestamptz,
    progress text,
    refreshed_at timestamptz,
    problem text
);

CREATE TABLE botworker.knowledge_sources (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    base_id integer NOT NULL REFERENCES botworker.knowledge_bases ON DELETE CASCADE,
    kind text NOT NULL,
    location text NOT NULL,
    base_url text,
    problem text,
    UNIQUE (base_id, kind, location)
);

CREATE TABLE botworker.knowledge_uploads (
    source_id integer NOT NULL REFERENCES botworker.knowledge_sources ON DELETE CASCADE,
    name text NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (source_id, name)
);

-- Each of the `chunks` has a `key`, under which its vectors are stored. A skipped file has none.
CREATE TABLE botworker.knowledge_documents (
    source_id integer NOT NULL REFERENCES botworker.knowledge_sources ON DELETE CASCADE,
    name text NOT NULL,
    digest text NOT NULL,
    url text,
    chunks jsonb NOT NULL,
    chunk_count integer NOT NULL,
    skipped_because text,
    PRIMARY KEY (source_id, name)
);

CREATE TABLE botworker.knowledge_vectors (
    base_id integer NOT NULL REFERENCES botworker.knowledge_bases ON DELETE CASCADE,
    key text NOT NULL,
    vectors bytea NOT NULL,
    PRIMARY KEY (base_id, key)
);

-- `base` is a base's name or an index's path.
CREATE TABLE botworker.knowledge_gaps (
    base text NOT NULL,
    person text,
    question text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
"""


def upgrade() -> None:
    op.execute(TABLES)
