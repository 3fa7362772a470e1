"""Giving a bot a person's answer: keeping it, closing its gaps, and telling those who asked."""

from dataclasses import replace

from sqlalchemy import Connection, text

from botworker.activities.posts import Origin, post_back, require_way_back
from botworker.bots.languages import speaking_as
from botworker.bots.store import get_bot
from botworker.core.bot import bot_in
from botworker.core.errors import NotFound
from botworker.core.language import N_, tr
from botworker.core.registry import chats_by_type
from botworker.core.turn import Undeliverable
from botworker.knowledge import gap_groups
from botworker.knowledge.answers import store
from botworker.knowledge.answers.store import Changes, Credit, SavedAnswer, Words
from botworker.knowledge.gap_sorting import gaps_asking

NOW_ANSWERED = N_(
    "You asked me something that I could not answer. The team has now given me this:\n\n"
    "**{question}**\n\n{answer}"
)

_WAITING = text("""
    SELECT g.id, person, bot_id, activity, event FROM botworker.knowledge_gaps g
    WHERE answer_id = :id AND event IS NOT NULL ORDER BY g.id DESC FOR UPDATE
""")
_TOLD = text("""
    UPDATE botworker.knowledge_gaps SET event = NULL WHERE answer_id = :id AND person = ANY(:people)
""")
_BOT_NAME = text("SELECT username FROM users u JOIN ai_bots b ON u.id = b.user_id WHERE b.id = :id")


def teach(
    db: Connection,
    base: str,
    words: Words,
    credit: Credit,
    *,
    gap: int | None = None,
    with_private: bool = True,
) -> SavedAnswer:
    """Call it in a transaction. `gap` is a group that the answer closes, whatever its wording."""
    base = base.lower()
    members = gap_groups.members_of(db, base, gap, with_private=with_private) if gap else []
    asked_by = credit.asked_by or gap_groups.asker_of(db, members, words.question)
    draft = store.add_draft(db, base, words, replace(credit, asked_by=asked_by))
    saved = store.keep_draft(db, base, draft)
    gap_groups.close_as_answered(db, members, saved.id)
    return _closing_its_gaps(db, saved)


def keep_draft(db: Connection, base: str, id: int) -> SavedAnswer:
    return _closing_its_gaps(db, store.keep_draft(db, base, id))


def revise(db: Connection, base: str, id: int, changes: Changes) -> SavedAnswer:
    return _closing_its_gaps(db, store.change_answer(db, base, id, changes))


def tell_askers(db: Connection, saved: SavedAnswer) -> int:
    """Each hears once, where they last asked. Returns how many are told.

    Someone whom the bot cannot reach just now goes on waiting.
    """
    told: set[str] = set()
    for gap in db.execute(_WAITING, {"id": saved.id}).all():
        origin = Origin(gap.bot_id, gap.activity, gap.event)
        if gap.person not in told and _can_reach(db, origin):
            why = f"saved answer {saved.id} answers what the member asked"
            with speaking_as(db, gap.bot_id):
                words = tr(NOW_ANSWERED, question=saved.question or "…", answer=saved.answer)
            post_back(db, origin, words, key=f"gap:{gap.id}", why=why)
            told.add(gap.person)
    db.execute(_TOLD, {"id": saved.id, "people": list(told)})
    return len(told)


def _closing_its_gaps(db: Connection, saved: SavedAnswer) -> SavedAnswer:
    gap_groups.close_as_answered(db, gaps_asking(db, saved.base, saved.question), saved.id)
    return store.get_answer(db, saved.base, saved.id)


def _can_reach(db: Connection, origin: Origin) -> bool:
    if origin.activity not in chats_by_type():
        return False
    try:
        bot = get_bot(db, db.scalar(_BOT_NAME, {"id": origin.bot_id}) or "")
        require_way_back(db, bot_in(bot)[0], origin)
    except (NotFound, Undeliverable):
        return False
    return True
