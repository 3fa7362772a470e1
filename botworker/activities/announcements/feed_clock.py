"""Beat's part: keeping a row for each feed, and saying which are due to be read."""

import hashlib
import json
import time

from sqlalchemy import Connection, text

from botworker import database
from botworker.activities.announcements.feed import Feed
from botworker.core.errors import Invalid

LOOK_SECONDS = 1
# If no worker has finished with a feed by then, it is handed out again.
LEASE_SECONDS = 30
# Slow servers must not take the threads that answer members.
AT_ONCE = 4

_CONFIGS = text("SELECT bot_id, config_json FROM ai_bot_activities WHERE activity_type = 'feed'")
# With another address it is another feed, of which nothing that is there already is posted.
_STORE = text("""
    WITH wanted AS (
        SELECT * FROM jsonb_to_recordset(CAST(:feeds AS jsonb))
            AS new (bot_id integer, name text, url_digest text, every integer)
    ), removed AS (
        DELETE FROM botworker.feeds WHERE bot_id <> ALL(CAST(:unreadable AS integer[]))
            AND (bot_id, name, url_digest) NOT IN (SELECT bot_id, name, url_digest FROM wanted)
    )
    INSERT INTO botworker.feeds AS old (bot_id, name, url_digest, every) SELECT * FROM wanted
    ON CONFLICT (bot_id, name, url_digest) DO UPDATE SET every = excluded.every,
        due_at = least(old.due_at, now() + make_interval(secs => excluded.every))
    WHERE old.every <> excluded.every
""")
_HAND_OUT = database.Statement(f"""
    UPDATE botworker.feeds SET lease_until = now() + interval '{LEASE_SECONDS} seconds'
    WHERE id = ANY(ARRAY(
        SELECT f.id FROM botworker.feeds f JOIN ai_bots b ON b.id = f.bot_id
        JOIN ai_bot_activities a ON a.bot_id = b.id AND a.activity_type = 'feed'
        WHERE b.is_active AND a.is_enabled AND coalesce(lease_until, due_at) <= now()
        ORDER BY coalesce(lease_until, due_at) LIMIT greatest(
            {AT_ONCE} - (SELECT count(*) FROM botworker.feeds WHERE lease_until > now()), 0)
        FOR NO KEY UPDATE OF f SKIP LOCKED
    )) RETURNING id
""")


class FeedClock:
    def __init__(self) -> None:
        self._version: int | None = None
        self._has_feeds = False
        self._next_look = 0.0

    def due(self, roster_version: int) -> list[int]:
        is_changed = roster_version != self._version
        if time.monotonic() < self._next_look or not (is_changed or self._has_feeds):
            return []
        self._next_look = time.monotonic() + LOOK_SECONDS
        with database.connect() as db:
            if is_changed:
                self._has_feeds, self._version = store_feeds(db), roster_version
            return [row.id for row in _HAND_OUT.all(db, {})] if self._has_feeds else []


def store_feeds(db: Connection) -> bool:
    """Says whether there are any. A config with a mistake keeps what is known of its feeds."""
    feeds, unreadable = [], []
    for bot_id, config in db.execute(_CONFIGS).all():
        try:
            feeds += [
                {"bot_id": bot_id, "name": name, "url_digest": digest_of(f.url), "every": f.every}
                for name, f in Feed().entries(config).items()
            ]
        except Invalid:
            unreadable.append(bot_id)
    db.execute(_STORE, {"feeds": json.dumps(feeds), "unreadable": unreadable})
    return bool(feeds)


def digest_of(url: str) -> str:
    """An address may hold a secret, so it is stored only in the config."""
    return hashlib.sha256(url.encode()).hexdigest()[:24]
