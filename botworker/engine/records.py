"""Turns as an operator looks at them."""

from typing import Any

from sqlalchemy import Connection, text

from botworker import turns
from botworker.core.errors import BotworkerError, NotFound
from botworker.core.registry import chats_by_type
from botworker.core.turn import RETRYABLE, Mode, Outcome

Record = dict[str, Any]

_TURNS = """
    SELECT t.id, t.bot_id,
        (SELECT u.username FROM ai_bots b JOIN users u ON u.id = b.user_id
         WHERE b.id = t.bot_id) AS bot,
        t.activity, t.conversation, t.state, t.outcome, t.reason,
        (SELECT coalesce(sum(r.estimated_cost_usd), 0)
         FROM botworker.attempts a JOIN ai_requests r ON r.id = a.request_id
         WHERE a.turn_id = t.id) AS cost_usd,
        t.created_at, t.finished_at, t.event, t.mode,
        CASE WHEN t.state IN ('ready', 'paused') AND t.due_at > now() THEN t.due_at END
            AS next_try_at,
        CASE WHEN t.state IN ('waiting', 'ready', 'paused') AND t.due_at > now() THEN t.reason
            WHEN t.state = 'waiting' THEN 'an earlier message comes first'
            WHEN t.state IN ('ready', 'queued') THEN 'no worker has taken it yet'
        END AS waits_because,
        CASE WHEN t.outcome = 'would_post' THEN
            (SELECT trace ->> 'reply' FROM botworker.traces WHERE turn_id = t.id) END AS would_post,
        t.reply_id, t.worker, t.crashes, t.sender,
        coalesce(t.event ->> 'username', (SELECT username FROM users WHERE t.sender ^@ 'local:'
            AND id = CAST(substring(t.sender FROM '^local:([0-9]{1,9})$') AS integer))) AS member,
        coalesce(nullif(t.event ->> 'channel_name', ''), (SELECT name FROM chat_rooms
            WHERE id = CAST(substring(t.event ->> 'room_id' FROM '^[0-9]{1,9}$') AS integer)
        )) AS room
    FROM botworker.turns t
"""

# Without an index for it, a search reads only the latest turns.
_MATCHES = """
    id > (SELECT max(id) - 50000 FROM botworker.turns) AND strpos(lower(concat_ws(' ',
        reason, sender, event ->> 'username', event ->> 'channel_name', event ->> 'schedule',
        event ->> 'entry',
        (SELECT concat_ws(' ', left(body, 16000),
                (SELECT username FROM users WHERE id = from_user_id),
                (SELECT name FROM chat_rooms WHERE id = room_id))
         FROM chat_messages WHERE activity = 'local_chat'
            AND id = CAST(substring(event_key FROM '^[0-9]{1,9}$') AS integer))
    )), :words) > 0
"""
_IN_FLIGHT = text("""
    SELECT provider, model, amount, created_at FROM botworker.reservations WHERE turn_id = :id
""")

_ATTEMPTS = text("""
    SELECT r.created_at, r.provider, r.model, r.status, r.input_tokens, r.cached_input_tokens,
        r.output_tokens, r.duration_ms, r.estimated_cost_usd AS cost_usd, r.http_status,
        r.error_message
    FROM botworker.attempts a JOIN ai_requests r ON r.id = a.request_id
    WHERE a.turn_id = :id ORDER BY r.id
""")

_UNPARK = text("""
    UPDATE botworker.outbox SET parked_at = NULL, failures = 0, failing_since = NULL, due_at = now()
    WHERE turn_id = :id AND parked_at IS NOT NULL
""")
_PROBE_NOW = text("""
    UPDATE botworker.circuits SET next_try_at = now()
    WHERE 'model:' || model = (SELECT wake_key FROM botworker.turns WHERE id = :id)
""")


