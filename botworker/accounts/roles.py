"""Who is a member, a moderator or an admin. On a board, the board says who its admins are."""

from sqlalchemy import Connection, text

from botworker.accounts.names import is_standalone
from botworker.core.errors import BotworkerError
from botworker.core.event import Role

# SQL for the role that a row of `users` named `holder` was given.
GIVEN_ROLE = f"""CASE WHEN holder.is_admin THEN '{Role.ADMIN}'
    WHEN EXISTS (SELECT FROM botworker.moderators WHERE user_id = holder.id) THEN '{Role.MODERATOR}'
    ELSE '{Role.MEMBER}' END"""


def role_sql(user_id: str) -> str:
    """SQL for the role with which a user acts now. A disabled or deleted user has no rights."""
    return f"""coalesce(
        (SELECT {GIVEN_ROLE} FROM users holder WHERE holder.id = {user_id} AND holder.is_active),
        '{Role.MEMBER}')"""


def given_role(db: Connection, user_id: int) -> Role:
    """It is kept while the user is disabled."""
    query = text(f"SELECT {GIVEN_ROLE} FROM users holder WHERE id = :id")
    return Role(db.scalar(query, {"id": user_id}))


def role_of(db: Connection, user_id: int) -> Role:
    return Role(db.scalar(text(f"SELECT {role_sql(':id')}"), {"id": user_id}))


def set_role(db: Connection, user_id: int, role: Role) -> None:
    """Call it in a transaction. It holds from the user's next request or message."""
    who = {"id": user_id, "is_admin": role is Role.ADMIN}
    was_admin = db.scalar(text("SELECT is_admin FROM users WHERE id = :id"), who)
    if bool(was_admin) != who["is_admin"]:
        if not is_standalone(db):
            raise BotworkerError("The BinktermPHP board says who is an admin. Change that there.")
        db.execute(text("UPDATE users SET is_admin = :is_admin WHERE id = :id"), who)
    if role is Role.MODERATOR:
        db.execute(
            text("INSERT INTO botworker.moderators VALUES (:id) ON CONFLICT DO NOTHING"), who
        )
    else:
        db.execute(text("DELETE FROM botworker.moderators WHERE user_id = :id"), who)
