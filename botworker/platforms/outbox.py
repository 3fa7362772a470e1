"""Replies on their way to a platform. Workers put them in, and the gateway works through them."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, text

from botworker import database, turns
from botworker.bots.languages import speaking_as
from botworker.core.event import Choice
from botworker.core.language import N_, tr
from botworker.core.turn import Outcome
from botworker.platforms.config import Account
from botworker.platforms.platform import Part, Platform

NO_ANSWER = N_("I have no answer to that right now.")

_ENQUEUE = database.Statement("""
    INSERT INTO botworker.outbox
        (platform, turn_id, bot_id, channel_id, part, content, nonce, extras)
    VALUES (:platform, :turn_id, :bot_id, :channel_id, :part, :content, :nonce,
        CAST(:extras AS jsonb))
""")

# For a query with the inbound message as `m`. A token lasts 15 minutes.
REPLY_TOKEN = (
    "CASE WHEN m.created_at > now() - interval '14 minutes' THEN reply_token END AS reply_token"
)
_UNSENT = "FROM botworker.outbox WHERE platform = :platform AND parked_at IS NULL"
_REPORT = text(f"""
    SELECT account_id, problem, lease_until > now() AS is_served,
        (SELECT count(*) {_UNSENT} AND bot_id = :bot_id) AS unsent
    FROM botworker.connections WHERE platform = :platform AND bot_id = :bot_id
""")
_IS_FLOWING = text(f"""
    SELECT lease_until > now() AND NOT EXISTS (
        SELECT {_UNSENT} AND bot_id = :bot_id AND channel_id = :channel_id AND failures > 0)
    FROM botworker.connections WHERE platform = :platform AND bot_id = :bot_id
""")

# Only the oldest part of each channel, which keeps the order. `heads` skips through the index
# from one channel to the next, whatever their backlog.
_HEADS = text(f"""
    WITH RECURSIVE heads AS (
        SELECT first.* FROM unnest(CAST(:bots AS integer[])) bot, LATERAL (
            SELECT * {_UNSENT} AND bot_id = bot ORDER BY channel_id, id LIMIT 1
        ) first
        UNION ALL
        SELECT next.* FROM heads, LATERAL (
            SELECT * {_UNSENT} AND bot_id = heads.bot_id AND channel_id > heads.channel_id
            ORDER BY channel_id, id LIMIT 1
        ) next
    )
    SELECT o.*, t.event, {REPLY_TOKEN},
        CAST(extract(epoch FROM now() - coalesce(o.failing_since, now())) AS float8) AS failing_for
    FROM heads o
    JOIN botworker.turns t ON t.id = o.turn_id
    LEFT JOIN botworker.inbound_messages m
        ON (m.platform, m.bot_id, m.key) = (o.platform, o.bot_id, t.event ->> 'id')
    WHERE o.due_at <= now() ORDER BY o.id
""")

_WORKING = text("""
    SELECT DISTINCT bot_id, event ->> 'channel_id' FROM botworker.turns
    WHERE state = 'running' AND activity = :platform || '_chat' AND bot_id = ANY(:bots)
        AND NOT event ? 'command'
""")

_UNANSWERED = text("""
    UPDATE botworker.inbound_messages m SET awaits_answer = false FROM botworker.turns t
    WHERE m.awaits_answer AND m.platform = :platform AND m.bot_id = ANY(:bots) AND t.state = 'done'
        AND (t.event_key, t.activity, t.bot_id) = (m.key, m.platform || '_chat', m.bot_id)
    RETURNING t.id, t.bot_id, t.event ->> 'channel_id'
""")

_SENT = text("""
    WITH sent AS (DELETE FROM botworker.outbox WHERE id = :id RETURNING *),
    replaced AS (DELETE FROM botworker.previews WHERE turn_id = (SELECT turn_id FROM sent))
    INSERT INTO botworker.sent_messages (turn_id, part, platform, channel_id, message_id)
    SELECT turn_id, part, platform, channel_id, :message_id FROM sent
""")

_MARK_UNDER_WAY = text(f"""
    UPDATE botworker.outbox
    SET extras = coalesce(extras, '{{}}') || jsonb_build_object('is_under_way', :is_under_way)
    WHERE id IN (
        SELECT id {_UNSENT} AND bot_id = :bot_id AND channel_id = :channel_id AND nonce = :nonce
    ) AND coalesce(CAST(extras -> 'is_under_way' AS boolean), false) <> :is_under_way
