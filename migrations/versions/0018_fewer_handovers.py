"""A turn that ends wakes the listener only if another turn may be able to start."""

from alembic import op

revision = "0018"
down_revision = "0017"

CHANGES = """
DROP TRIGGER hand_over ON botworker.turns;
CREATE TRIGGER hand_over AFTER INSERT OR UPDATE OF state ON botworker.turns
FOR EACH ROW WHEN (NEW.state = 'waiting') EXECUTE FUNCTION botworker.hand_over();

CREATE FUNCTION botworker.hand_over_if_awaited() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    -- A listener that holds this lock may be adding a turn that we cannot see yet. While we hold
    -- it, no listener can find our turn unfinished and so leave a new one waiting.
    is_awaited boolean := NOT pg_try_advisory_xact_lock_shared(hashtext('botworker.dispatch'));
BEGIN
    IF is_awaited OR (
        SELECT true FROM botworker.turns
        WHERE conversation = NEW.conversation AND bot_id = NEW.bot_id AND state = 'waiting'
        ORDER BY conversation, bot_id, id LIMIT 1
    ) THEN
        INSERT INTO botworker.handovers VALUES (NEW.conversation, NEW.bot_id);
        PERFORM pg_notify('botworker', '');
    -- A ready turn may be waiting for room in a queue, or for money that this turn had reserved.
    ELSIF (SELECT true FROM botworker.turns WHERE state = 'ready' ORDER BY queue, bot_id LIMIT 1)
    THEN
        PERFORM pg_notify('botworker', '');
    END IF;
    RETURN NULL;
END $$;

-- It runs inside the commit, so a worker that freezes never holds the listeners' lock.
CREATE CONSTRAINT TRIGGER hand_over_if_awaited AFTER UPDATE OF state ON botworker.turns
DEFERRABLE INITIALLY DEFERRED
FOR EACH ROW WHEN (NEW.state = 'done') EXECUTE FUNCTION botworker.hand_over_if_awaited();
"""


def upgrade() -> None:
    op.execute(CHANGES)
