"""Every change of a turn's state. No other module writes to `botworker.turns`.

      admit, create      promote        enqueue         claim          finish
    ───────────► waiting ──────► ready ───────► queued ───────► running ──────► done
                  ▲ ▲ ▲           │ ▲              │             │ │ │           │
                  │ │ └ step aside┘ └── release ───┴─ release, ──┘ │ │           │
                  │ │                                  wait        │ │           │
                  │ └─ wake ── paused ◄──── wait for a person ─────┘ │           │
                  ├───────────────────── wait, giving way ───────────┘           │
                  └───────────────────────────── retry ──────────────────────────┘

A `waiting` turn stands behind an earlier one of its conversation. A conversation has at most one
turn that is `ready`, `queued` or `running`. A `paused` turn has left the line until it is woken.

Where a statement says `state || ''`, that keeps Postgres on the primary key and off the index of
all turns in that state.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from functools import cache
from typing import Any

from sqlalchemy import Connection, text

from botworker import database
from botworker.core.turn import (
    CHAT_QUEUE,
    RETRYABLE,
    SCHEDULED_QUEUE,
    Claim,
    Mode,
    Outcome,
    Passing,
    Result,
    Wait,
)
from botworker.database.heartbeats import ALIVE_SECONDS

# How many of one bot's turns may stand in a queue. The rest of a backlog stays in Postgres,
# so that other bots never stand behind it.
WINDOW = 64

# Spelt to match the partial indexes, which `state <> 'done'` does not.
UNFINISHED = "(state = 'waiting' OR state = 'paused' OR state IN ('ready', 'queued', 'running'))"

_NOTIFY = f"pg_notify('{database.CHANNEL}', '')"
_WITHOUT_WAITING_FOR_DISK = "set_config('synchronous_commit', 'off', true)"
_ENDED = "state = 'done', token = NULL, wake_key = NULL, finished_at = clock_timestamp()"


def _under_way_in(conversation: str, bot_id: str, column: str = "true") -> str:
    return f"""(SELECT {column} FROM botworker.turns WHERE conversation = {conversation}
        AND bot_id = {bot_id} AND state IN ('ready', 'queued', 'running'))"""


# ─► waiting


@dataclass(frozen=True)
class NewTurn:
    """A turn that does not come through the inbox."""

    bot_id: int
    activity: str
    key: str
    event: Mapping[str, Any]
    conversation: str
    sender: str | None = None
    queue: str = CHAT_QUEUE
    text: str | None = None
    mode: Mode = Mode.NORMAL
    draft: Mapping[str, Any] | None = None
    """The unsaved bot and config that the playground tries."""
    created_at: datetime | None = None
    missed: str | None = None
    """With a reason here, the turn only records that a schedule did not run."""


_CREATE = text(f"""
    INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation, sender, queue,
        text, mode, draft, created_at, state, outcome, reason, finished_at)
    SELECT bot_id, activity, key, event, conversation, sender, queue, text, mode, draft,
        coalesce(created_at, now()), CASE WHEN missed IS NULL THEN 'waiting' ELSE 'done' END,
        CASE WHEN missed IS NOT NULL THEN '{Outcome.MISSED}' END, missed,
        CASE WHEN missed IS NOT NULL THEN now() END
    FROM jsonb_to_recordset(CAST(:turns AS jsonb)) AS new (bot_id integer, activity text, key text,
        event jsonb, conversation text, sender text, queue text, text text, mode text, draft jsonb,
        created_at timestamptz, missed text)
    ON CONFLICT ON CONSTRAINT once DO NOTHING
    RETURNING id, bot_id, activity, event, {_NOTIFY}
""")


def create(db: Connection, *new: NewTurn) -> Sequence[Any]:
    """The rows that were made. A key makes a turn only once for each bot and activity."""
    return db.execute(_CREATE, {"turns": json.dumps(list(map(asdict, new)), default=str)}).all()


# Listeners take turns, or one could miss a nudge for a turn that the other has not committed.
# The trigger `nudge_if_awaited` looks at the same lock.
_LOCK = "hashtext('botworker.dispatch')"
# If a crash undoes this commit, the inbox rows are back too, so it need not wait for the disk.
# The short time-out is for a listener that is cut off while it holds the lock.
_BEGIN = database.Statement(f"""
    SELECT pg_advisory_xact_lock({_LOCK}), {_WITHOUT_WAITING_FOR_DISK},
        set_config('idle_in_transaction_session_timeout', '3s', true) AS time_out
