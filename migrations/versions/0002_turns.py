"""The inbox, turns, and the triggers that feed them."""

from alembic import op

revision = "0002"
down_revision = "0001"

INBOX = """
CREATE TABLE botworker.inbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    activity text NOT NULL,
    key text NOT NULL CHECK (octet_length(key) <= 500),
    payload jsonb NOT NULL CHECK (jsonb_typeof(payload) = 'object'),
    text text NOT NULL DEFAULT '',
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);

-- SECURITY DEFINER, so that a writer needs no rights in our schema.
CREATE FUNCTION botworker.capture_message() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF (NEW.room_id IS NOT NULL
            OR EXISTS (SELECT FROM public.ai_bots WHERE user_id = NEW.to_user_id))
        AND NOT EXISTS (SELECT FROM public.ai_bots WHERE user_id = NEW.from_user_id)
    THEN
        INSERT INTO botworker.inbox (activity, key, payload, text)
        VALUES (
            'local_chat',
            NEW.id::text,
            jsonb_build_object('message_id', NEW.id, 'room_id', NEW.room_id,
                'from_user_id', NEW.from_user_id, 'to_user_id', NEW.to_user_id),
            CASE WHEN NEW.room_id IS NULL THEN '' ELSE left(NEW.body, 200000) END
        );
        PERFORM pg_notify('botworker', '');
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER botworker_capture_message AFTER INSERT ON public.chat_messages
FOR EACH ROW WHEN (NEW.room_id IS NULL OR strpos(NEW.body, '@') > 0)
EXECUTE FUNCTION botworker.capture_message();

CREATE FUNCTION botworker.outdate_roster() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE botworker.installation SET roster_version = roster_version + 1;
    RETURN NULL;
END $$;
CREATE TRIGGER botworker_outdate_roster AFTER INSERT OR UPDATE OR DELETE ON public.ai_bots
FOR EACH ROW EXECUTE FUNCTION botworker.outdate_roster();
CREATE TRIGGER botworker_outdate_roster
AFTER INSERT OR UPDATE OR DELETE ON public.ai_bot_activities
FOR EACH ROW EXECUTE FUNCTION botworker.outdate_roster();
CREATE TRIGGER botworker_outdate_roster AFTER UPDATE ON public.users
FOR EACH ROW WHEN (NEW.is_system AND NEW.username <> OLD.username)
EXECUTE FUNCTION botworker.outdate_roster();
"""

# No foreign keys to the chat tables: a board may delete from them, and turns outlive that.
TURNS = """
CREATE TABLE botworker.turns (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    bot_id integer NOT NULL,
    activity text NOT NULL,
    event_key text NOT NULL,
    event jsonb NOT NULL,
    conversation text NOT NULL,
    sender text,
    queue text NOT NULL,
    state text NOT NULL DEFAULT 'waiting'
        CHECK (state IN ('waiting', 'ready', 'queued', 'running', 'done')),
    outcome text,
    reason text,
    reply_id bigint,
    token uuid,
    worker text,
    crashes integer NOT NULL DEFAULT 0,
    outages integer NOT NULL DEFAULT 0,
    paid_failures integer NOT NULL DEFAULT 0,
    awaits_budget boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL,
    retried_at timestamptz,
    failing_since timestamptz,
    due_at timestamptz NOT NULL DEFAULT now(),
    queued_at timestamptz,
    lease_until timestamptz,
    finished_at timestamptz,
    CONSTRAINT once UNIQUE (event_key, activity, bot_id),
    CONSTRAINT explained CHECK (state <> 'done' OR (outcome IS NOT NULL AND reason IS NOT NULL)),
    CONSTRAINT fenced CHECK ((state = 'running') = (token IS NOT NULL))
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_analyze_scale_factor = 0.02);

CREATE UNIQUE INDEX turns_one_at_a_time ON botworker.turns (conversation, bot_id)
    WHERE state IN ('ready', 'queued', 'running');
CREATE INDEX turns_waiting ON botworker.turns (conversation, bot_id, id) WHERE state = 'waiting';
CREATE INDEX turns_ready ON botworker.turns (queue, bot_id, due_at, id) WHERE state = 'ready';
CREATE INDEX turns_queued ON botworker.turns (queue, bot_id) WHERE state = 'queued';
CREATE INDEX turns_running ON botworker.turns (lease_until) WHERE state = 'running';
CREATE INDEX turns_awaiting_budget ON botworker.turns (bot_id, id)
    WHERE state = 'ready' AND awaits_budget;
CREATE INDEX turns_replied ON botworker.turns (conversation, bot_id, id)
    WHERE reply_id IS NOT NULL;
CREATE INDEX turns_by_sender ON botworker.turns (sender, bot_id, created_at, id);
CREATE INDEX turns_finished ON botworker.turns (finished_at) WHERE state = 'done';

-- Conversations whose next turn may be able to start.
CREATE TABLE botworker.handovers (
    conversation text NOT NULL,
    bot_id integer NOT NULL
);

CREATE FUNCTION botworker.hand_over() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO botworker.handovers VALUES (NEW.conversation, NEW.bot_id);
    -- The listener inserts turns itself, and is awake when it does.
    IF TG_OP = 'UPDATE' THEN
        PERFORM pg_notify('botworker', '');
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER hand_over AFTER INSERT OR UPDATE OF state ON botworker.turns
FOR EACH ROW WHEN (NEW.state IN ('waiting', 'done')) EXECUTE FUNCTION botworker.hand_over();

-- Things that a bot says only once, such as that its budget is spent.
CREATE TABLE botworker.notices (
    bot_id integer NOT NULL,
    key text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (bot_id, key)
);

CREATE TABLE botworker.processes (
    role text NOT NULL,
    host text NOT NULL,
    pid integer NOT NULL,
    details jsonb NOT NULL,
    seen_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (role, host, pid)
);
"""


def upgrade() -> None:
    op.execute(INBOX)
    op.execute(TURNS)
