"""Sending incidents to the operator's Apprise URLs. Each target is served, and retried, alone."""

import hashlib
import logging

import structlog
from sqlalchemy import text

from botworker import database

log = structlog.get_logger()

SEND_SECONDS = 20

_KNOW = text("INSERT INTO botworker.alert_targets VALUES (:target) ON CONFLICT DO NOTHING")
# A new target hears of what is open, and not of what was over before it was added.
_UNTOLD = text("""
    SELECT id, message, :target = ANY(told) AS is_recovery
    FROM botworker.incidents i, botworker.alert_targets t
    WHERE t.target = :target AND opened_at <= seen_at AND NOT :target = ANY(told_resolved)
        AND CASE WHEN :target = ANY(told) THEN resolved_at IS NOT NULL
            ELSE resolved_at IS NULL OR resolved_at > greatest(since, now() - interval '1 day') END
    ORDER BY CASE WHEN :target = ANY(told) THEN resolved_at ELSE opened_at END, id LIMIT 1
""")
_CLAIM = text(f"""
    UPDATE botworker.alert_targets SET next_try_at = now() + interval '{2 * SEND_SECONDS} seconds'
    WHERE target = :target AND next_try_at <= now()
""")
_TOLD = text("""
    UPDATE botworker.incidents
    SET told = CASE WHEN :is_recovery THEN told ELSE array_append(told, :target) END,
        told_resolved = CASE WHEN :is_recovery THEN array_append(told_resolved, :target)
            ELSE told_resolved END
    WHERE id = :id
""")
_RELEASE = text("""
    UPDATE botworker.alert_targets
    SET failures = CASE WHEN :is_well THEN 0 ELSE failures + 1 END,
        next_try_at = now() + make_interval(
            secs => CASE WHEN :is_well THEN 0 ELSE least(5 * 2 ^ least(failures, 6), 300) END)
    WHERE target = :target
""")


def send(url: str, message: str, *, is_recovery: bool = False) -> str | None:
    """Returns what went wrong, in words that hold no part of the URL but its scheme."""
    import apprise  # It is large, and most sites send no alert for weeks.

    logging.getLogger("apprise").setLevel(logging.CRITICAL)  # Its warnings quote the URL.
    service = apprise.Apprise()
    if not service.add(url):
        return "Apprise does not understand the URL"
    title, kind = ("botworker: resolved", "success") if is_recovery else ("botworker", "warning")
    body = f"This is over: {message}" if is_recovery else message
    result = service.notify(body, title, kind, body_format="text", timeout=SEND_SECONDS)
    return None if result else "it could not be reached, or it refused the alert"


def label_of(number: int, url: str) -> str:
    scheme, is_url, _ = url.partition("://")
    return f"target {number}" + (f" ({scheme[:20]})" if is_url else "")


def send_news(number: int, url: str) -> None:
    """A crash between sending and recording repeats that one alert."""
    key = {"target": hashlib.sha256(url.encode()).hexdigest()[:16]}
    while True:
        with database.connect() as db:
            db.execute(_KNOW, key)
            if not (db.execute(_UNTOLD, key).first() and db.execute(_CLAIM, key).rowcount):
                return
            # Read again under the claim, since another watcher may just have sent it.
            news = db.execute(_UNTOLD, key).first()
        problem = send(url, news.message, is_recovery=news.is_recovery) if news else None
        _record(key, None if problem or not news else news._asdict(), is_well=not problem)
        if problem:
            log.warning("alert_not_sent", target=label_of(number, url), cause=problem)
            return


@database.retried
def _record(key: dict[str, str], told: dict[str, object] | None, *, is_well: bool) -> None:
    with database.transaction() as db:
        if told:
            db.execute(_TOLD, told | key)
        db.execute(_RELEASE, {"is_well": is_well} | key)