""")
_GIVES_WAY = f"{_ENDED}, outcome = '{Outcome.SKIPPED}', reason = 'the user wrote first'"
# A check-in that has not started gives way, or the user's message would wait behind every schedule.
_ADMIT = database.Statement(f"""
    WITH taken AS (
        DELETE FROM botworker.inbox WHERE id = ANY(CAST(:ids AS bigint[])) RETURNING *
    ), created AS (
        INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation, sender,
            queue, created_at, mode, text)
        SELECT bot_id, new.activity, key, payload || coalesce(added, '{{}}'), conversation, sender,
            coalesce(queue, '{CHAT_QUEUE}'), created_at, mode, new.text
        FROM taken JOIN ROWS FROM (jsonb_to_recordset(CAST(:turns AS jsonb)) AS (inbox_id bigint,
            bot_id integer, activity text, conversation text, sender text, text text, queue text,
            added jsonb)
        ) WITH ORDINALITY AS new ON taken.id = inbox_id
        ORDER BY ordinality
        ON CONFLICT ON CONSTRAINT once DO NOTHING
        RETURNING conversation, bot_id, queue
    )
    UPDATE botworker.turns SET {_GIVES_WAY}
    WHERE queue = '{SCHEDULED_QUEUE}' AND state <> 'running' AND state <> 'done' AND id = ANY(ARRAY(
        SELECT {_under_way_in("c.conversation", "c.bot_id", "id")} FROM created c
        WHERE c.queue = '{CHAT_QUEUE}'
    ))
""")
_ADMIT_ALONE = database.Statement(f"""
    WITH started AS (
        INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation, sender,
            queue, created_at, mode, text, state, queued_at)
        SELECT :bot_id, :activity, key, payload, :conversation, :sender,
            '{CHAT_QUEUE}', created_at, mode, :text, 'queued', now()
        FROM botworker.inbox
        WHERE id = :inbox_id AND pg_try_advisory_xact_lock({_LOCK})
            AND {_under_way_in(":conversation", ":bot_id")} IS NULL
            AND (SELECT true FROM botworker.turns
                 WHERE conversation = :conversation AND bot_id = :bot_id AND state = 'waiting'
                 ORDER BY conversation, bot_id, id LIMIT 1) IS NULL
            AND (SELECT count(*) FROM botworker.turns
                 WHERE state = 'queued' AND queue = '{CHAT_QUEUE}' AND bot_id = :bot_id) = 0
        FOR UPDATE SKIP LOCKED
        ON CONFLICT DO NOTHING
        RETURNING id, queue, {_WITHOUT_WAITING_FOR_DISK}
    ), taken AS (
        DELETE FROM botworker.inbox WHERE id = :inbox_id AND EXISTS (SELECT FROM started)
    )
    SELECT id, queue, 0 AS position, CAST(extract(epoch FROM now()) AS float8) FROM started
