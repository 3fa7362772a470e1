"""Daily totals of the ledger, and indexes for the list of turns."""

from alembic import op

revision = "0008"
down_revision = "0007"

# A board's ledger also holds its other uses of AI, which are left out. Deleted bots become bot 0.
ADD = """
INSERT INTO botworker.daily_usage AS total
SELECT (created_at AT TIME ZONE 'UTC')::date, coalesce(bot_id, 0), provider, model,
    {sign}count(*), {sign}sum(input_tokens), {sign}sum(cached_input_tokens),
    {sign}sum(output_tokens), {sign}sum(estimated_cost_usd)
FROM {rows} WHERE bot_id IS NOT NULL OR feature = 'ai_bot'
GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4
ON CONFLICT (day, bot_id, provider, model) DO UPDATE SET
    calls = total.calls + excluded.calls,
    input_tokens = total.input_tokens + excluded.input_tokens,
    cached_input_tokens = total.cached_input_tokens + excluded.cached_input_tokens,
    output_tokens = total.output_tokens + excluded.output_tokens,
    spent = total.spent + excluded.spent;
"""

USAGE = f"""
CREATE TABLE botworker.daily_usage (
    day date NOT NULL,
    bot_id integer NOT NULL,
    provider text NOT NULL,
    model text NOT NULL,
    calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    cached_input_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    spent numeric NOT NULL,
    PRIMARY KEY (day, bot_id, provider, model)
) WITH (fillfactor = 50);

CREATE FUNCTION botworker.total_usage() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        DELETE FROM botworker.daily_usage;
    END IF;
    IF TG_OP IN ('UPDATE', 'DELETE') THEN
        {ADD.format(sign="-", rows="removed")}
    END IF;
    IF TG_OP IN ('INSERT', 'UPDATE') THEN
        {ADD.format(sign="", rows="added")}
    END IF;
    RETURN NULL;
END $$;

-- Triggers fire in order of name, so these follow botworker_spend_*. The writer then holds the
-- bot's weekly row already, and has nobody to wait for here.
CREATE TRIGGER botworker_usage_insert AFTER INSERT ON public.ai_requests
REFERENCING NEW TABLE AS added FOR EACH STATEMENT EXECUTE FUNCTION botworker.total_usage();
CREATE TRIGGER botworker_usage_update AFTER UPDATE ON public.ai_requests
REFERENCING OLD TABLE AS removed NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION botworker.total_usage();
CREATE TRIGGER botworker_usage_delete AFTER DELETE ON public.ai_requests
REFERENCING OLD TABLE AS removed FOR EACH STATEMENT EXECUTE FUNCTION botworker.total_usage();
CREATE TRIGGER botworker_usage_truncate AFTER TRUNCATE ON public.ai_requests
FOR EACH STATEMENT EXECUTE FUNCTION botworker.total_usage();

{ADD.format(sign="", rows="public.ai_requests")}
"""

# Only for turns that have ended, so each is written once and not at every change of state.
INDEXES = """
CREATE INDEX turns_done_by_bot ON botworker.turns (bot_id, id) WHERE state = 'done';
CREATE INDEX turns_done_by_outcome ON botworker.turns (outcome, id) WHERE state = 'done';
"""


def upgrade() -> None:
    op.execute(USAGE)
    op.execute(INDEXES)
