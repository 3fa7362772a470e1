"""Where one can chat, who is there, and which bots are at work."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, text

from botworker.bots.store import list_bots
from botworker.budget.caps import Scope, standings
from botworker.core.event import local_person
from botworker.core.registry import installed_activities
from botworker.platforms.local.activity import LocalChat

# A deleted bot leaves its system user behind. A board has system users of other kinds too.
IS_BOT = """(EXISTS (SELECT FROM ai_bots WHERE user_id = u.id)
    OR (u.is_system AND (SELECT owns_chat_tables FROM botworker.installation))) AS is_bot"""

# An open page renews seen_at once a minute.
_ONLINE = text(f"""
    SELECT u.id AS user_id, u.username, {IS_BOT} FROM users u
    WHERE u.id IN (
        SELECT user_id FROM ai_bots WHERE is_active
        UNION SELECT c.user_id FROM botworker.credentials c JOIN users p ON p.id = c.user_id
        WHERE p.is_active AND c.kind = 'session' AND c.seen_at > now() - interval '2 minutes'
    ) ORDER BY is_bot DESC, lower(u.username), u.id LIMIT :limit OFFSET :offset
""")

_PARTNERS = text(f"""
    SELECT u.id AS user_id, u.username, {IS_BOT} FROM users u JOIN (
        (SELECT id, to_user_id AS partner FROM chat_messages
         WHERE from_user_id = :id AND to_user_id IS NOT NULL ORDER BY id DESC LIMIT 2000)
        UNION ALL
        (SELECT id, from_user_id FROM chat_messages
         WHERE to_user_id = :id ORDER BY id DESC LIMIT 2000)
    ) dm ON dm.partner = u.id
    GROUP BY u.id ORDER BY max(dm.id) DESC LIMIT :limit OFFSET :offset
""")

# One branch for each state's partial index. A waiting turn stands behind one of these.
_UNFINISHED = " UNION ALL ".join(
    f"(SELECT id, bot_id, event, state, failing_since FROM botworker.turns WHERE state = '{state}'"
    " AND activity = 'local_chat' AND mode = 'normal' AND outcome IS NULL LIMIT 1000)"
    for state in ("ready", "queued", "running")
)
_WORKING = text(f"""
    SELECT t.id, u.id AS user_id, u.username, CAST(event ->> 'room_id' AS integer) AS room_id,
        CAST(event ->> 'from_user_id' AS integer) AS asker_id, state = 'running' AS is_running,
        failing_since IS NOT NULL AS is_retrying
    FROM ({_UNFINISHED}) t JOIN ai_bots b ON b.id = t.bot_id JOIN users u ON u.id = b.user_id
    ORDER BY u.id, room_id, t.id
""")
_HANDED_OVER = text("""
    SELECT bot_id FROM botworker.handovers
    WHERE person = :person AND place = :person AND ends_at > now()
""")


def _only_if_set(description: str) -> Any:
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Ban(BaseModel):
    reason: str | None
    until: datetime | None


class Room(BaseModel):
    id: int
    name: str
    description: str | None
    ban: Ban | None = _only_if_set("Set if you may read the room, but not post in it.")


class User(BaseModel):
    user_id: int
    username: str
    is_bot: bool
    name: str | None = _only_if_set("A bot's display name, if that is not its username.")
    has_threads: bool | None = _only_if_set("The bot keeps a thread with each member.")
    unavailable: Literal["off", "deleted", "budget", "daily_limit", "handed_over"] | None = Field(
        None, description="Why a bot cannot answer the viewer.", exclude_if=lambda why: why is None
    )


class Work(BaseModel):
    """A bot that owes a reply, in a room or to one user."""

    user_id: int
    username: str
    room_id: int | None
    to_user_id: int | None
    is_retrying: bool = False
    """Its model is failing, and it keeps trying."""
    turn_id: int | None = None
    """The turn that answers the viewer's own message, which they can stop."""


@dataclass(frozen=True)
class OpenTurn:
    id: int
    user_id: int
    username: str
    room_id: int | None
    asker_id: int
    is_running: bool
    is_retrying: bool