""")


def begin_pass(db: Connection) -> None:
    """The first statement of a transaction that admits, promotes or enqueues."""
    _BEGIN.all(db)


def hold_admissions(db: Connection) -> None:
    """Until the transaction ends, no listener makes a turn of anything in the inbox."""
    db.execute(text(f"SELECT pg_advisory_xact_lock_shared({_LOCK})"))


def admit(db: Connection, inbox_ids: list[int], addressed: list[dict[str, Any]]) -> None:
    """Take events out of the inbox, and make a turn for each bot that one is addressed to."""
    _ADMIT.all(db, {"ids": inbox_ids, "turns": json.dumps(addressed)})


def admit_alone(db: Connection, addressed: dict[str, Any]) -> Any:
    """On a quiet site a turn begins as queued. None if anything could be ahead of it."""
    return _ADMIT_ALONE.first(db, addressed)


# waiting ─► ready

# The oldest waiting turn of each nudged conversation that has none under way. If that one waits out
# an outage, each later message first gets one chance to be answered without the model. It takes
# over `failing_since`, which also marks that it has had its chance.
# The outer check of the state is for a turn that beat marks as missed at this very moment.
_PROMOTE = database.Statement(f"""
    WITH nudged AS (DELETE FROM botworker.nudges RETURNING conversation, bot_id),
    chosen AS MATERIALIZED (
        SELECT oldest.id AS oldest_id, oldest.failing_since,
            CASE WHEN oldest.outages > 0 THEN (
                SELECT min(id) FROM botworker.turns
                WHERE conversation = c.conversation AND bot_id = c.bot_id AND state = 'waiting'
                    AND failing_since IS NULL AND queue = '{CHAT_QUEUE}'
            ) END AS overtaking_id
        FROM nudged c, LATERAL (
            SELECT id, outages, failing_since FROM botworker.turns
            WHERE conversation = c.conversation AND bot_id = c.bot_id AND state = 'waiting'
            ORDER BY id LIMIT 1
        ) oldest
        WHERE {_under_way_in("c.conversation", "c.bot_id")} IS NULL
    ), overtaking AS (
        UPDATE botworker.turns t SET state = 'ready', due_at = now(), is_overtaking = true,
            failing_since = (SELECT min(failing_since) FROM chosen WHERE overtaking_id = t.id)
        WHERE state || '' = 'waiting' AND id = ANY(ARRAY(SELECT overtaking_id FROM chosen))
    )
    UPDATE botworker.turns SET state = 'ready', due_at = greatest(due_at, now())
    WHERE state || '' = 'waiting'
        AND id = ANY(ARRAY(SELECT oldest_id FROM chosen WHERE overtaking_id IS NULL))
""")


def promote(db: Connection) -> None:
    _PROMOTE.all(db)


# ready ─► waiting

_STEP_ASIDE = text(f"""
    WITH in_the_way AS (
        SELECT id, queue FROM botworker.turns held
        WHERE state = 'ready' AND due_at > now() AND outages > 0
            AND (SELECT true FROM botworker.turns
                 WHERE conversation = held.conversation AND bot_id = held.bot_id
                     AND state = 'waiting' AND failing_since IS NULL AND queue = '{CHAT_QUEUE}'
                 LIMIT 1)
        FOR NO KEY UPDATE SKIP LOCKED
    ), dropped AS (
        UPDATE botworker.turns SET {_GIVES_WAY}
        WHERE id = ANY(ARRAY(SELECT id FROM in_the_way WHERE queue = '{SCHEDULED_QUEUE}'))
    )
    UPDATE botworker.turns SET state = 'waiting'
    WHERE id = ANY(ARRAY(SELECT id FROM in_the_way WHERE queue = '{CHAT_QUEUE}'))
""")


def step_aside(db: Connection) -> None:
    """Turns that wait out an outage make way for new messages. A check-in is dropped for one."""
    db.execute(_STEP_ASIDE)


# ready ─► queued

# `lanes` skips through the index from one bot to the next, whatever their backlog.
_CHAT_TURNS = f"""
    WITH RECURSIVE lanes AS (
        (SELECT bot_id FROM botworker.turns WHERE state = 'ready' AND queue = '{CHAT_QUEUE}'
         ORDER BY bot_id LIMIT 1)
        UNION ALL
        SELECT next.* FROM lanes, LATERAL (
            SELECT bot_id FROM botworker.turns
            WHERE state = 'ready' AND queue = '{CHAT_QUEUE}' AND bot_id > lanes.bot_id
            ORDER BY bot_id LIMIT 1
        ) next
    )
    SELECT due.id, due.queue, ahead.turns - 1 + row_number() OVER (
        PARTITION BY lanes.bot_id ORDER BY due.due_at, due.id) AS position
    FROM lanes,
    LATERAL (
        SELECT count(*) AS turns FROM botworker.turns
        WHERE state = 'queued' AND queue = '{CHAT_QUEUE}' AND bot_id = lanes.bot_id
    ) ahead,
    LATERAL (
        SELECT id, queue, due_at FROM botworker.turns
        WHERE state = 'ready' AND queue = '{CHAT_QUEUE}' AND bot_id = lanes.bot_id
            AND due_at <= now()
        ORDER BY due_at, id LIMIT greatest({WINDOW} - ahead.turns, 0)
        FOR NO KEY UPDATE SKIP LOCKED
    ) due
