"""Reading one feed. That an item has been seen, and the turn that posts it, commit together."""

import json
from datetime import timedelta
from typing import Any
from uuid import uuid4

import structlog
from sqlalchemy import Connection, text

from botworker import database, turns
from botworker.activities.announcements import novelty
from botworker.activities.announcements.feed import Feed, Source
from botworker.activities.announcements.feed_clock import digest_of
from botworker.activities.announcements.feed_items import Busy, Item, download
from botworker.core.errors import BotworkerError
from botworker.core.event import Event
from botworker.core.text import explanation

log = structlog.get_logger()

RETRY_SECONDS = 60
LONGEST_PAUSE_SECONDS = 24 * 3600
# Many feeds date an item by its day alone, or in the wrong time zone.
DATE_SLACK = timedelta(days=1)
LATE_START = timedelta(minutes=1)

_FEED = "SELECT *, now() FROM botworker.feeds WHERE id = :id"
_KNOWN = text("SELECT mark FROM botworker.feed_marks WHERE feed_id = :id AND mark = ANY(:marks)")
_REMEMBER = text("""
    WITH forgotten AS (
        DELETE FROM botworker.feed_marks
        WHERE feed_id = :id AND seen_on < current_date - 366 AND mark <> ALL(:marks)
    ), dated AS (
        UPDATE botworker.feeds SET stage = 'reading', old_before = :old_before, newest = :newest
        WHERE id = :id
    )
    INSERT INTO botworker.feed_marks AS old
    SELECT :id, unnest(CAST(:marks AS text[])), current_date
    ON CONFLICT (feed_id, mark) DO UPDATE SET seen_on = current_date
    WHERE old.seen_on < current_date - 30
""")
_SUCCEEDED = text("""
    UPDATE botworker.feeds SET lease_until = NULL, due_at = now() + make_interval(secs => every),
        conditions = CAST(:conditions AS jsonb), failures = 0, problem = NULL, read_at = now()
    WHERE id = :id
""")
_FAILED = text("""
    UPDATE botworker.feeds SET lease_until = NULL, due_at = now() + make_interval(secs => :pause),
        failures = failures + 1, problem = :problem
    WHERE id = :id
""")

_ACTIVITY = Feed()


def poll(feed_id: int) -> None:
    """Two workers that read the same feed at once still post each item once."""
    which = {"id": feed_id}
    with database.connect() as db:
        if (feed := db.execute(text(_FEED), which).first()) is None:
            return
        source: Source | None = _ACTIVITY.entries_of(db, feed.bot_id).get(feed.name)
    try:
        if source is None or digest_of(source.url) != feed.url_digest:
            raise BotworkerError("its config has changed, or has a mistake")
        reading = download(source.url, feed.conditions)
    except Exception as error:  # A damaged feed can make a parser raise anything.
        _note_failure(feed, error)
        return
    with database.transaction() as db:
        feed = db.execute(text(f"{_FEED} FOR NO KEY UPDATE"), which).first()
        if feed and reading.items is not None:
            _take_in(db, feed, source, reading.items)
        db.execute(_SUCCEEDED, which | {"conditions": json.dumps(reading.conditions)})


def _take_in(db: Connection, feed: Any, source: Source, items: list[Item]) -> None:
    found = novelty.marked(items)
    which = {"id": feed.id, "marks": list({mark for one in found for mark in one.marks})}
    dates = [item.date for item in items if item.date and item.date <= feed.now]
    newest, old_before = max(filter(None, [*dates, feed.newest]), default=None), feed.old_before
    left_out, why = 0, "nothing in the feed was recognised, so it seems to have been rebuilt"
    if feed.stage == "new":
        old_before = newest and min(newest, feed.created_at - DATE_SLACK)
        # If the first reading is late, what has appeared in the meantime is still news.
        since = feed.created_at if feed.now - feed.created_at > LATE_START else feed.now
        new = [one for one in found if one.item.date and since < one.item.date < feed.now]
    else:
        known = set(db.scalars(_KNOWN, which))
        new, left_out = novelty.new_among(found, known, feed.newest or feed.created_at)
        # When an item is deleted, an old one moves up into the feed.
        old = [one for one in new if old_before and one.item.date and one.item.date < old_before]
        new = [one for one in new if one not in old]
        if old and not left_out:
            left_out, why = len(old), "their dates are from before the feed was set up"
    if feed.stage == "restored":
        left_out, new = left_out + len(new), []
        why = "they may have been posted after the restored backup was taken"
    events = [source.event_for(f"{feed.id}:{one.id}", one.item.values) for one in new]
    posts = [_ACTIVITY.turn_for(feed.bot_id, event) for event in events]
    if left_out:
        note = Event(uuid4().hex, {"entry": feed.name, "lacks": []}, "")
        posts.append(_ACTIVITY.turn_for(feed.bot_id, note, f"{left_out} not posted: {why}"))
    if posts:
        turns.create(db, *posts)
    db.execute(_REMEMBER, which | {"newest": newest, "old_before": old_before})


def _note_failure(feed: Any, error: Exception) -> None:
    is_ours = isinstance(error, BotworkerError)
    problem = explanation(str(error), 200) if is_ours else f"it is damaged ({type(error).__name__})"
    pause = min(feed.every, RETRY_SECONDS * 2 ** min(feed.failures, 20))
    if isinstance(error, Busy):
        pause = max(pause, min(error.seconds, LONGEST_PAUSE_SECONDS))
    log.warning("feed_failed", bot=feed.bot_id, feed=feed.name, cause=problem)
    with database.connect() as db:
        db.execute(_FAILED, {"id": feed.id, "pause": pause, "problem": problem})
