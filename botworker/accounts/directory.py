"""Looking through the people."""

from typing import Any

from sqlalchemy import Connection, text

from botworker.transports.accounts import LOCKED_PASSWORD

_PEOPLE = text("""
    SELECT id, username, is_admin, is_active, password_hash <> :locked AS has_password
    FROM users
    WHERE NOT is_system AND strpos(lower(username), lower(:containing)) > 0
        AND lower(username) > lower(:after)
    ORDER BY lower(username) LIMIT :limit
""")


def list_people(db: Connection, containing: str, after: str, limit: int) -> list[dict[str, Any]]:
    values = {"containing": containing, "after": after, "limit": limit, "locked": LOCKED_PASSWORD}
    return [dict(row) for row in db.execute(_PEOPLE, values).mappings()]
