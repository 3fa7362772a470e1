"""A new bot under a deleted one's username gets its user, and with that its members' DMs."""

from sqlalchemy import Connection, text

_RECORD = text("""
    INSERT INTO botworker.inheritances SELECT :id, (SELECT coalesce(max(id), 0) FROM chat_messages)
    WHERE EXISTS (SELECT FROM chat_messages WHERE to_user_id = :user_id)
        OR EXISTS (SELECT FROM botworker.threads WHERE bot_user_id = :user_id)
""")
_SET_ASIDE = text("""
    UPDATE botworker.threads SET conversation = 'before:' || :id || ':' || conversation
    WHERE bot_user_id = :user_id AND NOT conversation ^@ 'before:'
""")
_TAKE_BACK = text("""
    UPDATE botworker.threads old SET conversation = substr(conversation, length(:prefix) + 1)
    WHERE bot_user_id = :user_id AND conversation ^@ :prefix AND NOT EXISTS (
        SELECT FROM botworker.threads
        WHERE bot_user_id = :user_id AND :prefix || conversation = old.conversation)
""")


def start_afresh(db: Connection, bot_id: int, user_id: int) -> None:
    """Nothing is deleted. The earlier DMs and threads only stay out of the new bot's prompts."""
    if db.execute(_RECORD, {"id": bot_id, "user_id": user_id}).rowcount:
        db.execute(_SET_ASIDE, {"id": str(bot_id), "user_id": user_id})


def take_back_threads(db: Connection, bot_id: int, user_id: int) -> None:
    """For those members who have not begun a new one."""
    db.execute(_TAKE_BACK, {"prefix": f"before:{bot_id}:", "user_id": user_id})
