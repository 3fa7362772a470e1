"""Let a turn wait for anything, by a key that wakes it."""

from alembic import op

revision = "0020"
down_revision = "0019"

CHANGES = """
ALTER TABLE botworker.turns ADD COLUMN wake_key text,
    DROP CONSTRAINT turns_state_check,
    ADD CONSTRAINT turns_state_check
        CHECK (state IN ('waiting', 'ready', 'queued', 'running', 'paused', 'done'));
UPDATE botworker.turns
SET wake_key = CASE WHEN awaits_budget THEN 'budget:' || bot_id ELSE 'model:' || awaits_model END
WHERE state = 'ready';
ALTER TABLE botworker.turns DROP COLUMN awaits_budget, DROP COLUMN awaits_model;
CREATE INDEX turns_by_wake_key ON botworker.turns (wake_key, id) WHERE wake_key IS NOT NULL;
CREATE INDEX turns_paused ON botworker.turns (due_at) WHERE state = 'paused';

-- The latest wake of each key, so that a turn which begins to wait just after it does not miss it.
CREATE TABLE botworker.wakes (
    key text PRIMARY KEY,
    woken_by xid8,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- A board changes bots by plain SQL. The listener wakes the turns of those that are listed here.
CREATE TABLE botworker.changed_bots (
    bot_id integer NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
DROP FUNCTION botworker.wake_turns CASCADE;
CREATE FUNCTION botworker.note_changed_bot() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO botworker.changed_bots
    VALUES (CAST(coalesce(to_jsonb(NEW), to_jsonb(OLD)) ->> TG_ARGV[0] AS integer));
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER botworker_note_change AFTER UPDATE OR DELETE ON public.ai_bots
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION botworker.note_changed_bot('id');
CREATE CONSTRAINT TRIGGER botworker_note_change AFTER UPDATE OR DELETE ON public.ai_bot_activities
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION botworker.note_changed_bot('bot_id');
CREATE CONSTRAINT TRIGGER note_change AFTER UPDATE OR DELETE ON botworker.bot_settings
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION botworker.note_changed_bot('bot_id');

-- A nudge tells the listener that a conversation's next turn may be able to start.
ALTER TABLE botworker.handovers RENAME TO nudges;
DROP FUNCTION botworker.hand_over, botworker.hand_over_if_awaited CASCADE;

CREATE FUNCTION botworker.nudge() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO botworker.nudges VALUES (NEW.conversation, NEW.bot_id);
    -- The listener inserts turns itself, and is awake when it does.
    IF TG_OP = 'UPDATE' THEN
        PERFORM pg_notify('botworker', '');
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER nudge AFTER INSERT OR UPDATE OF state ON botworker.turns
FOR EACH ROW WHEN (NEW.state = 'waiting') EXECUTE FUNCTION botworker.nudge();

CREATE FUNCTION botworker.nudge_if_awaited() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    -- A listener that holds this lock may be adding a turn that we cannot see yet. While we hold
    -- it, no listener can find our turn unfinished and so leave a new one waiting.
    is_awaited boolean := NOT pg_try_advisory_xact_lock_shared(hashtext('botworker.dispatch'));
BEGIN
    IF is_awaited OR (
        SELECT true FROM botworker.turns
        WHERE conversation = OLD.conversation AND bot_id = OLD.bot_id AND state = 'waiting'
        ORDER BY conversation, bot_id, id LIMIT 1
    ) THEN
        INSERT INTO botworker.nudges VALUES (OLD.conversation, OLD.bot_id);
        PERFORM pg_notify('botworker', '');
    -- A ready turn may be waiting for room in a queue, or for money that this turn had reserved.
    ELSIF (SELECT true FROM botworker.turns WHERE state = 'ready' ORDER BY queue, bot_id LIMIT 1)
    THEN
        PERFORM pg_notify('botworker', '');
    END IF;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER nudge_if_awaited AFTER UPDATE OF state ON botworker.turns
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW
WHEN (OLD.state <> 'done' AND NEW.state IN ('done', 'paused'))
EXECUTE FUNCTION botworker.nudge_if_awaited();

-- A handover is a bot's call for a person.
ALTER TABLE botworker.escalations RENAME TO handovers;
ALTER INDEX botworker.escalations_by_end RENAME TO handovers_by_end;
ALTER INDEX botworker.escalations_by_person RENAME TO handovers_by_person;
"""


def upgrade() -> None:
    op.execute(CHANGES)
