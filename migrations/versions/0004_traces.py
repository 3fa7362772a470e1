"""Traces. They hold message text, so they are kept apart from turns, and for less time."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE botworker.traces (
            turn_id bigint PRIMARY KEY REFERENCES botworker.turns ON DELETE CASCADE,
            bot_id integer NOT NULL,
            conversation text NOT NULL,
            trace json NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now()
        );
        CREATE INDEX traces_by_age ON botworker.traces (created_at);
        CREATE INDEX traces_by_conversation ON botworker.traces (conversation, bot_id);
    """)
