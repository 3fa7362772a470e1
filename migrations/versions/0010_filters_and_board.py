"""Filtered history, turns that pass an outage, and settings that outlast a board's save."""

from alembic import op
from sqlalchemy import text

revision = "0010"
down_revision = "0009"

CHANGES = """
ALTER TABLE botworker.turns ADD is_overtaking boolean NOT NULL DEFAULT false;

-- What a bot's steps left of a chat message that they changed. It is empty if they dropped it.
CREATE TABLE botworker.filtered_messages (
    message_id bigint NOT NULL,
    bot_id integer NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (message_id, bot_id)
);

-- Chinese and Japanese keyboards type a wide at sign.
DROP TRIGGER botworker_capture_message ON public.chat_messages;
CREATE TRIGGER botworker_capture_message AFTER INSERT ON public.chat_messages FOR EACH ROW
WHEN (NEW.room_id IS NULL OR strpos(NEW.body, '@') > 0 OR strpos(NEW.body, '＠') > 0)
EXECUTE FUNCTION botworker.capture_message();
"""

# A board's admin page writes local_chat's config anew from the five keys that it knows, each step
# as a class and a config, and any provider that its list lacks as NULL. Our own saves set
# botworker.is_saving, and mean what they say.
BOARD = """
CREATE FUNCTION botworker.keep_hidden_config() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    shown text[] := ARRAY['respond_in_dm', 'respond_in_rooms', 'allowed_room_ids',
        'blocked_user_ids', 'middleware'];
    steps jsonb;
BEGIN
    IF current_setting('botworker.is_saving', true) = 'on'
        OR NOT NEW.config_json ?& shown OR NEW.config_json - shown <> '{}'
    THEN
        RETURN NEW;
    END IF;
    IF jsonb_typeof(OLD.config_json -> 'middleware') = 'array'
        AND jsonb_typeof(NEW.config_json -> 'middleware') = 'array'
    THEN
        -- A step is the old one with its class and config. If its config was edited, it is the
        -- old one at the same place among those of its class that have no such twin.
        WITH every_step AS (
            SELECT is_new, step, place, step -> 'class' AS class,
                replace(coalesce(step ->> 'config', '[]'), '{}', '[]') AS config
            FROM (VALUES (false, OLD.config_json), (true, NEW.config_json)) side (is_new, config),
                jsonb_array_elements(config -> 'middleware') WITH ORDINALITY s (step, place)
        ), compared AS (
            SELECT *, NOT EXISTS (
                SELECT FROM every_step twin
                WHERE twin.is_new <> s.is_new AND (twin.class, twin.config) = (s.class, s.config)
            ) AS is_edited FROM every_step s
        ), keyed AS (
            SELECT is_new, step, place, class, key, row_number() OVER alike AS nth,
                count(*) OVER (PARTITION BY is_new, class, key) AS of_count
            FROM compared, LATERAL (SELECT CASE WHEN is_edited THEN '' ELSE config END) k (key)
            WINDOW alike AS (PARTITION BY is_new, class, key ORDER BY place)
        )
        SELECT coalesce(jsonb_agg(
            CASE WHEN jsonb_typeof(was.step) = 'object' THEN was.step || now.step ELSE now.step END
            ORDER BY now.place), '[]')
        INTO steps
        FROM keyed now LEFT JOIN keyed was ON NOT was.is_new
            AND (was.class, was.key, was.nth) = (now.class, now.key, now.nth)
            AND (now.key <> '' OR was.of_count = now.of_count)
        WHERE now.is_new;
        NEW.config_json := jsonb_set(NEW.config_json, '{middleware}', steps);
    END IF;
    NEW.config_json := OLD.config_json || NEW.config_json;
    RETURN NEW;
END $$;
CREATE TRIGGER botworker_keep_hidden_config BEFORE UPDATE ON public.ai_bot_activities FOR EACH ROW
WHEN (NEW.activity_type = 'local_chat'
    AND jsonb_typeof(OLD.config_json) = 'object' AND jsonb_typeof(NEW.config_json) = 'object')
EXECUTE FUNCTION botworker.keep_hidden_config();

CREATE FUNCTION botworker.keep_hidden_provider() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_setting('botworker.is_saving', true) IS DISTINCT FROM 'on' THEN
        NEW.provider := OLD.provider;
    END IF;
    RETURN NEW;
END $$;
-- The page sets every column, which tells it from an operator who only clears the provider.
CREATE TRIGGER botworker_keep_hidden_provider
BEFORE UPDATE OF system_prompt, updated_at ON public.ai_bots FOR EACH ROW
WHEN (NEW.provider IS NULL AND OLD.provider NOT IN ('openai', 'anthropic'))
EXECUTE FUNCTION botworker.keep_hidden_provider();
"""


def upgrade() -> None:
    op.execute(CHANGES)
    if not op.get_bind().scalar(text("SELECT owns_chat_tables FROM botworker.installation")):
        op.execute(BOARD)
