"""Let a post go ahead of a backlog of unasked work."""

from alembic import op

revision = "0041"
down_revision = "0040"

CHANGES = """
DROP INDEX botworker.turns_scheduled;
CREATE INDEX turns_scheduled ON botworker.turns ((activity <> 'post'), due_at, id)
    WHERE state = 'ready' AND queue = 'scheduled';
"""


def upgrade() -> None:
    op.execute(CHANGES)
