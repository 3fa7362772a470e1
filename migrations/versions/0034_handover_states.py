"""Give a handover a state, so that one which nobody answered stays visible."""

from alembic import op

revision = "0034"
down_revision = "0033"


def upgrade() -> None:
    op.execute("""
        ALTER TABLE botworker.handovers
            ADD state text NOT NULL DEFAULT 'ended'
                CHECK (state IN ('waiting', 'taken', 'missed', 'crisis', 'ended')),
            ADD is_relayed boolean NOT NULL DEFAULT false;
        ALTER TABLE botworker.handovers ALTER state SET DEFAULT 'waiting';
        UPDATE botworker.handovers SET state = CASE
            WHEN transcript @> '[{"is_admin": true}]' THEN 'taken' ELSE 'waiting' END
        WHERE ends_at > now();
        CREATE INDEX handovers_open ON botworker.handovers (state, ends_at) WHERE state <> 'ended'
    """)
