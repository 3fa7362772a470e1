"""Keep what the activities `watch` and `welcome` have done."""

from alembic import op

revision = "0037"
down_revision = "0036"

CHANGES = """
CREATE TABLE botworker.flags (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    bot_id integer NOT NULL,
    rule text NOT NULL,
    is_unsure boolean NOT NULL,
    is_rehearsal boolean NOT NULL,
    is_right boolean,
    marked_by text,
    marker_name text,
    marked_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    last_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX flags_by_rule ON botworker.flags (bot_id, rule, last_at);

CREATE TABLE botworker.flagged_messages (
    flag_id bigint NOT NULL REFERENCES botworker.flags ON DELETE CASCADE,
    place text NOT NULL,
    message_id text NOT NULL,
    place_name text NOT NULL,
    person text NOT NULL,
    username text NOT NULL,
    link text,
    text text NOT NULL,
    digest text NOT NULL,
    is_edit boolean NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (flag_id, place, message_id)
);

CREATE TABLE botworker.greetings (
    person text NOT NULL,
    bot_id integer NOT NULL,
    conversation text NOT NULL,
    turn_id bigint NOT NULL,
    greeted_at timestamptz,
    PRIMARY KEY (person, bot_id, conversation)
);
CREATE INDEX greetings_in_order ON botworker.greetings (bot_id, conversation, greeted_at);
"""


def upgrade() -> None:
    op.execute(CHANGES)
