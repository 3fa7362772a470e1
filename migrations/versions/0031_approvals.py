"""Store the calls of tools that need a yes, and who decided each."""

from alembic import op

revision = "0031"
down_revision = "0030"

CHANGES = """
CREATE TABLE botworker.approvals (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    turn_id bigint NOT NULL REFERENCES botworker.turns ON DELETE CASCADE,
    call_key text NOT NULL,
    step integer NOT NULL,
    bot_id integer NOT NULL,
    activity text NOT NULL,
    event jsonb,
    person text,
    username text,
    place text NOT NULL,
    place_name text NOT NULL,
    quota text NOT NULL,
    tool text NOT NULL,
    arguments text NOT NULL,
    rule text NOT NULL CHECK (rule IN ('member', 'moderator')),
    is_for_staff boolean NOT NULL,
    state text NOT NULL DEFAULT 'pending'
        CHECK (state IN ('pending', 'approved', 'denied', 'withdrawn', 'expired', 'cancelled')),
    reason text,
    decided_by text,
    decider_name text,
    decided_at timestamptz,
    is_announced boolean NOT NULL DEFAULT true,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL,
    UNIQUE (turn_id, call_key)
);
CREATE INDEX approvals_pending ON botworker.approvals (id) WHERE state = 'pending';
CREATE INDEX approvals_unannounced ON botworker.approvals (id) WHERE NOT is_announced;
CREATE INDEX approvals_by_quota ON botworker.approvals (quota, created_at);

-- However a turn ends, its open requests end with it, and so does a yes whose call has not started.
-- It runs before the update, since the statement that ends a turn also deletes its journal.
CREATE FUNCTION botworker.cancel_approvals() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE botworker.approvals a SET state = 'cancelled', reason = NEW.reason, is_announced = false
    WHERE turn_id = NEW.id AND state IN ('pending', 'approved')
        AND NOT EXISTS (SELECT FROM botworker.steps WHERE turn_id = NEW.id AND number = a.step);
    RETURN NEW;
END $$;
-- A turn that has never waited has no reason, so an ordinary reply does not pay for this.
CREATE TRIGGER cancel_approvals BEFORE UPDATE OF state ON botworker.turns FOR EACH ROW
WHEN (NEW.state = 'done' AND OLD.state <> 'done'
    AND (OLD.reason IS NOT NULL OR NEW.outcome <> 'replied'))
EXECUTE FUNCTION botworker.cancel_approvals();
"""


def upgrade() -> None:
    op.execute(CHANGES)
