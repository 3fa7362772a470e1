"""A document that its source no longer gives can stay in a base, with the reason."""

from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.execute("ALTER TABLE botworker.knowledge_documents ADD missing_because text")
