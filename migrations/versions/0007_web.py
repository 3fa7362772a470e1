"""Logins and API tokens."""

from alembic import op

revision = "0007"
down_revision = "0006"

WEB = """
ALTER TABLE botworker.installation
    ADD admin_created boolean NOT NULL DEFAULT false,
    ADD mask_key uuid NOT NULL DEFAULT gen_random_uuid();

-- Only a digest of each secret is kept, so reading this table logs nobody in.
CREATE TABLE botworker.credentials (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id integer NOT NULL,
    kind text NOT NULL CHECK (kind IN ('session', 'token')),
    name text NOT NULL DEFAULT '',
    digest bytea NOT NULL UNIQUE,
    password_stamp bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    seen_at timestamptz,
    expires_at timestamptz
);

CREATE TABLE botworker.login_attempts (
    address text NOT NULL,
    username text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX login_attempts_by_address ON botworker.login_attempts (address, created_at);
"""


def upgrade() -> None:
    op.execute(WEB)
