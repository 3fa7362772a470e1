-- The tables of a BinktermPHP board that concern us, with the ways in which they differ from ours:
-- times without a zone, a rule between usernames and real names, and a trigger of its own.
CREATE TABLE users (
    id serial PRIMARY KEY, username varchar(50) NOT NULL, password_hash varchar(255) NOT NULL,
    real_name varchar(100), is_active boolean DEFAULT true, is_admin boolean DEFAULT false,
    is_system boolean NOT NULL DEFAULT false, created_at timestamp DEFAULT now(),
    credits integer DEFAULT 0
);
CREATE UNIQUE INDEX ON users (lower(username));
CREATE UNIQUE INDEX ON users (lower(real_name));
CREATE FUNCTION names_apart() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (SELECT FROM users WHERE id <> NEW.id AND lower(real_name) = lower(NEW.username)) THEN
        RAISE EXCEPTION 'that is the real name of another user';
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER names_apart BEFORE INSERT OR UPDATE ON users
FOR EACH ROW EXECUTE FUNCTION names_apart();

CREATE TABLE chat_rooms (
    id serial PRIMARY KEY, name varchar(64) NOT NULL UNIQUE, description varchar(255),
    is_active boolean NOT NULL DEFAULT true, created_at timestamp DEFAULT now()
);
INSERT INTO chat_rooms (name) VALUES ('Lobby');
CREATE TABLE chat_messages (
    id serial PRIMARY KEY, room_id integer REFERENCES chat_rooms ON DELETE CASCADE,
    from_user_id integer NOT NULL REFERENCES users ON DELETE CASCADE,
    to_user_id integer REFERENCES users ON DELETE CASCADE, body text NOT NULL,
    created_at timestamptz DEFAULT now(), CHECK (num_nonnulls(room_id, to_user_id) = 1)
);
CREATE INDEX ON chat_messages (room_id, id);
CREATE INDEX ON chat_messages (to_user_id, id);
CREATE INDEX ON chat_messages (from_user_id, id);
CREATE TABLE chat_room_bans (
    id serial PRIMARY KEY, room_id integer NOT NULL REFERENCES chat_rooms ON DELETE CASCADE,
    user_id integer NOT NULL REFERENCES users ON DELETE CASCADE, banned_by integer NOT NULL,
    reason text, created_at timestamp DEFAULT now(), expires_at timestamp, UNIQUE (room_id, user_id)
);
CREATE UNLOGGED TABLE sse_events (
    id bigserial PRIMARY KEY, event_type varchar(64) NOT NULL, payload jsonb NOT NULL,
    created_at timestamptz DEFAULT now(), user_id integer, admin_only boolean NOT NULL DEFAULT false
);
CREATE FUNCTION notify_chat_message() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO sse_events (event_type, user_id, payload)
    VALUES ('chat_message', NEW.to_user_id, to_jsonb(NEW));
    PERFORM pg_notify('binkstream', currval('sse_events_id_seq')::text);
    RETURN NEW;
END $$;
CREATE TRIGGER trg_chat_message_notify AFTER INSERT ON chat_messages
FOR EACH ROW EXECUTE FUNCTION notify_chat_message();

CREATE TABLE ai_bots (
    id serial PRIMARY KEY, user_id integer NOT NULL REFERENCES users ON DELETE CASCADE,
    name varchar(100) NOT NULL, description text, system_prompt text NOT NULL DEFAULT '',
    provider varchar(50), model varchar(100), weekly_budget_usd numeric(10, 4) NOT NULL DEFAULT 1,
    context_messages smallint NOT NULL DEFAULT 10, is_active boolean NOT NULL DEFAULT true,
    created_at timestamp DEFAULT now(), updated_at timestamp DEFAULT now()
);
CREATE TABLE ai_bot_activities (
    id serial PRIMARY KEY, bot_id integer NOT NULL REFERENCES ai_bots ON DELETE CASCADE,
    activity_type varchar(50) NOT NULL, is_enabled boolean NOT NULL DEFAULT true, config_json jsonb,
    created_at timestamp DEFAULT now(), UNIQUE (bot_id, activity_type)
);
CREATE TABLE ai_requests (
    id serial PRIMARY KEY, created_at timestamptz NOT NULL DEFAULT now(),
    user_id integer REFERENCES users ON DELETE SET NULL,
    bot_id integer REFERENCES ai_bots ON DELETE SET NULL, provider varchar(50) NOT NULL,
    model varchar(150) NOT NULL, feature varchar(100) NOT NULL, operation varchar(50) NOT NULL,
    status varchar(20) NOT NULL, request_id varchar(150),
    input_tokens integer NOT NULL DEFAULT 0, output_tokens integer NOT NULL DEFAULT 0,
    cached_input_tokens integer NOT NULL DEFAULT 0, cache_write_tokens integer NOT NULL DEFAULT 0,
    total_tokens integer NOT NULL DEFAULT 0, duration_ms integer NOT NULL DEFAULT 0,
    estimated_cost_usd numeric(14, 8) NOT NULL DEFAULT 0, http_status integer,
    error_code varchar(100), error_message text, metadata_json jsonb NOT NULL DEFAULT '{}'
);
