"""Catching up on a platform, quoted messages, requests over HTTP, and tokens for some bots."""

from alembic import op

revision = "0016"
down_revision = "0015"

CHANGES = """
-- How far the platform's events have been stored. It is written after the events themselves.
ALTER TABLE botworker.connections ADD position jsonb;

ALTER TABLE botworker.inbound_messages ADD quote jsonb;

-- A message that came over HTTP, and the reply that its sender is waiting for.
-- `address` is a keyed hash of a guest's network address.
CREATE TABLE botworker.exchanges (
    turn_id bigint PRIMARY KEY REFERENCES botworker.turns ON DELETE CASCADE,
    request jsonb NOT NULL,
    reply text,
    address text,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX exchanges_by_address ON botworker.exchanges (address, created_at)
    WHERE address IS NOT NULL;

-- If it is set, the token can do nothing but talk to these bots through /v1.
ALTER TABLE botworker.credentials ADD bot_ids integer[];
"""


def upgrade() -> None:
    op.execute(CHANGES)
