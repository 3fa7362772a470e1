"""The outbox, as the gateway process works through it."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import text

from botworker import database
from botworker.activities.discord_chat import DiscordChat
from botworker.discord.replies import enqueue
from botworker.turns.turn import Outcome

NO_ANSWER = "I have no answer to that right now."

# Only the oldest part of each channel, which keeps the order. `heads` skips through the index
# from one channel to the next, whatever their backlog.
_HEADS = text("""
    WITH RECURSIVE heads AS (
        SELECT first.* FROM unnest(CAST(:bots AS integer[])) bot, LATERAL (
            SELECT * FROM botworker.outbox WHERE bot_id = bot AND parked_at IS NULL
            ORDER BY channel_id, id LIMIT 1
        ) first
        UNION ALL
        SELECT next.* FROM heads, LATERAL (
            SELECT * FROM botworker.outbox
            WHERE bot_id = heads.bot_id AND channel_id > heads.channel_id AND parked_at IS NULL
            ORDER BY channel_id, id LIMIT 1
        ) next
    )
    SELECT o.*, t.event, m.interaction_token,
        m.created_at > now() - interval '14 minutes' AS token_is_fresh,
        CAST(extract(epoch FROM now() - coalesce(o.failing_since, now())) AS float8) AS failing_for
    FROM heads o
    JOIN botworker.turns t ON t.id = o.turn_id
    LEFT JOIN botworker.discord_messages m ON m.bot_id = o.bot_id AND m.key = t.event ->> 'id'
    WHERE o.due_at <= now() ORDER BY o.id
""")

_WORKING = text(f"""
    SELECT DISTINCT bot_id, event ->> 'channel_id' FROM botworker.turns
    WHERE state = 'running' AND activity = '{DiscordChat.type}' AND bot_id = ANY(:bots)
        AND NOT event ? 'command'
""")

_UNANSWERED = text(f"""
    UPDATE botworker.discord_messages m SET awaits_answer = false FROM botworker.turns t
    WHERE m.awaits_answer AND m.bot_id = ANY(:bots) AND t.state = 'done'
        AND (t.event_key, t.activity, t.bot_id) = (m.key, '{DiscordChat.type}', m.bot_id)
    RETURNING t.id, t.bot_id, t.event ->> 'channel_id'
""")

# An answer is parked for an operator's retry. An apology or a notice is not worth one.
_GIVE_UP = text(f"""
    WITH failed AS (
        UPDATE botworker.turns SET outcome = '{Outcome.FAILED}', reason = :reason
        WHERE id = :turn_id AND outcome = '{Outcome.REPLIED}' RETURNING id
    ), parked AS (
        UPDATE botworker.outbox SET parked_at = now() WHERE turn_id = (SELECT id FROM failed)
    )
    DELETE FROM botworker.outbox WHERE turn_id = :turn_id AND NOT EXISTS (SELECT FROM failed)
""")

_PUT_OFF = text("""
    UPDATE botworker.outbox
    SET failures = failures + 1, failing_since = coalesce(failing_since, now()),
        due_at = now() + make_interval(secs => least(2 ^ least(failures, 5), 30))
    WHERE id = :id
""")


def due_parts(bots: list[int]) -> Sequence[Any]:
    with database.connect() as db:
        return db.execute(_HEADS, {"bots": bots}).all()


def channels_at_work(bots: list[int]) -> list[tuple[int, str]]:
    with database.connect() as db:
        return [(bot_id, channel) for bot_id, channel in db.execute(_WORKING, {"bots": bots})]


def close_unanswered_commands(bots: list[int]) -> None:
    """A deferred command shows "thinking" until it gets some answer."""
    with database.transaction() as db:
        for turn_id, bot_id, channel_id in db.execute(_UNANSWERED, {"bots": bots}).all():
            enqueue(db, turn_id, bot_id, channel_id, NO_ANSWER)


def record_sent(part: Any) -> None:
    with database.connect() as db:
        db.execute(text("DELETE FROM botworker.outbox WHERE id = :id"), {"id": part.id})


def put_off(part: Any) -> None:
    with database.connect() as db:
        db.execute(_PUT_OFF, {"id": part.id})


def give_up(part: Any, reason: str) -> None:
    with database.connect() as db:
        db.execute(_GIVE_UP, {"turn_id": part.turn_id, "reason": reason})
