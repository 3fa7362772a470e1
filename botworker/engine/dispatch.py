"""One pass of the listener: make turns of new events, and choose which turns run next."""

import json
from dataclasses import dataclass
from typing import Any

import structlog
from sqlalchemy import text

from botworker import database
from botworker.activities import installed_activities
from botworker.activities.activity import Activity, Addressee, Event
from botworker.activities.chat import chat_activities
from botworker.bots.roster import Roster
from botworker.core.turn import CHAT_QUEUE, SCHEDULED_QUEUE, Mode, Outcome
from botworker.database.heartbeats import ALIVE_SECONDS

log = structlog.get_logger()

BATCH = 500
# How many of one bot's turns may wait in a queue. The rest of a backlog waits in Postgres,
# so that other bots never stand behind it.
WINDOW = 64

# Listeners take turns, or one could miss a handover for a turn that the other has not committed.
# The trigger `hand_over` looks at the same lock.
_LOCK = "hashtext('botworker.dispatch')"
# The commit need not wait for the disk: if a crash undoes it, the inbox rows are back too.
_WITHOUT_WAITING_FOR_DISK = "set_config('synchronous_commit', 'off', true)"
# The short time-out is for a listener that is cut off with the lock, and so stops the others.
_BEGIN = database.Statement(f"""
    SELECT pg_advisory_xact_lock({_LOCK}), {_WITHOUT_WAITING_FOR_DISK},
        set_config('idle_in_transaction_session_timeout', '3s', true) AS time_out
""")

# Rows are deleted, not passed by a cursor, so one that commits late is still found. The roster's
# version comes from the same snapshot, so a bot created along with a message is known in time.
# With an empty inbox, this gives one row whose id is NULL.
_LOOK = database.Statement("""
    SELECT event.*, roster_version, EXISTS (SELECT FROM botworker.handovers) OR (
        SELECT true FROM botworker.turns WHERE state = 'ready' ORDER BY queue, bot_id LIMIT 1
    ) IS NOT NULL AS has_turns_to_move
    FROM botworker.installation LEFT JOIN (
        SELECT * FROM botworker.inbox WHERE activity = ANY(:activities) ORDER BY id LIMIT :batch
    ) event ON true
    ORDER BY event.id
""")

