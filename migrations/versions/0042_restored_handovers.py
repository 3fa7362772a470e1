"""Give a state to a handover of which a restored backup cannot say whether anybody came."""

from alembic import op

revision = "0042"
down_revision = "0041"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE botworker.handovers DROP CONSTRAINT handovers_state_check,
            ADD CONSTRAINT handovers_state_check
                CHECK (state IN ('waiting', 'taken', 'missed', 'restored', 'crisis', 'ended'))
    """)
