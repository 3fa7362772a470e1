"""Remember which chat messages were deleted, for open pages and for a restore."""

from alembic import op

revision = "0039"
down_revision = "0038"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE botworker.deleted_messages (
            id bigint PRIMARY KEY,
            room_id integer,
            from_user_id integer NOT NULL,
            to_user_id integer,
            sent_at timestamptz,
            deleted_at timestamptz NOT NULL DEFAULT now(),
            read_by bigint[] NOT NULL DEFAULT '{}'
        );
        CREATE INDEX deleted_messages_by_age ON botworker.deleted_messages (deleted_at)
    """)
