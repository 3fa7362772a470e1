"""Keep a file's tiles or scanned pages, what was left out of it, and that an answer was cut off."""

from alembic import op

revision = "0021"
down_revision = "0020"

CHANGES = """
ALTER TABLE botworker.attachments ADD COLUMN pictures bytea[], ADD COLUMN left_out text;
ALTER TABLE botworker.exchanges ADD COLUMN is_cut_off boolean NOT NULL DEFAULT false;
"""


def upgrade() -> None:
    op.execute(CHANGES)