"""
# Scheduled turns get at most half the threads of workers that also chat, so a reply finds one free.
_SCHEDULED_ROOM = f"""
    SELECT greatest(ceil(sum(CAST(details ->> 'slots' AS numeric)
        / CASE WHEN details -> 'queues' ? '{CHAT_QUEUE}' THEN 2 ELSE 1 END)), 1)
        - (SELECT count(*) FROM botworker.turns
           WHERE (state = 'queued' OR state = 'running') AND queue = '{SCHEDULED_QUEUE}')
    FROM botworker.processes
    WHERE details -> 'queues' ? '{SCHEDULED_QUEUE}'
        AND seen_at > now() - interval '{ALIVE_SECONDS} seconds'
"""
_SCHEDULED_READY = f"""
    FROM botworker.turns WHERE state = 'ready' AND queue = '{SCHEDULED_QUEUE}' AND due_at <= now()
"""
# Someone waits for a post, such as a reminder or a moderator's answer, and it calls no model.
_ENQUEUE = database.Statement(f"""
    WITH scheduled AS (
        SELECT id, queue, 1 AS position {_SCHEDULED_READY} ORDER BY activity <> 'post', due_at, id
        LIMIT CASE WHEN EXISTS (SELECT {_SCHEDULED_READY})
            THEN greatest(({_SCHEDULED_ROOM}), 0) ELSE 0 END
        FOR NO KEY UPDATE SKIP LOCKED
    ), picked AS (
        ({_CHAT_TURNS}) UNION ALL SELECT * FROM scheduled
    ), marked AS (
        UPDATE botworker.turns SET state = 'queued', queued_at = now(), wake_key = NULL
        WHERE id = ANY(ARRAY(SELECT id FROM picked))
    )
    SELECT id, queue, position, CAST(extract(epoch FROM now()) AS float8)
    FROM picked ORDER BY position, id
""")


def enqueue(db: Connection) -> list[Any]:
    """Each turn to publish: its id, its queue, its position among its bot's, and the time."""
    return _ENQUEUE.all(db)


# queued ─► running

# One conditional UPDATE decides between workers. A claim that a crash undoes does no harm.
_CLAIM = f"""
    UPDATE botworker.turns
    SET state = 'running', token = gen_random_uuid(), worker = :worker,
        lease_until = now() + make_interval(secs => :lease)
    WHERE id = :id AND state || '' = 'queued'
    RETURNING *, CAST(pg_current_snapshot() AS text) AS snapshot, {_WITHOUT_WAITING_FOR_DISK}
"""
_RENEW = text("""
    UPDATE botworker.turns SET lease_until = now() + make_interval(secs => :lease)
    WHERE id = ANY(ARRAY(
        SELECT id FROM botworker.turns WHERE id = ANY(:ids) AND token = ANY(:tokens)
        FOR NO KEY UPDATE SKIP LOCKED
    ))
""")


def claiming(query: str) -> database.Statement:
    """Claims the turn `:id` for `:worker`, and runs the query on `claimed` in the same trip."""
    return database.Statement(f"WITH claimed AS ({_CLAIM}) {query}")


def renew(db: Connection, claims: Sequence[Claim], seconds: float) -> None:
    ids, tokens = [held.turn_id for held in claims], [held.token for held in claims]
    db.execute(_RENEW, {"ids": ids, "tokens": tokens, "lease": seconds})


# queued or running ─► ready

# After a restart of Postgres, live workers first get a chance to renew. A turn may be what killed
# its worker, so the delay is random: it then runs apart from the others that died with it.
_RELEASE_EXPIRED = text("""
    UPDATE botworker.turns
    SET state = 'ready', token = NULL, crashes = crashes + 1,
        due_at = now() + make_interval(secs => random() * crashes * :lease / 2),
        reason = 'worker ' || worker || ' stopped renewing its lease'
    WHERE id = ANY(ARRAY(
        SELECT id FROM botworker.turns
        WHERE state = 'running' AND lease_until < now()
            AND pg_postmaster_start_time() < now() - make_interval(secs => :lease / 2)
        FOR NO KEY UPDATE SKIP LOCKED
    ))
    RETURNING id, bot_id, worker
""")
_RELEASE_LOST = text("""
    UPDATE botworker.turns SET state = 'ready'
    WHERE id = ANY(ARRAY(
        SELECT id FROM botworker.turns
        WHERE state = 'queued' AND queue = :queue AND queued_at < to_timestamp(:before)
        FOR NO KEY UPDATE SKIP LOCKED
    ))
""")
_RESTART = text(f"""
    UPDATE botworker.turns SET state = 'ready', token = NULL, due_at = now(), reason = :reason
    WHERE state = 'running' AND id = ANY(:ids) RETURNING {_NOTIFY}
""")


