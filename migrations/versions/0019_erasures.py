"""Remember that a person was erased, and that the database was restored."""

from alembic import op

revision = "0019"
down_revision = "0018"

CHANGES = """
ALTER TABLE botworker.installation ADD COLUMN restored_at timestamptz;

-- Platforms deliver old messages again, so we must recognise an erased person without naming them.
CREATE TABLE botworker.erasures (
    digest bytea PRIMARY KEY,
    erased_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE FUNCTION botworker.digest_of(person text) RETURNS bytea LANGUAGE sql STABLE AS $$
    SELECT sha256(convert_to(mask_key || person, 'UTF8')) FROM botworker.installation
$$;
"""


def upgrade() -> None:
    op.execute(CHANGES)
