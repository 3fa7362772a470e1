"""Let activities hear what is not addressed to a bot, and let posts offer choices."""

from alembic import op

revision = "0028"
down_revision = "0027"

CHANGES = """
CREATE TABLE botworker.overheard (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    platform text NOT NULL,
    bot_id integer NOT NULL,
    key text NOT NULL,
    channel_id text NOT NULL,
    person text NOT NULL,
    text text NOT NULL,
    event jsonb NOT NULL,
    is_solved boolean NOT NULL DEFAULT false,
    sent_at timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    UNIQUE (platform, bot_id, key)
);
CREATE INDEX overheard_in_order ON botworker.overheard (bot_id, channel_id, id);

CREATE TABLE botworker.known_members (
    person text NOT NULL,
    bot_id integer NOT NULL,
    place text NOT NULL,
    PRIMARY KEY (person, bot_id, place)
);

CREATE TABLE botworker.reactions (
    platform text NOT NULL,
    bot_id integer NOT NULL,
    key text NOT NULL,
    person text NOT NULL,
    event jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (platform, bot_id, key)
);

CREATE TABLE botworker.offers (
    turn_id bigint PRIMARY KEY REFERENCES botworker.turns ON DELETE CASCADE,
    bot_id integer NOT NULL,
    place text NOT NULL,
    choices jsonb NOT NULL
);
CREATE INDEX offers_by_place ON botworker.offers (place);
CREATE INDEX sent_messages_by_id ON botworker.sent_messages (message_id);
ALTER TABLE botworker.outbox ADD COLUMN extras jsonb;

CREATE TABLE botworker.watched_rooms (
    room_id integer NOT NULL,
    kind text NOT NULL,
    PRIMARY KEY (room_id, kind)
);

CREATE FUNCTION botworker.overhear_message() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    what text := CASE TG_OP WHEN 'INSERT' THEN 'message' WHEN 'UPDATE' THEN 'edit'
        ELSE 'deletion' END;
    said record;
BEGIN
    IF TG_OP = 'DELETE' THEN said := OLD; ELSE said := NEW; END IF;
    IF EXISTS (SELECT FROM botworker.watched_rooms WHERE room_id = said.room_id AND kind = what)
        AND NOT EXISTS (SELECT FROM public.ai_bots WHERE user_id = said.from_user_id)
        AND (TG_OP <> 'UPDATE' OR NEW.body <> OLD.body)
    THEN
        -- A deletion names nobody, since it may be part of an erasure.
        INSERT INTO botworker.inbox (activity, key, payload, text)
        VALUES (
            'local_chat',
            concat_ws(':', 'local', what, said.id,
                CASE WHEN what = 'edit' THEN gen_random_uuid() END),
            jsonb_build_object('kind', what, 'message_id', said.id, 'room_id', said.room_id,
                'from_user_id', CASE WHEN what = 'deletion' THEN 0 ELSE said.from_user_id END,
                'to_user_id', NULL),
            CASE WHEN what = 'deletion' THEN '' ELSE left(said.body, 200000) END
        );
        PERFORM pg_notify('botworker', '');
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER botworker_overhear AFTER INSERT OR DELETE OR UPDATE OF body ON public.chat_messages
FOR EACH ROW EXECUTE FUNCTION botworker.overhear_message();
ALTER TABLE public.chat_messages DISABLE TRIGGER botworker_overhear;

CREATE FUNCTION botworker.overhear_join() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    INSERT INTO botworker.inbox (activity, key, payload)
    SELECT 'local_chat', concat_ws(':', 'local', kind, room_id, NEW.id),
        jsonb_build_object('kind', kind, 'message_id', NULL, 'room_id', room_id,
            'from_user_id', NEW.id, 'to_user_id', NULL, 'username', NEW.username)
    FROM botworker.watched_rooms WHERE kind = 'join';
    IF FOUND THEN
        PERFORM pg_notify('botworker', '');
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER botworker_overhear AFTER INSERT ON public.users
FOR EACH ROW WHEN (NEW.is_system IS NOT TRUE) EXECUTE FUNCTION botworker.overhear_join();
ALTER TABLE public.users DISABLE TRIGGER botworker_overhear;

-- The triggers are on only while some activity wants their events, so other sites pay nothing.
CREATE FUNCTION botworker.watch_rooms(p_rooms jsonb) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = '200ms'
AS $$
DECLARE
    target regclass;
    is_wanted boolean;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('botworker.watch_rooms'));
    DELETE FROM botworker.watched_rooms;
    INSERT INTO botworker.watched_rooms
    SELECT * FROM jsonb_populate_recordset(NULL::botworker.watched_rooms, p_rooms);
    FOR target, is_wanted IN
        SELECT tgrelid, needed FROM pg_trigger, LATERAL (SELECT EXISTS (
            SELECT FROM botworker.watched_rooms
            WHERE (kind = 'join') = (tgrelid = 'public.users'::regclass)) AS needed) wish
        WHERE tgname = 'botworker_overhear' AND (tgenabled <> 'D') <> needed
    LOOP
        EXECUTE concat_ws(' ', 'ALTER TABLE', target,
            CASE WHEN is_wanted THEN 'ENABLE' ELSE 'DISABLE' END, 'TRIGGER botworker_overhear');
    END LOOP;
END $$;

-- A command starts with an exclamation mark, and in a staff place it needs no mention.
CREATE OR REPLACE FUNCTION botworker.capture_message() RETURNS trigger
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
            CASE WHEN NEW.room_id IS NULL AND left(NEW.body, 1) <> '!' THEN ''
                ELSE left(NEW.body, 200000) END
        );
        PERFORM pg_notify('botworker', '');
    END IF;
    RETURN NULL;
END $$;
DROP TRIGGER botworker_capture_message ON public.chat_messages;
CREATE TRIGGER botworker_capture_message AFTER INSERT ON public.chat_messages FOR EACH ROW
WHEN (NEW.room_id IS NULL OR strpos(NEW.body, '@') > 0 OR strpos(NEW.body, '＠') > 0
    OR left(NEW.body, 1) = '!')
EXECUTE FUNCTION botworker.capture_message();
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(CHANGES)
