"""Taking in a webhook's request. Its record and its turn commit before the sender is answered."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs
from uuid import uuid4

from sqlalchemy import Connection, text

from botworker import database, turns
from botworker.activities.announcements import signatures
from botworker.activities.announcements.webhook import Hook, Webhook, payload_in
from botworker.core.errors import Invalid
from botworker.core.text import explanation
from config.settings import live_secret

POSTS_A_MINUTE = 60
# GitHub never sends again, so events that `when` does not pick must not crowd out one that it does.
IGNORED_A_MINUTE = 600
MAX_WAITING = 1000
SAME_BODY_MINUTES = 10

_THIS_HOOK = "bot_id = :bot_id AND name = :name"
_BOT = text("""
    SELECT b.id, a.config_json FROM users u JOIN ai_bots b ON b.user_id = u.id
    JOIN ai_bot_activities a ON a.bot_id = b.id AND a.activity_type = 'webhook'
    WHERE lower(u.username) = lower(:username)
""")
_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('botworker.hook:' || :name), :bot_id)")
_STANDING = text(f"""
    SELECT EXISTS (
        SELECT FROM botworker.hook_deliveries WHERE {_THIS_HOOK} AND key = :key
            AND result = 'accepted'
            AND (:has_id OR received_at > now() - interval '{SAME_BODY_MINUTES} minutes')
    ) AS is_repeat, (
        SELECT count(*) FROM botworker.hook_deliveries WHERE {_THIS_HOOK} AND result = :result
            AND received_at > now() - interval '1 minute'
    ) AS this_minute, (
        SELECT count(*) FROM botworker.turns
        WHERE conversation = 'webhook:' || :name AND bot_id = :bot_id AND state = 'waiting'
    ) AS waiting
""")
# A flood of refusals shares one row, and writes it at most once a second.
_RECORD = text("""
    INSERT INTO botworker.hook_deliveries AS old (bot_id, name, key, result, detail, turn_id)
    VALUES (:bot_id, :name, :key, :result, :detail, :turn_id)
    ON CONFLICT (bot_id, name, key) DO UPDATE SET result = excluded.result,
        detail = excluded.detail, turn_id = excluded.turn_id, received_at = clock_timestamp()
    WHERE old.result <> 'refused' OR old.received_at < now() - interval '1 second'
""")
_LATEST = text("""
    SELECT d.name, d.received_at, d.result, d.detail, t.id AS turn_id,
        coalesce(t.outcome, 'pending') AS outcome
    FROM unnest(CAST(:names AS text[])) hook, LATERAL (
        SELECT * FROM botworker.hook_deliveries WHERE bot_id = :bot_id AND name = hook
        ORDER BY received_at DESC LIMIT :limit
    ) d LEFT JOIN botworker.turns t ON t.id = d.turn_id
    ORDER BY d.received_at DESC
""")

_ACTIVITY = Webhook()


@dataclass(frozen=True)
class Receipt:
    http_status: int
    result: str
    """`accepted`, `ignored`, `duplicate` or `refused`."""
    detail: str = ""


class _Refused(Exception):
    def __init__(self, http_status: int, reason: str) -> None:
        self.receipt = Receipt(http_status, "refused", reason)


def receive(username: str, name: str, headers: Mapping[str, str], body: bytes) -> Receipt:
    with database.connect() as db:
        bot = db.execute(_BOT, {"username": username}).first()
    try:
        hook = _ACTIVITY.entries(bot.config_json).get(name) if bot else None
    except Invalid:
        return Receipt(503, "refused", "the bot's config has a mistake; see `botworker doctor`")
    if not (bot and hook):
        return Receipt(404, "refused", "there is no such hook")
    try:
        return _take(bot.id, hook, headers, body)
    except _Refused as refused:
        with database.connect() as db:
            _record(db, bot.id, name, f"refused:{refused.receipt.http_status}", refused.receipt)
        return refused.receipt


def latest_deliveries(db: Connection, bot_id: int, each: int = 5) -> list[Any]:
    if not (names := list(_ACTIVITY.entries_of(db, bot_id))):
        return []
    return list(db.execute(_LATEST, {"bot_id": bot_id, "names": names, "limit": each}))


def _take(bot_id: int, hook: Hook, headers: Mapping[str, str], body: bytes) -> Receipt:
    if not (secret := live_secret(hook.secret_env)):
        raise _Refused(503, "the hook's secret is not set on the server")
    try:
        id = signatures.delivery_id(secret, headers, body)
        payload = payload_in(_json_in(body))
    except signatures.Unproven as error:
        raise _Refused(401, str(error)) from None
    except ValueError as error:
        raise _Refused(400, str(error)) from None
    kind = headers.get("x-github-event") or headers.get("x-gitlab-event")
    values = ({"event": kind} if kind else {}) | payload
    ignored = hook.reason_to_ignore(values)
    if kind == "ping" and "event" not in hook.when:
        ignored = "it is GitHub's test of the address"
    receipt = Receipt(200, "ignored", ignored) if ignored else Receipt(202, "accepted", kind or "")
    key = hashlib.sha256(id.encode() if id else body).hexdigest()[:32]
    event = None if ignored else hook.event_for(key if id else uuid4().hex, values)
    which = {"bot_id": bot_id, "name": hook.name, "key": key, "result": receipt.result}
    with database.transaction() as db:
        db.execute(_LOCK, which)
        standing = db.execute(_STANDING, which | {"has_id": bool(id)}).one()
        if standing.is_repeat:
            return Receipt(200, "duplicate", "it has been accepted before")
        if standing.this_minute >= (most := IGNORED_A_MINUTE if ignored else POSTS_A_MINUTE):
            raise _Refused(429, f"more than {most} events came within a minute")
        if event and standing.waiting >= MAX_WAITING:
            raise _Refused(429, f"{MAX_WAITING:,} posts of this hook are waiting already")
        made = turns.create(db, _ACTIVITY.turn_for(bot_id, event)) if event else ()
        _record(db, bot_id, hook.name, key, receipt, made[0].id if made else None)
    return receipt


def _json_in(body: bytes) -> bytes | str:
    """GitHub's default is a form, with the JSON as its one field."""
    if body.startswith(b"payload="):
        with suppress(ValueError, KeyError):
            return parse_qs(body.decode(), max_num_fields=10)["payload"][0]
    return body


def _record(
    db: Connection, bot_id: int, name: str, key: str, receipt: Receipt, turn_id: int | None = None
) -> None:
    which = {"bot_id": bot_id, "name": name, "key": key, "turn_id": turn_id}
    detail = explanation(receipt.detail, 200)
    db.execute(_RECORD, which | {"result": receipt.result, "detail": detail})
