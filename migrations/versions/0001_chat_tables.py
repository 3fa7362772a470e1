"""Create the chat tables, unless the database belongs to a BinktermPHP board."""

from alembic import op
from sqlalchemy import text

revision = "0001"
down_revision = None

# Names are qualified: for a role called botworker, an unqualified one would land in our schema.
CHAT_TABLES = """
CREATE TABLE public.users (
    id serial PRIMARY KEY,
    username varchar(50) NOT NULL,
    password_hash varchar(255) NOT NULL,
    real_name varchar(100),
    is_active boolean DEFAULT true,
    is_admin boolean DEFAULT false,
    is_system boolean NOT NULL DEFAULT false,
    created_at timestamptz DEFAULT now()
);
CREATE UNIQUE INDEX users_username_key ON public.users (lower(username));
CREATE UNIQUE INDEX users_real_name_key ON public.users (lower(real_name));

CREATE TABLE public.chat_rooms (
    id serial PRIMARY KEY,
    name varchar(64) NOT NULL UNIQUE,
    description varchar(255),
    is_active boolean NOT NULL DEFAULT true,
    created_at timestamptz DEFAULT now()
);
INSERT INTO public.chat_rooms (name, description) VALUES ('Lobby', 'A room for everyone');

CREATE TABLE public.chat_messages (
    id serial PRIMARY KEY,
    room_id integer REFERENCES public.chat_rooms ON DELETE CASCADE,
    from_user_id integer NOT NULL REFERENCES public.users ON DELETE CASCADE,
    to_user_id integer REFERENCES public.users ON DELETE CASCADE,
    body text NOT NULL,
    created_at timestamptz DEFAULT now(),
    CONSTRAINT room_or_recipient CHECK ((room_id IS NULL) <> (to_user_id IS NULL))
);
CREATE INDEX ON public.chat_messages (room_id, id);
CREATE INDEX ON public.chat_messages (to_user_id, id);
CREATE INDEX ON public.chat_messages (from_user_id, id);

CREATE TABLE public.chat_room_bans (
    id serial PRIMARY KEY,
    room_id integer NOT NULL REFERENCES public.chat_rooms ON DELETE CASCADE,
    user_id integer NOT NULL REFERENCES public.users ON DELETE CASCADE,
    banned_by integer NOT NULL REFERENCES public.users ON DELETE CASCADE,
    reason text,
    created_at timestamptz DEFAULT now(),
    expires_at timestamptz,
    UNIQUE (room_id, user_id)
);

CREATE UNLOGGED TABLE public.sse_events (
    id bigserial PRIMARY KEY,
    event_type varchar(64) NOT NULL,
    payload jsonb NOT NULL,
    created_at timestamptz DEFAULT now(),
    user_id integer,
    admin_only boolean NOT NULL DEFAULT false
);

CREATE TABLE public.ai_bots (
    id serial PRIMARY KEY,
    user_id integer NOT NULL REFERENCES public.users ON DELETE CASCADE,
    name varchar(100) NOT NULL,
    description text,
    system_prompt text NOT NULL DEFAULT '',
    provider varchar(50),
    model varchar(100),
    weekly_budget_usd numeric(10, 4) NOT NULL DEFAULT 1.00,
    context_messages smallint NOT NULL DEFAULT 10,
    is_active boolean NOT NULL DEFAULT true,
    created_at timestamp DEFAULT now(),
    updated_at timestamp DEFAULT now()
);
CREATE UNIQUE INDEX ON public.ai_bots (user_id);

CREATE TABLE public.ai_bot_activities (
    id serial PRIMARY KEY,
    bot_id integer NOT NULL REFERENCES public.ai_bots ON DELETE CASCADE,
    activity_type varchar(50) NOT NULL,
    is_enabled boolean NOT NULL DEFAULT true,
    config_json jsonb,
    created_at timestamp DEFAULT now(),
    UNIQUE (bot_id, activity_type)
);

CREATE TABLE public.ai_requests (
    id bigserial PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    user_id integer REFERENCES public.users ON DELETE SET NULL,
    bot_id integer REFERENCES public.ai_bots ON DELETE SET NULL,
    provider varchar(50) NOT NULL,
    model varchar(150) NOT NULL,
    feature varchar(100) NOT NULL,
    operation varchar(50) NOT NULL,
    status varchar(20) NOT NULL,
    request_id varchar(150),
    input_tokens integer NOT NULL DEFAULT 0,
    output_tokens integer NOT NULL DEFAULT 0,
    cached_input_tokens integer NOT NULL DEFAULT 0,
    cache_write_tokens integer NOT NULL DEFAULT 0,
    total_tokens integer NOT NULL DEFAULT 0,
    duration_ms integer NOT NULL DEFAULT 0,
    estimated_cost_usd numeric(14, 8) NOT NULL DEFAULT 0,
    http_status integer,
    error_code varchar(100),
    error_message text,
    metadata_json jsonb NOT NULL DEFAULT '{}'
);
CREATE INDEX ON public.ai_requests (bot_id, created_at);

CREATE FUNCTION public.notify_chat_message() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    event_id bigint;
BEGIN
    INSERT INTO public.sse_events (event_type, user_id, payload)
    VALUES ('chat_message', NEW.to_user_id, jsonb_build_object(
        'id', NEW.id,
        'type', CASE WHEN NEW.room_id IS NULL THEN 'dm' ELSE 'room' END,
        'room_id', NEW.room_id,
        'room_name', (SELECT name FROM public.chat_rooms WHERE id = NEW.room_id),
        'from_user_id', NEW.from_user_id,
        'from_username', (SELECT username FROM public.users WHERE id = NEW.from_user_id),
        'to_user_id', NEW.to_user_id,
        'body', NEW.body,
        'created_at', NEW.created_at
    ))
    RETURNING id INTO event_id;
    PERFORM pg_notify('binkstream', event_id::text);
    RETURN NULL;
END $$;
CREATE TRIGGER trg_chat_message_notify AFTER INSERT ON public.chat_messages
FOR EACH ROW EXECUTE FUNCTION public.notify_chat_message();
"""


def upgrade() -> None:
    db = op.get_bind()
    standalone = db.scalar(text("SELECT to_regclass('public.chat_messages') IS NULL"))
    if standalone:
        op.execute(CHAT_TABLES)
    op.execute("""
        CREATE TABLE botworker.installation (
            only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
            owns_chat_tables boolean NOT NULL,
            seeded boolean NOT NULL DEFAULT false,
            roster_version bigint NOT NULL DEFAULT 0
        )
    """)
    db.execute(
        text("INSERT INTO botworker.installation (owns_chat_tables) VALUES (:standalone)"),
        {"standalone": standalone},
    )
