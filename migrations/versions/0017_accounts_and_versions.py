"""Invitations, unread marks, ratings, test questions, and a version for each change to a bot."""

from alembic import op

revision = "0017"
down_revision = "0016"

ACCOUNTS = """
-- With a `user_id` it resets that user's password, and without one it is an invitation.
CREATE TABLE botworker.links (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest bytea NOT NULL UNIQUE,
    user_id integer,
    note text NOT NULL,
    uses_left integer NOT NULL,
    expires_at timestamptz NOT NULL
);

-- What someone has done under a key, so that a second click or a repeated request does nothing.
CREATE TABLE botworker.done_once (
    user_id integer NOT NULL,
    key text NOT NULL,
    result bigint,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (user_id, key)
);

-- The row of user 0 says what counts as read for everyone, since it is older than these marks.
CREATE TABLE botworker.read_marks (
    user_id integer NOT NULL,
    room_id integer NOT NULL,
    partner_id integer NOT NULL,
    message_id bigint NOT NULL,
    PRIMARY KEY (user_id, room_id, partner_id)
);
INSERT INTO botworker.read_marks SELECT 0, 0, 0, coalesce(max(id), 0) FROM public.chat_messages;

-- Enabling a user again must not bring back their sessions, however they were disabled.
CREATE FUNCTION botworker.end_logins() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM botworker.credentials WHERE user_id = NEW.id;
    DELETE FROM botworker.links WHERE user_id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER botworker_end_logins AFTER UPDATE ON public.users FOR EACH ROW
WHEN (OLD.is_active IS DISTINCT FROM NEW.is_active) EXECUTE FUNCTION botworker.end_logins();
"""

BOTS = """
-- The bot has taken over the user of a deleted one, whose DMs end at `last_message_id`.
CREATE TABLE botworker.inheritances (
    bot_id integer PRIMARY KEY,
    last_message_id bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE botworker.bot_versions (
    bot_id integer NOT NULL,
    number integer NOT NULL,
    author text NOT NULL,
    fields jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (bot_id, number)
);

CREATE FUNCTION botworker.keep_version(p_bot integer, p_author text) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    present jsonb;
    latest botworker.bot_versions;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('botworker.versions'), p_bot);
    SELECT jsonb_build_object('name', name, 'description', description,
            'system_prompt', system_prompt, 'provider', provider, 'model', model,
            'weekly_budget_usd', weekly_budget_usd, 'context_messages', context_messages,
            'is_active', is_active, 'activities', (
                SELECT coalesce(jsonb_object_agg(activity_type,
                    jsonb_build_object('is_enabled', is_enabled, 'config_json', config_json)), '{}')
                FROM public.ai_bot_activities WHERE bot_id = p_bot))
        || coalesce((SELECT settings FROM botworker.bot_settings WHERE bot_id = p_bot), '{}')
    INTO present FROM public.ai_bots WHERE id = p_bot;
    SELECT * INTO latest FROM botworker.bot_versions
    WHERE bot_id = p_bot ORDER BY number DESC LIMIT 1;
    IF present IS NOT NULL AND present IS DISTINCT FROM latest.fields THEN
        INSERT INTO botworker.bot_versions
        VALUES (p_bot, coalesce(latest.number, 0) + 1, p_author, present);
    END IF;
END $$;
SELECT botworker.keep_version(id, 'before versions were kept') FROM public.ai_bots;

-- It runs at the commit, so that one save is one version, also from plain SQL or a board.
CREATE FUNCTION botworker.on_bot_change() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM botworker.keep_version(
        CAST(coalesce(to_jsonb(NEW), to_jsonb(OLD)) ->> TG_ARGV[0] AS integer),
        coalesce(nullif(current_setting('botworker.author', true), ''), 'SQL or the board'));
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER botworker_keep_version AFTER INSERT OR UPDATE ON public.ai_bots
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION botworker.on_bot_change('id');
CREATE CONSTRAINT TRIGGER botworker_keep_version
AFTER INSERT OR UPDATE OR DELETE ON public.ai_bot_activities
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION botworker.on_bot_change('bot_id');
CREATE CONSTRAINT TRIGGER keep_version AFTER INSERT OR UPDATE OR DELETE ON botworker.bot_settings
INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION botworker.on_bot_change('bot_id');

CREATE TABLE botworker.ratings (
    message_id bigint NOT NULL,
    person text NOT NULL,
    bot_id integer NOT NULL,
    version integer,
    turn_id bigint,
    is_good boolean NOT NULL,
    comment text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (message_id, person)
);
CREATE INDEX ratings_by_bot ON botworker.ratings (bot_id, created_at);

-- `person` wrote the question, so it goes when they are erased.
CREATE TABLE botworker.test_questions (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    bot_id integer NOT NULL,
    person text,
    question text NOT NULL,
    history jsonb NOT NULL,
    must_contain text[] NOT NULL,
    must_not_contain text[] NOT NULL
);
"""


def upgrade() -> None:
    op.execute(ACCOUNTS)
    op.execute(BOTS)
