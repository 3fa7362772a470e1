"""Running totals of the ledger, and reservations for calls in flight."""

from alembic import op

revision = "0003"
down_revision = "0002"

BUDGET = """
-- The Sunday that starts a moment's week, in UTC.
CREATE FUNCTION botworker.week_of(moment timestamptz) RETURNS date
LANGUAGE sql IMMUTABLE AS $$
    SELECT (moment AT TIME ZONE 'UTC')::date - extract(dow FROM moment AT TIME ZONE 'UTC')::integer
$$;

CREATE TABLE botworker.weekly_spend (
    bot_id integer NOT NULL,
    week date NOT NULL,
    spent numeric NOT NULL DEFAULT 0,
    reserved numeric NOT NULL DEFAULT 0 CHECK (reserved >= 0),
    -- The budget that a call last did not fit into.
    exhausted_budget numeric,
    PRIMARY KEY (bot_id, week)
) WITH (fillfactor = 50);

CREATE TABLE botworker.reservations (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    bot_id integer NOT NULL,
    turn_id bigint NOT NULL,
    token uuid NOT NULL,
    provider text NOT NULL,
    model text NOT NULL,
    amount numeric NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- Which ledger rows belong to a turn. The ledger may be a board's, so we add no index to it.
CREATE TABLE botworker.attempts (
    turn_id bigint NOT NULL REFERENCES botworker.turns ON DELETE CASCADE,
    request_id bigint NOT NULL,
    PRIMARY KEY (turn_id, request_id)
);

-- Keeps the totals equal to the ledger, whoever writes to it.
CREATE FUNCTION botworker.total_spend() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        UPDATE botworker.weekly_spend SET spent = 0;
    END IF;
    IF TG_OP IN ('UPDATE', 'DELETE') THEN
        UPDATE botworker.weekly_spend total SET spent = total.spent - gone.cost
        FROM (
            SELECT bot_id, botworker.week_of(created_at) AS week, sum(estimated_cost_usd) AS cost
            FROM removed GROUP BY 1, 2
        ) gone
        WHERE total.bot_id = gone.bot_id AND total.week = gone.week;
    END IF;
    IF TG_OP IN ('INSERT', 'UPDATE') THEN
        INSERT INTO botworker.weekly_spend AS total (bot_id, week, spent)
        SELECT bot_id, botworker.week_of(created_at), sum(estimated_cost_usd)
        FROM added WHERE bot_id IS NOT NULL GROUP BY 1, 2 ORDER BY 1, 2
        ON CONFLICT (bot_id, week) DO UPDATE SET spent = total.spent + excluded.spent;
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER botworker_spend_insert AFTER INSERT ON public.ai_requests
REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION botworker.total_spend();
CREATE TRIGGER botworker_spend_update AFTER UPDATE ON public.ai_requests
REFERENCING OLD TABLE AS removed NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION botworker.total_spend();
CREATE TRIGGER botworker_spend_delete AFTER DELETE ON public.ai_requests
REFERENCING OLD TABLE AS removed FOR EACH STATEMENT EXECUTE FUNCTION botworker.total_spend();
CREATE TRIGGER botworker_spend_truncate AFTER TRUNCATE ON public.ai_requests
FOR EACH STATEMENT EXECUTE FUNCTION botworker.total_spend();

-- Creating the triggers locked the ledger, so no row slips between them and this sum.
INSERT INTO botworker.weekly_spend (bot_id, week, spent)
SELECT bot_id, botworker.week_of(created_at), sum(estimated_cost_usd)
FROM public.ai_requests WHERE bot_id IS NOT NULL GROUP BY 1, 2;
"""


def upgrade() -> None:
    op.execute(BUDGET)
