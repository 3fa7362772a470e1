"""Discord: its applications, what users wrote, and the outbox."""

from alembic import op

revision = "0009"
down_revision = "0008"

DISCORD = """
-- `holder` is the one gateway process that may send for the bot, until `lease_until`.
CREATE TABLE botworker.discord_applications (
    bot_id integer PRIMARY KEY,
    application_id text,
    problem text,
    command text,
    holder text,
    lease_until timestamptz NOT NULL DEFAULT '-infinity'
);

-- Apart from the turn, so that neither the text nor a command's token shows or stays with it.
CREATE TABLE botworker.discord_messages (
    bot_id integer NOT NULL,
    key text NOT NULL,
    person text NOT NULL,
    text text NOT NULL,
    interaction_token text,
    awaits_answer boolean NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (bot_id, key)
);
CREATE INDEX discord_commands_open ON botworker.discord_messages (bot_id) WHERE awaits_answer;

-- Only for channels that have a digest.
CREATE TABLE botworker.discord_chatter (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    bot_id integer NOT NULL,
    channel_id text NOT NULL,
    key text NOT NULL,
    person text NOT NULL,
    username text NOT NULL,
    text text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (bot_id, key)
);
CREATE INDEX discord_chatter_by_channel ON botworker.discord_chatter (bot_id, channel_id, id);

-- A row is one part of a reply, and is deleted once Discord has it. One that Discord would not
-- take is parked, for an operator's retry.
CREATE TABLE botworker.outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    turn_id bigint NOT NULL REFERENCES botworker.turns ON DELETE CASCADE,
    bot_id integer NOT NULL,
    channel_id text NOT NULL,
    part integer NOT NULL,
    content text NOT NULL,
    nonce text NOT NULL,
    failures integer NOT NULL DEFAULT 0,
    failing_since timestamptz,
    due_at timestamptz NOT NULL DEFAULT now(),
    parked_at timestamptz
);
CREATE INDEX outbox_in_order ON botworker.outbox (bot_id, channel_id, id) WHERE parked_at IS NULL;
CREATE INDEX outbox_by_turn ON botworker.outbox (turn_id);
"""


def upgrade() -> None:
    op.execute(DISCORD)
