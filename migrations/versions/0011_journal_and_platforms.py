"""A turn's mode and journal, a bot's own settings, and tables that every platform shares."""

from alembic import op

revision = "0011"
down_revision = "0010"

TURNS = """
ALTER TABLE botworker.inbox ADD mode text NOT NULL DEFAULT 'normal';
UPDATE botworker.inbox SET mode = 'dry_run' WHERE activity = 'local_chat' AND payload ? 'dry_run';

-- `draft` is an unsaved bot to run in place of the stored one. `text` is that of an event which
-- an activity submitted itself. Both are dropped once the turn no longer needs them.
ALTER TABLE botworker.turns
    ADD mode text NOT NULL DEFAULT 'normal' CHECK (mode IN ('normal', 'dry_run', 'trial')),
    ADD draft jsonb,
    ADD text text;
UPDATE botworker.turns
SET mode = CASE WHEN event -> 'live' = 'true' THEN 'trial' ELSE 'dry_run' END,
    draft = event -> 'botworker_draft', event = event - 'botworker_draft'
WHERE activity = 'local_chat' AND event ? 'dry_run';

-- The journal: what a turn has finished and must not do again. It goes when the turn ends.
CREATE TABLE botworker.steps (
    turn_id bigint NOT NULL REFERENCES botworker.turns ON DELETE CASCADE,
    number integer NOT NULL,
    step text NOT NULL,
    PRIMARY KEY (turn_id, number)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

CREATE TABLE botworker.bot_settings (
    bot_id integer PRIMARY KEY,
    settings jsonb NOT NULL
);
"""

PLATFORMS = """
ALTER TABLE botworker.discord_applications RENAME TO connections;
ALTER TABLE botworker.connections RENAME application_id TO account_id;
ALTER TABLE botworker.connections
    DROP CONSTRAINT discord_applications_pkey,
    ADD platform text NOT NULL DEFAULT 'discord',
    ADD PRIMARY KEY (platform, bot_id),
    ADD state jsonb NOT NULL DEFAULT '{}';
UPDATE botworker.connections SET state = jsonb_build_object('command', command)
WHERE command IS NOT NULL;
ALTER TABLE botworker.connections DROP command, ALTER platform DROP DEFAULT;

ALTER TABLE botworker.discord_messages RENAME TO inbound_messages;
ALTER TABLE botworker.inbound_messages RENAME interaction_token TO reply_token;
ALTER INDEX botworker.discord_commands_open RENAME TO inbound_commands_open;
ALTER TABLE botworker.inbound_messages
    DROP CONSTRAINT discord_messages_pkey,
    ADD platform text NOT NULL DEFAULT 'discord',
    ADD PRIMARY KEY (platform, bot_id, key);
ALTER TABLE botworker.inbound_messages ALTER platform DROP DEFAULT;

ALTER TABLE botworker.discord_chatter RENAME TO channel_messages;
ALTER INDEX botworker.discord_chatter_pkey RENAME TO channel_messages_pkey;
ALTER INDEX botworker.discord_chatter_by_channel RENAME TO channel_messages_in_order;
ALTER TABLE botworker.channel_messages
    DROP CONSTRAINT discord_chatter_bot_id_key_key,
    ADD platform text NOT NULL DEFAULT 'discord',
    ADD UNIQUE (platform, bot_id, key);
ALTER TABLE botworker.channel_messages ALTER platform DROP DEFAULT;

ALTER TABLE botworker.outbox ADD platform text NOT NULL DEFAULT 'discord';
ALTER TABLE botworker.outbox ALTER platform DROP DEFAULT;
DROP INDEX botworker.outbox_in_order;
CREATE INDEX outbox_in_order ON botworker.outbox (platform, bot_id, channel_id, id)
    WHERE parked_at IS NULL;

-- A part moves here from the outbox once it is sent, with the platform's id and without its text.
CREATE TABLE botworker.sent_messages (
    turn_id bigint NOT NULL REFERENCES botworker.turns ON DELETE CASCADE,
    part integer NOT NULL,
    platform text NOT NULL,
    channel_id text NOT NULL,
    message_id text NOT NULL
);
CREATE INDEX sent_messages_by_turn ON botworker.sent_messages (turn_id);

UPDATE botworker.turns
SET event = event || jsonb_build_object('is_dm', event ->> 'guild_id' IS NULL)
WHERE activity = 'discord_chat';
UPDATE botworker.inbox
SET payload = payload || jsonb_build_object('is_dm', payload ->> 'guild_id' IS NULL)
WHERE activity = 'discord_chat';
"""


def upgrade() -> None:
    op.execute(TURNS)
    op.execute(PLATFORMS)
