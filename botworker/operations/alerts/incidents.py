"""Keeping one incident for each problem, from its start to its end."""

import json
import socket
from collections.abc import Callable, Iterable
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.core.text import explanation
from botworker.database.heartbeats import process_name
from botworker.operations.alerts import problems
from botworker.operations.alerts.problem import Problem
from botworker.tools.call_queue import has_queues

_TAKE_TURN = text(
    "SELECT pg_try_advisory_xact_lock(hashtext('botworker.alerts'), hashtext(:scope))"
)
# A problem opens only once it has lasted through its grace, so `opened_at` begins in the future.
# If nobody looked for 30 s of that, it may have been gone meanwhile, and its grace starts anew.
_SEEN = text("""
    INSERT INTO botworker.incidents AS old (scope, key, message, opened_at)
    SELECT :scope, key, message, now() + make_interval(secs => grace_seconds)
    FROM jsonb_to_recordset(CAST(:problems AS jsonb))
        AS found (key text, message text, grace_seconds float8)
    ON CONFLICT (scope, key) WHERE resolved_at IS NULL
    DO UPDATE SET seen_at = now(), opened_at = CASE
        WHEN old.opened_at > old.seen_at AND old.seen_at < now() - interval '30 seconds'
        THEN excluded.opened_at ELSE least(old.opened_at, excluded.opened_at) END
""")
# A problem is over when the watcher of its scope no longer finds it. If that watcher is gone,
# anyone ends it: after an hour for a host, and after a minute for a process.
_GONE = """
    resolved_at IS NULL AND seen_at < now() AND (
        scope = :scope
        OR (scope <> 'site' AND seen_at < now() - interval '1 hour')
        OR (scope ^@ 'process:' AND seen_at < now() - interval '1 minute'))
"""
_DROP_BRIEF = text(f"DELETE FROM botworker.incidents WHERE {_GONE} AND opened_at > seen_at")
_RESOLVE = text(f"UPDATE botworker.incidents SET resolved_at = now() WHERE {_GONE}")
_RECENT = text("""
    SELECT message, opened_at, resolved_at FROM botworker.incidents WHERE opened_at <= seen_at
    ORDER BY resolved_at DESC NULLS FIRST, id DESC
    LIMIT 20 + (SELECT count(*) FROM botworker.incidents WHERE resolved_at IS NULL)
""")


def review() -> None:
    about_redis = list(problems.redis_problems())  # Before the transaction, since it can be slow.
    _review("site", lambda db: [*about_redis, *problems.site_problems(db)])
    _review(f"disk:{socket.gethostname()}", problems.disk_problems)


def review_as_worker() -> None:
    _review(f"files:{socket.gethostname()}", problems.file_problems)
    if has_queues():
        _review(f"process:{process_name()}", problems.tool_call_problems)
    _review(f"disk:{socket.gethostname()}", problems.disk_problems)


def _review(scope: str, find: Callable[[Connection], Iterable[Problem]]) -> None:
    """Watchers take turns, so none can end an incident that a later look has begun."""
    key = {"scope": scope}
    with database.transaction() as db:
        if db.scalar(_TAKE_TURN, key):
            found = {one.key: vars(one) | {"message": explanation(one.message)} for one in find(db)}
            db.execute(_SEEN, key | {"problems": json.dumps(list(found.values()))})
            db.execute(_DROP_BRIEF, key)
            db.execute(_RESOLVE, key)


def recent_incidents(db: Connection) -> list[dict[str, Any]]:
    """All that are open, and then the last that have ended."""
    return [dict(row) for row in db.execute(_RECENT).mappings()]