def release_expired(db: Connection, lease_seconds: float) -> Sequence[Any]:
    return db.execute(_RELEASE_EXPIRED, {"lease": lease_seconds}).all()


def release_lost(db: Connection, queue: str, before: float) -> int:
    """Those that were queued before that time, and are still unclaimed."""
    return db.execute(_RELEASE_LOST, {"queue": queue, "before": before}).rowcount


def restart(db: Connection, ids: Sequence[int], reason: str) -> None:
    """Take running turns from their workers, because what those have read no longer holds."""
    db.execute(_RESTART, {"ids": list(ids), "reason": reason})


# running ─► ready, paused or waiting, and back

# This locks the key's row, so a wake either is seen here, or finds the turn waiting.
_WAS_WOKEN = text("""
    INSERT INTO botworker.wakes (key) VALUES (:key)
    ON CONFLICT (key) DO UPDATE SET created_at = now()
    RETURNING NOT pg_visible_in_snapshot(woken_by, CAST(:snapshot AS pg_snapshot))
""")
_WAIT = text("""
    UPDATE botworker.turns
    SET state = :state, token = NULL, reason = :reason, wake_key = :key,
        due_at = now() + make_interval(secs => :seconds),
        is_overtaking = is_overtaking AND :state = 'ready',
        paid_failures = paid_failures + :paid_failures,
        outages = CASE WHEN :state = 'paused' THEN 0 ELSE outages + CAST(:is_outage AS integer) END,
        failing_since = CASE WHEN :state <> 'paused'
            THEN coalesce(failing_since, CASE WHEN :is_outage THEN now() END) END
    WHERE id = :turn_id AND token = :token
""")
_STATE_WHILE = {
    Passing.NOBODY: "ready",
    Passing.WITHOUT_MODEL: "ready",
    Passing.EARLIER: "waiting",
    Passing.EVERYBODY: "paused",
}
_NOTE_WAKE = text("""
    INSERT INTO botworker.wakes (key, woken_by) VALUES (:key, pg_current_xact_id())
    ON CONFLICT (key) DO UPDATE SET woken_by = excluded.woken_by, created_at = now()
""")
_RESUME = """
    UPDATE botworker.turns SET state = 'waiting', due_at = now(), wake_key = NULL,
        retried_at = now(), crashes = 0
    WHERE id = ANY(ARRAY(SELECT id FROM botworker.turns WHERE state = 'paused' AND {}))
"""
_HURRY = """
    UPDATE botworker.turns SET due_at = now() WHERE id = ANY(ARRAY(
        SELECT id FROM botworker.turns
        WHERE (state = 'ready' OR state = 'waiting') AND due_at > now() AND {}
        FOR NO KEY UPDATE SKIP LOCKED
    ))
"""


def _waking(which: str) -> Any:
    resume = _RESUME.format(f"{which} ORDER BY id FOR NO KEY UPDATE")
    return text(f"""
        WITH resumed AS ({resume} RETURNING id), hurried AS ({_HURRY.format(which)} RETURNING id)
        SELECT id, {_NOTIFY} FROM (TABLE resumed UNION ALL TABLE hurried) woken
    """)


_WAKE_KEY = _waking("wake_key = :key")
_WAKE_TURN = _waking("id = :id AND reason IS NOT NULL")
# A turn that has run since the change has seen it.
_WAKE_BOT = _waking("bot_id = :id AND queued_at <= :changed_at")
_RESUME_OVERDUE = text(f"""
    WITH resumed AS ({_RESUME.format("due_at <= now() FOR NO KEY UPDATE SKIP LOCKED")})
    DELETE FROM botworker.changed_bots RETURNING bot_id, changed_at
""")


