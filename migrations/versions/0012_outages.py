"""Circuit breakers, a limit on what a failing provider can cost, and previews on platforms."""

from alembic import op

revision = "0012"
down_revision = "0011"

TABLES = """
-- A model that has failed since its last real answer. The probes that have failed since then set
-- how long the next one waits. `is_probed` says that one has begun since the last failure.
CREATE TABLE botworker.circuits (
    model text PRIMARY KEY,
    failures integer NOT NULL,
    free_probes integer NOT NULL DEFAULT 0,
    paid_probes integer NOT NULL DEFAULT 0,
    is_probed boolean NOT NULL DEFAULT false,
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


def upgrade() -> None:
    op.execute(TABLES)
