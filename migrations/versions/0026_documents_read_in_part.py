"""Keep what could not be read of a document, such as its scanned pages."""

from alembic import op

revision = "0026"
down_revision = "0025"


def upgrade() -> None:
    op.execute("ALTER TABLE botworker.knowledge_documents ADD left_out text")