def wait(db: Connection, claim: Claim, wait: Wait) -> bool:
    """Call it in a transaction. False if the turn is no longer the claim's."""
    values = vars(claim) | vars(wait) | {"state": _STATE_WHILE[wait.passing]}
    was_woken = wait.key and db.scalar(_WAS_WOKEN, values)
    values["is_outage"] = wait.is_outage
    is_ours = bool(db.execute(_WAIT, values).rowcount)
    if is_ours and was_woken:
        wake_turn(db, claim.turn_id)
    return is_ours


def wake(db: Connection, key: str) -> None:
    """End the waits for a key, also that of a turn which is running and is about to wait for it.

    A turn may be woken when nothing has changed, so it looks again at what it waits for.
    """
    db.execute(_NOTE_WAKE, {"key": key})
    db.execute(_WAKE_KEY, {"key": key})


def wake_turn(db: Connection, turn_id: int) -> bool:
    """False if the turn is not waiting for anything but its place in the conversation."""
    return bool(db.execute(_WAKE_TURN, {"id": turn_id}).rowcount)


def wake_overdue(db: Connection) -> None:
    """End the pauses that have reached their deadline, and all waits of bots that have changed."""
    latest = dict(sorted(map(tuple, db.execute(_RESUME_OVERDUE))))
    for bot_id, changed_at in latest.items():
        db.execute(_WAKE_BOT, {"id": bot_id, "changed_at": changed_at})


def budget_key(bot_id: int) -> str:
    """The key that the end of any of the bot's turns wakes."""
    return f"budget:{bot_id}"


# ─► done


# A draft may hold secrets, and the text and the journal hold a member's words, so they go here.
# A turn that an operator can retry keeps its tool calls, so that none of them runs again.
# When many turns wait for the budget, each finished turn wakes two of them, since its reservation
# is free now. Waking all would make them race for the same row.
def _finishing(reply_id: str, only_if: str = "true") -> str:
    return f"""done AS (
        UPDATE botworker.turns
        SET {_ENDED}, outcome = :outcome, reason = :reason, reply_id = {reply_id},
            result = :result, draft = NULL, text = CASE WHEN :is_retryable THEN text END
        WHERE id = :turn_id AND token = :token AND {only_if}
        RETURNING bot_id, conversation
    ), forgotten AS (
        DELETE FROM botworker.steps WHERE turn_id = :turn_id AND EXISTS (SELECT FROM done)
            AND (number = :final_answer OR NOT :is_retryable)
    ), traced AS (
        INSERT INTO botworker.traces (turn_id, bot_id, conversation, trace)
        SELECT :turn_id, bot_id, conversation, CAST(:trace AS json) FROM done
        WHERE CAST(:trace AS json) IS NOT NULL
        ON CONFLICT (turn_id) DO UPDATE SET trace = excluded.trace, created_at = now()
    ), woken AS (
        UPDATE botworker.turns SET due_at = now(), wake_key = NULL
        WHERE id = ANY(ARRAY(
            SELECT id FROM botworker.turns WHERE wake_key = (SELECT 'budget:' || bot_id FROM done)
            ORDER BY id LIMIT 2 FOR NO KEY UPDATE SKIP LOCKED
        ))
    )
    SELECT (SELECT is_active FROM ai_bots WHERE id = bot_id) FROM done"""


