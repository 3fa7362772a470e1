"""The limit on how many posts a bot makes unasked in an hour."""

from sqlalchemy import Connection, text

from botworker import database
from botworker.core.turn import Turn, Wait

WAITS_FOR_LIMIT = "the bot has reached its limit of unasked posts"

_LOCK = text("SELECT pg_advisory_xact_lock(hashtext('botworker.unasked_posts'), :bot_id)")
# A dry run has a count of its own: it shows the real pace, and holds up no real post.
_SECONDS_TO_WAIT = text("""
    SELECT extract(epoch FROM posted_at + interval '1 hour' - clock_timestamp())
    FROM botworker.unasked_posts
    WHERE bot_id = :bot_id AND is_rehearsal = :is_rehearsal AND turn_id <> :turn_id
        AND posted_at > clock_timestamp() - interval '1 hour'
    ORDER BY posted_at DESC OFFSET :limit - 1 LIMIT 1
""")
_COUNT_IN = text("""
    INSERT INTO botworker.unasked_posts (turn_id, bot_id, is_rehearsal)
    VALUES (:turn_id, :bot_id, :is_rehearsal)
    ON CONFLICT (turn_id) DO UPDATE
    SET posted_at = clock_timestamp(), is_rehearsal = excluded.is_rehearsal
""")
_WAITING = text(f"""
    SELECT DISTINCT bot_id FROM botworker.turns
    WHERE state IN ('ready', 'queued', 'running') AND queue = 'scheduled'
        AND reason ^@ '{WAITS_FOR_LIMIT}'
""")


def count_post(turn: Turn) -> None:
    """Raises `Wait` if the turn's post would be one too many. Its paid answer is kept meanwhile."""
    if turn.is_dry_run:
        return
    limit = turn.settings.unasked_posts_per_hour
    values = {"bot_id": turn.bot.id, "turn_id": turn.id, "is_rehearsal": turn.is_rehearsal}
    with database.transaction() as db:
        db.execute(_LOCK, values)
        if (seconds := db.scalar(_SECONDS_TO_WAIT, values | {"limit": limit})) is not None:
            reason = f"{WAITS_FOR_LIMIT}, {limit} an hour"
            raise Wait(reason, float(seconds))
        db.execute(_COUNT_IN, values)


def bots_holding_back(db: Connection) -> set[int]:
    """Those with a post that waits for the limit."""
    return set(db.scalars(_WAITING))
