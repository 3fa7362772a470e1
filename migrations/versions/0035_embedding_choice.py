"""Let a base follow its documents' language, or use a provider's embeddings that a bot pays for."""

from alembic import op

revision = "0035"
down_revision = "0034"

# The English model was the default, so a base that has it has most likely made no choice.
CHANGES = """
ALTER TABLE botworker.knowledge_bases
    ADD is_model_automatic boolean NOT NULL DEFAULT false, ADD paid_by integer;
UPDATE botworker.knowledge_bases SET is_model_automatic = model = 'Xenova/all-MiniLM-L6-v2';
"""


def upgrade() -> None:
    op.execute(CHANGES)