_FINISH = database.Statement(f"WITH {_finishing(':reply_id')}")
# The lock keeps the token ours until the commit, so no reply is posted without its "done".
_MAY_POST = """
    SELECT FROM botworker.turns t WHERE id = :turn_id AND token = :token
        AND (SELECT is_active FROM ai_bots WHERE id = t.bot_id)
    FOR NO KEY UPDATE
"""
_GIVE_UP_EARLIER = text(f"""
    UPDATE botworker.turns SET {_ENDED},
        outcome = CASE state WHEN 'paused' THEN '{Outcome.STOPPED}' ELSE '{Outcome.FAILED}' END,
        reason = 'given up for ' || :why || coalesce(': ' || reason, '')
    WHERE (state = 'waiting' OR state = 'paused') AND id < :id AND (conversation, bot_id, sender) =
        (SELECT conversation, bot_id, sender FROM botworker.turns WHERE id = :id)
""")
_MISS = text(f"""
    UPDATE botworker.turns SET {_ENDED}, outcome = '{Outcome.MISSED}',
        reason = 'it had not run by its next time' || coalesce(': ' || reason, '')
    WHERE id = ANY(:ids) AND state IN ('waiting', 'ready', 'queued')
""")
_STOPPABLE = f"""
    outcome = '{Outcome.STOPPED}', reason = 'the member stopped the answer'
    WHERE id = :id AND sender = :sender AND state <> 'done' AND outcome IS NULL AND mode = 'normal'
    RETURNING {_NOTIFY}
"""
_STOP = text(f"UPDATE botworker.turns SET {_ENDED}, {_STOPPABLE}")
_STOP_AND_WIND_UP = text(f"""
    UPDATE botworker.turns SET token = NULL, wake_key = NULL, due_at = now(),
        state = CASE state WHEN 'running' THEN 'ready' WHEN 'paused' THEN 'waiting' ELSE state END,
        {_STOPPABLE}
""")
_SKIP_ALL = text(f"""
    UPDATE botworker.turns SET {_ENDED}, outcome = '{Outcome.SKIPPED}', reason = :reason,
        draft = NULL
    WHERE {UNFINISHED}
""")
_ERASE = text(f"""
    UPDATE botworker.turns
    SET state = 'done', token = NULL, wake_key = NULL, finished_at = coalesce(finished_at, now()),
        outcome = coalesce(outcome, '{Outcome.SKIPPED}'), reason = 'its member was erased',
        conversation = :erased, sender = NULL, event = '{{}}', text = NULL, draft = NULL,
        reply_id = NULL
    WHERE sender = :person RETURNING id
""")
_TAKE_BACK = text(f"""
    UPDATE botworker.turns
    SET state = 'done', token = NULL, wake_key = NULL, finished_at = coalesce(finished_at, now()),
        outcome = coalesce(outcome, '{Outcome.STOPPED}'), text = NULL,
        reason = CASE state WHEN 'done' THEN reason ELSE 'the member deleted the message' END
    WHERE id = ANY(:ids) RETURNING reply_id, {_NOTIFY}
""")
ERASED = "erased"
"""The conversation of a turn that is kept only so that its event is not answered again."""


def finish(db: Connection, claim: Claim, outcome: Outcome, **values: Any) -> Any:
    """None if the turn is no longer the claim's. Otherwise a row with the bot's `is_active`.

    The values are `reason`, `reply_id`, `trace`, the journal's number of the `final_answer`, and
    perhaps a `result`.
    """
    return _FINISH.first(db, _ending(claim, outcome) | values)


def finish_posting(
    db: Connection, claim: Claim, outcome: Outcome, insert: str, **values: Any
) -> bool:
    """Post a reply and finish, in one statement. False if anything prevents either.

    `insert` must add its row only `WHERE EXISTS (TABLE may_post)`, and return that row's `id`.
    """
    return _posting(insert).first(db, _ending(claim, outcome) | values) is not None


@cache
def _posting(insert: str) -> database.Statement:
    finishing = _finishing("(SELECT id FROM posted)", only_if="EXISTS (TABLE posted)")
    return database.Statement(f"WITH may_post AS ({_MAY_POST}), posted AS ({insert}), {finishing}")


def _ending(claim: Claim, outcome: Outcome) -> dict[str, Any]:
    ending = {"outcome": outcome.value, "is_retryable": outcome in RETRYABLE, "result": None}
    return vars(claim) | ending


def give_up_earlier(db: Connection, turn_id: int, why: str) -> None:
    """End the turns of the same sender that this one has overtaken, or that are paused."""
    db.execute(_GIVE_UP_EARLIER, {"id": turn_id, "why": why})


def miss(db: Connection, ids: Sequence[int]) -> None:
    """End runs of schedules that are due again. One that a worker has claimed goes on."""
    db.execute(_MISS, {"ids": list(ids)})


def stop(db: Connection, turn_id: int, sender: str, *, winds_up: bool = False) -> bool:
    """False if the sender has no such unfinished turn. Its worker can no longer post.

    With `winds_up` the turn runs once more, with no model and no reply, to remember its message.
    """
    statement = _STOP_AND_WIND_UP if winds_up else _STOP
    return bool(db.execute(statement, {"id": turn_id, "sender": sender}).rowcount)


