"""Circuit breakers, a limit on what a failing provider can cost, and previews on platforms."""

from alembic import op

revision = "0012"
down_revision = "0011"

TABLES = """
-- A model that has failed since its last real answer. `probes` counts the tries since then, and
-- sets how long the next one waits.
CREATE TABLE botworker.circuits (
    model text PRIMARY KEY,
    failures integer NOT NULL,
    probes integer NOT NULL DEFAULT 0,
    error text NOT NULL,
    is_permanent boolean NOT NULL,
    is_paid boolean NOT NULL,
    since timestamptz NOT NULL DEFAULT now(),
    next_try_at timestamptz NOT NULL
);

-- What a bot has paid for a model's failed calls, since that model last answered it.
CREATE TABLE botworker.losses (
    bot_id integer NOT NULL,
    model text NOT NULL,
    week date NOT NULL,
    usd numeric NOT NULL,
    calls integer NOT NULL,
    PRIMARY KEY (bot_id, model, week)
);

-- What a model's server has taught us about itself, such as the size of its context.
CREATE TABLE botworker.model_traits (
    model text NOT NULL,
    trait text NOT NULL,
    value integer NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (model, trait)
);

-- The message that shows a reply while it is written. Its first part then replaces the text.
CREATE TABLE botworker.previews (
    turn_id bigint PRIMARY KEY REFERENCES botworker.turns ON DELETE CASCADE,
    platform text NOT NULL,
    bot_id integer NOT NULL,
    channel_id text NOT NULL,
    nonce text NOT NULL DEFAULT left(replace(CAST(gen_random_uuid() AS text), '-', ''), 25),
    message_id text
);

ALTER TABLE botworker.turns ADD awaits_model text;
CREATE INDEX turns_by_reply ON botworker.turns (reply_id) WHERE reply_id IS NOT NULL;

-- A probe belongs to no turn, so its reservation has a time limit in place of a token.
ALTER TABLE botworker.reservations
    ALTER turn_id DROP NOT NULL, ALTER token DROP NOT NULL, ADD expires_at timestamptz;

CREATE FUNCTION botworker.wake_turns() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE botworker.turns SET due_at = now() WHERE id = ANY(ARRAY(
        SELECT id FROM botworker.turns
        WHERE (state = 'ready' OR state = 'waiting') AND bot_id = OLD.id AND due_at > now()
        FOR NO KEY UPDATE SKIP LOCKED
    ));
    PERFORM pg_notify('botworker', '');
    RETURN NULL;
END $$;
-- An edit, such as another model, may be what a postponed turn needs.
CREATE TRIGGER botworker_wake_turns AFTER UPDATE OR DELETE ON public.ai_bots
FOR EACH ROW EXECUTE FUNCTION botworker.wake_turns();
"""

# Each statement in the function sees what was committed before it, so everything that is read after
# the lock on the bot's week is exact.
RESERVE = """
CREATE FUNCTION botworker.reserve(
    p_bot integer, p_turn bigint, p_token uuid, p_provider text, p_model text, p_amount numeric,
    p_tolerated_failures integer, p_share numeric, p_headroom numeric, p_seconds float8,
    OUT reservation bigint, OUT refusal text, OUT budget numeric, OUT spent numeric
) LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    this_week date := botworker.week_of(now());
    model_key text := p_provider || '/' || p_model;
    circuit botworker.circuits;
    loss botworker.losses;
    held numeric;
    held_calls integer;
    allowance numeric;
BEGIN
    IF p_turn IS NOT NULL
        AND NOT EXISTS (SELECT FROM botworker.turns WHERE id = p_turn AND token = p_token)
    THEN
        refusal := 'lease';
        RETURN;
    END IF;
    SELECT weekly_budget_usd INTO budget FROM public.ai_bots WHERE id = p_bot;
    IF NOT FOUND THEN
        refusal := 'deleted';
        RETURN;
    END IF;
    -- A bad key fails quickly and for free, so only a bot that has a fallback avoids it.
    SELECT * INTO circuit FROM botworker.circuits WHERE model = model_key;
    IF circuit.failures > p_tolerated_failures
        AND (p_tolerated_failures = 0 OR NOT circuit.is_permanent)
    THEN
        refusal := 'circuit';
        RETURN;
    END IF;

    LOOP
        SELECT w.spent, w.reserved INTO spent, held FROM botworker.weekly_spend w
        WHERE bot_id = p_bot AND week = this_week FOR NO KEY UPDATE;
        EXIT WHEN FOUND;
        INSERT INTO botworker.weekly_spend (bot_id, week) VALUES (p_bot, this_week)
        ON CONFLICT DO NOTHING;
    END LOOP;
    IF p_amount > 0 AND reserve.spent + p_amount > budget THEN
        UPDATE botworker.weekly_spend SET exhausted_budget = budget
        WHERE bot_id = p_bot AND week = this_week AND exhausted_budget IS DISTINCT FROM budget;
        refusal := 'spent';
        RETURN;
    ELSIF p_amount > 0 AND reserve.spent + held + p_amount > budget THEN
        refusal := 'held';
        RETURN;
    END IF;

    -- Every call in flight may yet time out and be charged, so those count as losses to come.
    SELECT * INTO loss FROM botworker.losses
    WHERE bot_id = p_bot AND model = model_key AND week = this_week;
    allowance := p_share * (budget - reserve.spent + coalesce(loss.usd, 0))
        - p_headroom - coalesce(loss.usd, 0);
    IF p_amount > 0 AND held + p_amount > allowance THEN
        SELECT coalesce(sum(amount), 0), count(*) INTO held, held_calls FROM botworker.reservations
        WHERE bot_id = p_bot AND provider = p_provider AND model = p_model;
        IF held + p_amount > allowance AND held_calls + coalesce(loss.calls, 0) >= 2 THEN
            -- With none in flight and no failure since the last probe, one call may find out.
            refusal := CASE WHEN held_calls > 0 THEN 'at_risk'
                WHEN circuit.failures > 0 AND circuit.is_paid THEN 'circuit' END;
            IF refusal IS NOT NULL THEN
                RETURN;
            END IF;
        END IF;
    END IF;

    UPDATE botworker.weekly_spend SET reserved = reserved + p_amount
    WHERE bot_id = p_bot AND week = this_week;
    INSERT INTO botworker.reservations (bot_id, turn_id, token, provider, model, amount, expires_at)
    VALUES (p_bot, p_turn, p_token, p_provider, p_model, p_amount,
        now() + make_interval(secs => p_seconds))
    RETURNING id INTO reservation;
END $$;
"""


def upgrade() -> None:
    op.execute(TABLES)
    op.execute(RESERVE)
