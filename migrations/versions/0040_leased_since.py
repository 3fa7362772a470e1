"""Note since when a gateway has been connected for a bot without a break."""

from alembic import op

revision = "0040"
down_revision = "0039"

CHANGES = """
ALTER TABLE botworker.connections ADD COLUMN leased_since timestamptz NOT NULL DEFAULT '-infinity';
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(CHANGES)