# On a quiet site a turn has nothing to wait for, so it begins as queued. Otherwise, or if another
# listener is at work, this changes nothing.
_START_ALONE = database.Statement(f"""
    WITH started AS (
        INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation, sender,
            queue, created_at, mode, text, state, queued_at)
        SELECT :bot_id, :activity, key, payload, :conversation, :sender,
            '{CHAT_QUEUE}', created_at, mode, :text, 'queued', now()
        FROM botworker.inbox
        WHERE id = :inbox_id AND pg_try_advisory_xact_lock({_LOCK})
            AND (SELECT true FROM botworker.turns
                 WHERE conversation = :conversation AND bot_id = :bot_id
                     AND state IN ('ready', 'queued', 'running')) IS NULL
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

_GIVES_WAY = f"""
    state = 'done', outcome = '{Outcome.SKIPPED}', reason = 'the user wrote first',
    finished_at = now()
"""

# A check-in that has not started gives way, or the user's message would wait behind every schedule.
_CREATE = database.Statement(f"""
    WITH taken AS (
        DELETE FROM botworker.inbox WHERE id = ANY(CAST(:ids AS bigint[])) RETURNING *
    ), created AS (
        INSERT INTO botworker.turns (bot_id, activity, event_key, event, conversation, sender,
            queue, created_at, mode, text)
        SELECT bot_id, new.activity, key, payload, conversation, sender,
            '{CHAT_QUEUE}', created_at, mode, new.text
        FROM taken JOIN ROWS FROM (jsonb_to_recordset(CAST(:turns AS jsonb)) AS (inbox_id bigint,
            bot_id integer, activity text, conversation text, sender text, text text)
        ) WITH ORDINALITY AS new ON taken.id = inbox_id
        ORDER BY ordinality
        ON CONFLICT ON CONSTRAINT once DO NOTHING
        RETURNING conversation, bot_id
    )
    UPDATE botworker.turns SET {_GIVES_WAY}
    WHERE queue = '{SCHEDULED_QUEUE}' AND state <> 'running' AND state <> 'done' AND id = ANY(ARRAY(
        SELECT (SELECT id FROM botworker.turns
                WHERE conversation = c.conversation AND bot_id = c.bot_id
                    AND state IN ('ready', 'queued', 'running'))
        FROM created c
    ))
""")

# The oldest waiting turn of each conversation that has changed and has none under way. If that
# one is waiting out an outage, each later message first gets one chance to be answered without
# the model. It takes over `failing_since`, which also marks that it has had its chance.
# The outer check of the state is for a turn that beat marks as missed at this very moment. Its
# `|| ''` keeps Postgres on the primary key, and off the index of all waiting turns.
_PROMOTE = database.Statement(f"""
    WITH changed AS (DELETE FROM botworker.handovers RETURNING conversation, bot_id),
    chosen AS MATERIALIZED (
        SELECT oldest.id AS oldest_id, oldest.failing_since,
            CASE WHEN oldest.outages > 0 THEN (
                SELECT min(id) FROM botworker.turns
                WHERE conversation = c.conversation AND bot_id = c.bot_id AND state = 'waiting'
                    AND failing_since IS NULL AND queue = '{CHAT_QUEUE}'
            ) END AS overtaking_id
        FROM changed c, LATERAL (
            SELECT id, outages, failing_since FROM botworker.turns
            WHERE conversation = c.conversation AND bot_id = c.bot_id AND state = 'waiting'
            ORDER BY id LIMIT 1
        ) oldest
        WHERE (SELECT true FROM botworker.turns
               WHERE conversation = c.conversation AND bot_id = c.bot_id
                   AND state IN ('ready', 'queued', 'running')) IS NULL
    ), overtaking AS (
        UPDATE botworker.turns t SET state = 'ready', due_at = now(), is_overtaking = true,
            failing_since = (SELECT min(failing_since) FROM chosen WHERE overtaking_id = t.id)
        WHERE state || '' = 'waiting' AND id = ANY(ARRAY(SELECT overtaking_id FROM chosen))
    )
    UPDATE botworker.turns SET state = 'ready', due_at = greatest(due_at, now())
    WHERE state || '' = 'waiting'
        AND id = ANY(ARRAY(SELECT oldest_id FROM chosen WHERE overtaking_id IS NULL))
""")

# A turn that waits out an outage makes way for a new message. A member's turn goes back to waiting,
# and the handover that this leaves has `_PROMOTE` pick the new one. A check-in is dropped.
_STEP_ASIDE = text(f"""
    WITH in_the_way AS (
        SELECT id, queue FROM botworker.turns postponed
        WHERE state = 'ready' AND due_at > now() AND outages > 0
            AND (SELECT true FROM botworker.turns
                 WHERE conversation = postponed.conversation AND bot_id = postponed.bot_id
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

# Scheduled turns get at most half the slots of workers that also chat, so a reply finds one free.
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

_QUEUE = database.Statement(f"""
    WITH scheduled AS (
        SELECT id, queue, 1 AS position {_SCHEDULED_READY} ORDER BY due_at, id
        LIMIT CASE WHEN EXISTS (SELECT {_SCHEDULED_READY})
            THEN greatest(({_SCHEDULED_ROOM}), 0) ELSE 0 END
        FOR NO KEY UPDATE SKIP LOCKED
    ), picked AS (
        ({_CHAT_TURNS}) UNION ALL SELECT * FROM scheduled
    ), marked AS (
        UPDATE botworker.turns SET state = 'queued', queued_at = now()
        WHERE id = ANY(ARRAY(SELECT id FROM picked))
    )
    SELECT id, queue, position, CAST(extract(epoch FROM now()) AS float8)
    FROM picked ORDER BY position, id
""")


@dataclass(frozen=True)
class Ticket:
    """A turn to publish. One at `position` 0 is a chat turn of a bot with no other queued."""

    turn_id: int
    queue: str
    position: int
    queued_at: float


def advance(roster: Roster) -> tuple[list[Ticket], bool]:
    """Admit new events and mark the turns that can run. Also says whether more is waiting."""
    with database.connect() as db:
        rows = _LOOK.all(db, {"activities": list(installed_activities()), "batch": BATCH})
        events, is_quiet = [row for row in rows if row.id], not rows[0].has_turns_to_move
        if events:
            roster.update(db, rows[0].roster_version)
        elif is_quiet:
            return [], False
        turns = _turns_for(events, roster)
        is_alone = is_quiet and len(events) == len(turns) == 1
        if is_alone and (started := _START_ALONE.first(db, turns[0])):
            return [Ticket(*started)], False
    with database.transaction() as db:
        _BEGIN.all(db)
        if events:
            _CREATE.all(db, {"ids": [row.id for row in events], "turns": json.dumps(turns)})
        _PROMOTE.all(db)
        tickets = [Ticket(*row) for row in _QUEUE.all(db)]
    return tickets, len(events) == BATCH or any(t.position == WINDOW - 1 for t in tickets)


def _turns_for(events: list[Any], roster: Roster) -> list[dict[str, Any]]:
    """One for each bot that an event concerns."""
    chats = {chat.type for chat in chat_activities().values()}
    return [
        {
            "inbox_id": row.id,
            "bot_id": addressee.bot_id,
            "activity": activity.type,
            "conversation": addressee.conversation,
            "sender": addressee.sender,
            # A chat message is read from its own table, so that it is stored only once.
            "text": None if row.activity in chats else row.text or None,
        }
        for row in events
        for activity in installed_activities().values()
        # A dry run is not offered to other activities, whose `handle` may have effects of its own.
        if row.activity == activity.type
        or (row.activity == activity.listens_to and row.mode == Mode.NORMAL)
        for addressee in _route(activity, Event(row.key, row.payload, row.text), roster)
    ]


def _route(activity: Activity, event: Event, roster: Roster) -> list[Addressee]:
    try:
        addressees = list(activity.route(event, roster))
        if not all(isinstance(one, Addressee) for one in addressees):
            raise TypeError("route must yield instances of botworker.Addressee")
        return addressees
    except Exception:  # Kept, the event would stop the listener again and again.
        log.exception("event_not_routed", activity=activity.type, key=event.key)
        return []


def make_way_for_new_messages() -> None:
    """So that a command, or a message of someone in crisis, does not wait for an outage to end."""
    with database.connect() as db:
        db.execute(_STEP_ASIDE)
