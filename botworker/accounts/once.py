"""Doing something once for a key, however often it is asked for."""

from collections.abc import Callable

from sqlalchemy import Connection, text

_CLAIM = text("INSERT INTO botworker.done_once VALUES (:user_id, :key) ON CONFLICT DO NOTHING")
_THIS = "WHERE user_id = :user_id AND key = :key"


def once(db: Connection, user_id: int, key: str | None, action: Callable[[], object]) -> int | None:
    """Call it in a transaction. It returns the first action's result, if that is a number."""
    this = {"user_id": user_id, "key": (key or "")[:300]}
    if key and not db.execute(_CLAIM, this).rowcount:
        earlier: int | None = db.scalar(
            text(f"SELECT result FROM botworker.done_once {_THIS}"), this
        )
        return earlier
    result = done if isinstance(done := action(), int) else None
    if key and result is not None:
        db.execute(
            text(f"UPDATE botworker.done_once SET result = :r {_THIS}"), this | {"r": result}
        )
    return result
