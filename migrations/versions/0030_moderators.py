"""Keep who is a moderator in our own schema, since `users` may be a board's."""

from alembic import op

revision = "0030"
down_revision = "0029"


def upgrade() -> None:
    op.execute("CREATE TABLE botworker.moderators (user_id integer PRIMARY KEY)")
