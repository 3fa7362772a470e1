"""When each schedule is next due, kept in step with the activities' configs."""

from alembic import op

revision = "0006"
down_revision = "0005"

SCHEDULES = """
CREATE TABLE botworker.schedules (
    bot_id integer NOT NULL,
    activity text NOT NULL,
    name text NOT NULL,
    timing jsonb NOT NULL,
    conversation text NOT NULL,
    person text,
    next_at timestamptz,
    last_turn_id bigint,
    digested_id bigint NOT NULL DEFAULT 0,
    PRIMARY KEY (bot_id, activity, name)
);
CREATE INDEX schedules_due ON botworker.schedules (next_at);

-- Bots whose schedules beat has to read again.
CREATE TABLE botworker.schedule_changes (
    bot_id integer NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

CREATE FUNCTION botworker.outdate_schedules() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_TABLE_NAME = 'ai_bots' THEN
        INSERT INTO botworker.schedule_changes VALUES (NEW.id);
    ELSE
        INSERT INTO botworker.schedule_changes
        SELECT DISTINCT id FROM unnest(ARRAY[OLD.bot_id, NEW.bot_id]) id WHERE id IS NOT NULL;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER botworker_outdate_schedules AFTER UPDATE ON public.ai_bots
FOR EACH ROW WHEN (NEW.is_active <> OLD.is_active) EXECUTE FUNCTION botworker.outdate_schedules();
CREATE TRIGGER botworker_outdate_schedules
AFTER INSERT OR UPDATE OR DELETE ON public.ai_bot_activities
FOR EACH ROW EXECUTE FUNCTION botworker.outdate_schedules();

CREATE INDEX turns_scheduled ON botworker.turns (due_at, id)
    WHERE state = 'ready' AND queue = 'scheduled';
"""


def upgrade() -> None:
    op.execute(SCHEDULES)
