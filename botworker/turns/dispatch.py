"""Choosing which turns go to the workers next."""

from dataclasses import dataclass

from sqlalchemy import text

from botworker import database
from botworker.bots.roster import Roster
from botworker.turns import intake

# How many of one bot's turns may wait in a queue. The rest of a backlog waits in Postgres,
# so that other bots never stand behind it.
WINDOW = 64

# Listeners take turns, or one could miss a handover for a turn that the other has not committed.
# The commit need not wait for the disk: if a crash undoes it, the inbox rows are back too.
_BEGIN = text("""
    SELECT pg_advisory_xact_lock(hashtext('botworker.dispatch')),
        set_config('synchronous_commit', 'off', true)
""")

# The oldest waiting turn of each conversation that has changed and has none under way.
_PROMOTE = text("""
    WITH changed AS (DELETE FROM botworker.handovers RETURNING conversation, bot_id)
    UPDATE botworker.turns SET state = 'ready', due_at = now()
    WHERE id = ANY(ARRAY(
        SELECT (SELECT id FROM botworker.turns
                WHERE conversation = c.conversation AND bot_id = c.bot_id AND state = 'waiting'
                ORDER BY id LIMIT 1)
        FROM changed c
        WHERE (SELECT true FROM botworker.turns
               WHERE conversation = c.conversation AND bot_id = c.bot_id
                   AND state IN ('ready', 'queued', 'running')) IS NULL
    ))
""")

# `lanes` skips through the index from one (queue, bot) to the next, whatever their backlog.
# With the window as a parameter, Postgres would plan this anew each time.
_QUEUE = text(f"""
    WITH RECURSIVE lanes AS (
        (SELECT queue, bot_id FROM botworker.turns WHERE state = 'ready'
         ORDER BY queue, bot_id LIMIT 1)
        UNION ALL
        SELECT next.* FROM lanes, LATERAL (
            SELECT queue, bot_id FROM botworker.turns
            WHERE state = 'ready' AND (queue, bot_id) > (lanes.queue, lanes.bot_id)
            ORDER BY queue, bot_id LIMIT 1
        ) next
    ), picked AS (
        SELECT due.id, lanes.queue, ahead.turns - 1 + row_number() OVER (
            PARTITION BY lanes.queue, lanes.bot_id ORDER BY due.due_at, due.id) AS position
        FROM lanes,
        LATERAL (
            SELECT count(*) AS turns FROM botworker.turns
            WHERE state = 'queued' AND queue = lanes.queue AND bot_id = lanes.bot_id
        ) ahead,
        LATERAL (
            SELECT id, due_at FROM botworker.turns
            WHERE state = 'ready' AND queue = lanes.queue AND bot_id = lanes.bot_id
                AND due_at <= now()
            ORDER BY due_at, id LIMIT greatest({WINDOW} - ahead.turns, 0)
            FOR NO KEY UPDATE SKIP LOCKED
        ) due
    ), marked AS (
        UPDATE botworker.turns SET state = 'queued', queued_at = now()
        WHERE id = ANY(ARRAY(SELECT id FROM picked))
    )
    SELECT id, queue, position, CAST(extract(epoch FROM now()) AS float8)
    FROM picked ORDER BY position, id
""")


@dataclass(frozen=True)
class Ticket:
    """A turn to publish. `position` is how many of its bot's turns are queued ahead of it."""

    turn_id: int
    queue: str
    position: int
    queued_at: float


def advance(roster: Roster) -> tuple[list[Ticket], bool]:
    """Admit new events and mark the turns that can run. Also says whether more is waiting."""
    with database.transaction() as db:
        db.execute(_BEGIN)
        events = intake.admit(db, roster)
        db.execute(_PROMOTE)
        tickets = [Ticket(*row) for row in db.execute(_QUEUE)]
    return tickets, events == intake.BATCH or any(t.position == WINDOW - 1 for t in tickets)
