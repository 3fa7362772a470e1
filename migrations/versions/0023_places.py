"""The places that a bot may serve. Those that it has served so far are accepted."""

from alembic import op

revision = "0023"
down_revision = "0022"

CHANGES = """
CREATE TABLE botworker.places (
    bot_id integer NOT NULL,
    place text NOT NULL,
    state text NOT NULL CHECK (state IN ('requested', 'allowed', 'denied')),
    kind text CHECK (kind IN ('server', 'channel', 'person')),
    name text,
    asked_by text,
    asker_name text,
    changed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (bot_id, place)
);
-- What a platform last said about the people who have written to a bot.
CREATE TABLE botworker.place_members (
    bot_id integer NOT NULL,
    person text NOT NULL,
    place text NOT NULL,
    PRIMARY KEY (person, bot_id, place)
);
-- A post names only its channel, while it may be the channel's server that is accepted.
CREATE TABLE botworker.place_parents (place text PRIMARY KEY, parent text NOT NULL);

WITH events AS (
    SELECT bot_id, activity, event, created_at FROM botworker.turns
    WHERE outcome IS DISTINCT FROM 'skipped'
    UNION ALL SELECT bot_id, activity, event, due_at FROM botworker.reminders
    UNION ALL SELECT b.id, activity, payload, i.created_at FROM botworker.inbox i
        JOIN ai_bots b ON CAST(b.id AS text) = payload ->> 'bot_id'
), recent AS (
    SELECT bot_id, split_part(activity, '_', 1) AS platform, created_at AS at,
        CASE WHEN event -> 'is_dm' = 'true' THEN 'person'
            WHEN event ->> 'guild_id' IS NOT NULL THEN 'server' ELSE 'channel' END AS kind,
        CASE WHEN event -> 'is_dm' = 'true' THEN event ->> 'user_id'
            ELSE coalesce(event ->> 'guild_id', event ->> 'parent_id', event ->> 'channel_id')
        END AS id,
        CASE WHEN event -> 'is_dm' = 'true' THEN event ->> 'username'
            WHEN event ->> 'guild_id' IS NULL THEN nullif(event ->> 'channel_name', '') END AS name,
        event ->> 'channel_id' AS channel
    FROM events
), threads AS (
    -- Threads outlast turns. Theirs is `PLATFORM:dm:USER` or `PLATFORM:ch:CHANNEL:USER`.
    SELECT b.id AS bot_id, platform, t.updated_at AS at,
        conversation ^@ (platform || ':dm:') AS is_dm,
        substr(person, length(platform) + 2) AS member,
        left(substr(conversation, length(platform) + 5), length(platform) - length(person))
            AS channel
    FROM botworker.threads t JOIN ai_bots b ON b.user_id = t.bot_user_id,
        split_part(person, ':', 1) AS platform
), served AS (
    SELECT bot_id, platform, at, kind, id, name FROM recent
    UNION ALL SELECT bot_id, platform, at, 'person', member, NULL FROM threads WHERE is_dm
    UNION ALL SELECT bot_id, platform, at, 'channel',
        CASE WHEN platform = 'telegram' THEN split_part(channel, '/', 1) ELSE channel END, NULL
    FROM threads WHERE NOT is_dm AND (bot_id, platform, channel) NOT IN (
        SELECT bot_id, platform, channel FROM recent WHERE channel IS NOT NULL)
)
INSERT INTO botworker.places (bot_id, place, state, kind, name)
SELECT DISTINCT ON (1, 2) bot_id, platform || ':' || id, 'allowed', kind, name FROM served
WHERE id <> '' AND platform IN ('discord', 'matrix', 'telegram', 'irc')
ORDER BY 1, 2, name IS NULL, at DESC;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(CHANGES)