def rooms(db: Connection, viewer: int, limit: int, offset: int) -> list[Room]:
    query = text("""
        SELECT id, name, description, (
            SELECT json_build_object('reason', reason, 'until', CAST(expires_at AS timestamptz))
            FROM chat_room_bans WHERE room_id = r.id AND user_id = :viewer
                AND (expires_at IS NULL OR expires_at > now()) LIMIT 1
        ) AS ban
        FROM chat_rooms r WHERE is_active ORDER BY id LIMIT :limit OFFSET :offset
    """)
    values = {"viewer": viewer, "limit": limit, "offset": offset}
    return [Room(**row) for row in db.execute(query, values).mappings()]


def named(db: Connection, words: str) -> list[User]:
    """People and bots, online or not."""
    query = text(f"""
        SELECT u.id AS user_id, u.username, {IS_BOT} FROM users u
        LEFT JOIN ai_bots b ON b.user_id = u.id
        WHERE coalesce(b.is_active, u.is_active AND NOT u.is_system)
            AND strpos(lower(concat(u.username, ' ', b.name)), lower(:words)) > 0
        ORDER BY length(u.username), u.username LIMIT 10
    """)
    return [User(**r) for r in db.execute(query, {"words": words.removeprefix("@")}).mappings()]


def online(db: Connection, limit: int, offset: int) -> list[User]:
    return [User(**r) for r in db.execute(_ONLINE, {"limit": limit, "offset": offset}).mappings()]


def partners(db: Connection, user_id: int, limit: int, offset: int) -> list[User]:
    """Those with whom the user has lately exchanged DMs, newest first."""
    values = {"id": user_id, "limit": limit, "offset": offset}
    return [User(**row) for row in db.execute(_PARTNERS, values).mappings()]


def with_availability(db: Connection, viewer: int, users: list[User]) -> list[User]:
    shown = {user.user_id: user for user in users if user.is_bot}
    bots = [bot for bot in list_bots(db) if bot["user_id"] in shown] if shown else []
    person = str(local_person(viewer))
    quiet = set(db.scalars(_HANDED_OVER, {"person": person}))
    for bot, standing in zip(bots, standings(db, bots, person), strict=True):
        user, chat = shown.pop(bot["user_id"]), bot["activities"].get(LocalChat.type, {})
        user.name = None if bot["name"] == user.username else bot["name"]
        user.has_threads = LocalChat().has_threads(chat.get("config_json")) or None
        if not (bot["is_active"] and any(map(_hears_the_chat, bot["activities"].items()))):
            user.unavailable = "off"
        elif bot["id"] in quiet:
            user.unavailable = "handed_over"
        elif cap := standing.blocked_by:
            is_daily = cap.scope is Scope.MEMBER and not standing.is_for_good
            user.unavailable = "daily_limit" if is_daily else "budget"
    for user in shown.values():
        user.unavailable = "deleted"
    return users


def _hears_the_chat(entry: tuple[str, Any]) -> bool:
    kind, row = entry
    listens_to = getattr(installed_activities().get(kind), "listens_to", None)
    return bool(row["is_enabled"]) and LocalChat.type in (kind, listens_to)


def open_turns(db: Connection) -> list[OpenTurn]:
    return [OpenTurn(*row) for row in db.execute(_WORKING)]


def work_seen_by(user_id: int, turns: list[OpenTurn]) -> list[Work]:
    """One for each bot and place. With threads, a bot can have several turns in one room."""
    seen: dict[tuple[int, int | None], Work] = {}
    for turn in turns:
        if turn.room_id is None and turn.asker_id != user_id:
            continue
        place = {"room_id": turn.room_id, "to_user_id": None if turn.room_id else user_id}
        new = Work.model_validate({"user_id": turn.user_id, "username": turn.username} | place)
        work = seen.setdefault((turn.user_id, turn.room_id), new)
        work.is_retrying |= turn.is_retrying
        work.turn_id = turn.id if turn.asker_id == user_id else work.turn_id
    return list(seen.values())