def list_turns(
    db: Connection,
    *,
    bot_id: int | None = None,
    outcome: str | None = None,
    before: int | None = None,
    limit: int = 20,
    containing: str = "",
) -> list[Record]:
    """The newest turns first. The outcome `pending` selects those that have not ended."""
    filters = {
        "bot_id = :bot_id": bot_id is not None,
        _MATCHES: bool(containing),
        "id < :before": before is not None,
        "state <> 'done'": outcome == "pending",
        "state = 'done' AND outcome = :outcome": outcome not in (None, "pending"),
    }
    where = " AND ".join(["true", *(clause for clause, wanted in filters.items() if wanted)])
    # Ended and pending turns have separate indexes, so each kind is looked up by itself.
    newest = " UNION ALL ".join(
        f"(SELECT id FROM botworker.turns WHERE ({kind}) AND {where} ORDER BY id DESC LIMIT :limit)"
        for kind in ("state = 'done'", turns.UNFINISHED)
    )
    query = text(f"{_TURNS} WHERE t.id = ANY(ARRAY({newest})) ORDER BY t.id DESC LIMIT :limit")
    values = {"bot_id": bot_id, "outcome": outcome, "before": before, "limit": limit}
    values["words"] = containing.strip().lower()
    return [dict(row) for row in db.execute(query, values).mappings()]


def rehearsed_posts(db: Connection, bot: Record) -> list[Record]:
    """The last few things that each of the bot's activities would have posted, but for dry_run."""
    latest = list_turns(db, bot_id=bot["id"], outcome=Outcome.WOULD_POST, limit=100)
    kinds = {turn["activity"] for turn in latest}
    return [turn for kind in kinds for turn in [t for t in latest if t["activity"] == kind][:5]]


def get_turn(db: Connection, turn_id: int) -> Record:
    row = db.execute(text(f"{_TURNS} WHERE t.id = :id"), {"id": turn_id}).mappings().first()
    if row is None:
        raise NotFound(f"There is no turn {turn_id}. `botworker turns list` shows them.")
    attempts = db.execute(_ATTEMPTS, {"id": turn_id}).mappings()
    trace = db.scalar(
        text("SELECT trace FROM botworker.traces WHERE turn_id = :id"), {"id": turn_id}
    )
    return dict(row) | {"attempts": [dict(attempt) for attempt in attempts], "trace": trace}


def calls_in_flight(db: Connection, turn_id: int) -> list[Any]:
    return list(db.execute(_IN_FLIGHT, {"id": turn_id}))


def turn_for_event(db: Connection, bot_id: int, activity: str, key: str) -> Record | None:
    query = text(f"{_TURNS} WHERE t.event_key = :key AND t.activity = :kind AND t.bot_id = :bot")
    row = db.execute(query, {"key": key, "kind": activity, "bot": bot_id}).mappings().first()
    return dict(row) if row else None


def retry_turn(db: Connection, turn_id: int) -> None:
    """Run a turn that got no answer again, or one that waits now."""
    # A reply that exists, and that a platform would not take, is sent again and not written again.
    if db.execute(_UNPARK, {"id": turn_id}).rowcount:
        turns.revise(db, turn_id, Outcome.FAILED, Outcome.REPLIED, "sent again by an operator")
        return
    db.execute(_PROBE_NOW, {"id": turn_id})
    if turns.wake_turn(db, turn_id):
        return
    turn = get_turn(db, turn_id)
    if (chat := chats_by_type().get(turn["activity"])) and not chat.can_be_retried:
        raise BotworkerError(
            f"Turn {turn_id} cannot be retried, because its caller is no longer waiting."
        )
    if not turns.retry(db, turn_id):
        if turn["conversation"] == turns.ERASED:
            raise BotworkerError(f"Turn {turn_id} cannot be retried: its member was erased.")
        if turn["mode"] != Mode.NORMAL:
            raise BotworkerError(f"Turn {turn_id} was a dry run. Start a new one.")
        raise BotworkerError(
            f"Turn {turn_id} is {turn['outcome'] or turn['state']}. "
            f"Only these can be retried: {', '.join(RETRYABLE)}."
        )
