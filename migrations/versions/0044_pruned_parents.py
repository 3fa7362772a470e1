"""Note when a gateway last saw a channel, so that those which are gone can be pruned."""

from alembic import op

revision = "0044"
down_revision = "0043"


def upgrade() -> None:
    op.execute("ALTER TABLE botworker.place_parents ADD seen_at timestamptz NOT NULL DEFAULT now()")
