"""Stop copying each message into `sse_events` where no board reads it."""

from alembic import op

revision = "0027"
down_revision = "0026"

CHANGES = """
DO $outer$ BEGIN
    IF (SELECT owns_chat_tables FROM botworker.installation) THEN
        CREATE OR REPLACE FUNCTION public.notify_chat_message() RETURNS trigger
        LANGUAGE plpgsql AS $$
        BEGIN
            PERFORM pg_catalog.pg_notify('binkstream', CAST(NEW.id AS text));
            RETURN NULL;
        END $$;
        DELETE FROM public.sse_events;
    END IF;
END $outer$;
"""


def upgrade() -> None:
    op.execute(CHANGES)