""")

_PARK = text("UPDATE botworker.outbox SET parked_at = now() WHERE turn_id = :id")
_DROP = text("DELETE FROM botworker.outbox WHERE turn_id = :id")

_PUT_OFF = text("""
    UPDATE botworker.outbox
    SET failures = failures + 1, failing_since = coalesce(failing_since, now()),
        due_at = now() + make_interval(secs => least(2 ^ least(failures, 5), 30))
    WHERE id = :id
""")


def enqueue(
    db: Connection,
    platform: Platform,
    turn_id: int,
    bot_id: int,
    channel_id: str,
    reply: str,
    *,
    answers: Mapping[str, Any] | None = None,
    choices: Sequence[Choice] = (),
    pings: Sequence[str] = (),
) -> None:
    """Put a reply into the outbox, in the transaction that ends its turn.

    `answers` is the event that it answers, if that is not the turn's own. An empty one is none.
    """
    row: dict[str, Any] = {
        "platform": platform.name,
        "turn_id": turn_id,
        "bot_id": bot_id,
        "channel_id": channel_id,
    }
    contents = platform.parts_of(reply)
    for part, content in enumerate(contents):
        extras: dict[str, Any] = {} if answers is None else {"event": answers}
        extras |= {"pings": named} if (named := [one for one in pings if one in content]) else {}
        if choices and part == len(contents) - 1:
            extras["choices"] = list(map(asdict, choices))
        row |= {"extras": json.dumps(extras) if extras else None}
        nonce = hashlib.sha256(f"{channel_id} {turn_id} {part} {content}".encode()).hexdigest()[:25]
        _ENQUEUE.all(db, row | {"part": part, "content": content, "nonce": nonce})


def gateway_report(db: Connection, platform: str, bot_id: int) -> Any:
    """What a gateway last reported for the bot, with the number of `unsent` parts, or None."""
    return db.execute(_REPORT, {"platform": platform, "bot_id": bot_id}).first()


def is_flowing(db: Connection, platform: str, bot_id: int, channel_id: str) -> bool:
    """Whether a post to the channel would go out now."""
    place = {"platform": platform, "bot_id": bot_id, "channel_id": channel_id}
    return bool(db.scalar(_IS_FLOWING, place))


def due_parts(platform: str, bots: list[int]) -> Sequence[Any]:
    with database.connect() as db:
        return db.execute(_HEADS, {"platform": platform, "bots": bots}).all()


def channels_at_work(platform: str, bots: list[int]) -> list[tuple[int, str]]:
    with database.connect() as db:
        rows = db.execute(_WORKING, {"platform": platform, "bots": bots})
        return [(bot_id, channel_id) for bot_id, channel_id in rows]


def close_unanswered_commands(platform: Platform, bots: list[int]) -> None:
    """A platform shows a command as pending until it gets some answer."""
    with database.transaction() as db:
        for turn in db.execute(_UNANSWERED, {"platform": platform.name, "bots": bots}).all():
            with speaking_as(db, turn[1]):
                enqueue(db, platform, turn[0], turn[1], turn[2], tr(NO_ANSWER))


def mark_under_way(account: Account, part: Part, is_under_way: bool) -> bool:
    """For a part that can be neither repeated safely nor looked for. False if it already was so."""
    where = {"platform": account.platform, "bot_id": account.bot_id, "channel_id": part.channel_id}
    with database.connect() as db:
        values = where | {"nonce": part.nonce, "is_under_way": is_under_way}
        return bool(db.execute(_MARK_UNDER_WAY, values).rowcount)


def record_sent(row: Any, message_id: str) -> None:
    with database.connect() as db:
        db.execute(_SENT, {"id": row.id, "message_id": message_id})


def put_off(row: Any) -> None:
    with database.connect() as db:
        db.execute(_PUT_OFF, {"id": row.id})


def give_up(db: Connection, turn_id: int, reason: str) -> None:
    """An answer is parked for an operator's retry. An apology or a notice is not worth one."""
    was_answer = turns.revise(db, turn_id, Outcome.REPLIED, Outcome.FAILED, reason)
    db.execute(_PARK if was_answer else _DROP, {"id": turn_id})


def record_failure(row: Any, reason: str) -> None:
    with database.transaction() as db:
        give_up(db, row.turn_id, reason)