def skip_unfinished(db: Connection, reason: str) -> int:
    return db.execute(_SKIP_ALL, {"reason": reason}).rowcount


def erase(db: Connection, person: str) -> list[int]:
    """End a person's turns, and keep nothing of them but their keys and outcomes."""
    return list(db.scalars(_ERASE, {"person": person, "erased": ERASED}))


def take_back(db: Connection, ids: Sequence[int]) -> list[int]:
    """End the turns of a deleted message, and drop their text. Returns their replies' ids."""
    return [id for id in db.scalars(_TAKE_BACK, {"ids": list(ids)}) if id]


# done ─► waiting, and changes to a turn that stays done

_RETRY = text("""
    UPDATE botworker.turns
    SET state = 'waiting', outcome = NULL, reason = 'retried by an operator', finished_at = NULL,
        retried_at = now(), crashes = 0, outages = 0, paid_failures = 0, failing_since = NULL,
        is_overtaking = false, due_at = now()
    WHERE id = :id AND state = 'done' AND outcome = ANY(:retryable) AND mode = 'normal'
        AND conversation <> :erased
""")
_REVISE = text("""
    UPDATE botworker.turns SET outcome = :new, reason = :reason
    WHERE id = :id AND state = 'done' AND outcome = :old
""")
# A message that got no reply for a fault of ours counts as a question, whatever it was.
RESULT = f"""CASE WHEN mode <> 'normal' THEN NULL
    WHEN outcome IN ('{Outcome.REPLIED}', '{Outcome.SILENT}') THEN result
    WHEN outcome IN ('{Outcome.FAILED}', '{Outcome.EXPIRED}', '{Outcome.OVER_BUDGET}')
        AND right(activity, 5) = '_chat' THEN '{Result.FAILED}' END"""
DAY = "CAST(created_at AT TIME ZONE 'UTC' AS date)"
# The bot posts a moderator's answer, and only this turn tells an erasure whose words those are.
_SIGNS_A_MESSAGE = """activity = 'post' AND event_key LIKE 'handover:%:member:from:%'
    AND EXISTS (SELECT FROM chat_messages WHERE id = reply_id)"""
# A question is counted in the statement that deletes its turn, so it is always in just one table.
_PRUNE = text(f"""
    WITH gone AS (
        DELETE FROM botworker.turns WHERE state = 'done' AND id = ANY(ARRAY(
            SELECT id FROM botworker.turns
            WHERE state = 'done' AND finished_at < now() - :age AND NOT ({_SIGNS_A_MESSAGE})
            LIMIT :limit
        )) RETURNING bot_id, activity, event_key, reply_id, {DAY} AS day, {RESULT} AS result
    ), counted AS (
        INSERT INTO botworker.question_counts AS total
        SELECT bot_id, day, result, count(*) FROM gone WHERE result IS NOT NULL
        GROUP BY 1, 2, 3 ORDER BY 1, 2, 3
        ON CONFLICT (bot_id, day, result)
        DO UPDATE SET questions = total.questions + excluded.questions
    )
    SELECT activity, event_key, reply_id FROM gone
""")


def retry(db: Connection, turn_id: int) -> bool:
    values = {"id": turn_id, "retryable": list(map(str, RETRYABLE)), "erased": ERASED}
    return bool(db.execute(_RETRY, values).rowcount)


def revise(db: Connection, turn_id: int, old: Outcome, new: Outcome, reason: str) -> bool:
    """For a reply that a platform did not take, or that is sent again. False unless it is `old`."""
    values = {"id": turn_id, "old": old.value, "new": new.value, "reason": reason}
    return bool(db.execute(_REVISE, values).rowcount)


def drop_from_event(db: Connection, turn_id: int, key: str) -> None:
    update = text("UPDATE botworker.turns SET event = event - :key WHERE id = :id")
    db.execute(update, {"id": turn_id, "key": key})


def prune(db: Connection, age: timedelta, limit: int) -> Sequence[Any]:
    """Delete up to `limit` turns that ended longer ago than `age`.

    Returns the `activity`, `event_key` and `reply_id` of each.
    """
    return db.execute(_PRUNE, {"age": age, "limit": limit}).all()
