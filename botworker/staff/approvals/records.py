"""Requests for a yes, as those who decide them read them."""

import json
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, text

from botworker.activities.posts import Origin
from botworker.core.bot import Approval
from botworker.core.errors import NotFound
from botworker.core.event import Person, Role
from botworker.core.language import tr
from botworker.core.turn import Turn


class State(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    DENIED = "denied"
    WITHDRAWN = "withdrawn"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    """Its turn ended, or its tool changed, before the call could start."""


@dataclass(frozen=True)
class Request:
    """A row of `botworker.approvals`."""

    id: int
    turn_id: int
    call_key: str
    step: int
    """The number of the call's entry in its turn's journal."""
    bot_id: int
    bot: str | None
    activity: str
    event: dict[str, Any] | None
    """None if the asker cannot be reached, or if nobody asked."""
    person: str | None
    username: str | None
    place: str
    place_name: str
    quota: str
    """Requests with the same one count against the same limits."""
    tool: str
    arguments: str
    """JSON, exactly as it is shown."""
    rule: Approval
    is_for_staff: bool
    """Moderators are asked. Otherwise the asker confirms, and moderators do not see it."""
    state: str
    reason: str | None
    decided_by: str | None
    decider_name: str | None
    decided_at: datetime | None
    is_announced: bool
    created_at: datetime
    expires_at: datetime
    seconds_left: float

    @property
    def origin(self) -> Origin | None:
        return Origin(self.bot_id, self.activity, self.event) if self.event else None

    def is_visible_to(self, person: Person) -> bool:
        is_theirs = self.person == str(person)
        return person.role is Role.ADMIN or is_theirs or self.is_for_staff

    def described(self) -> dict[str, Any]:
        """For scripts."""
        return {name: getattr(self, name) for name in _PUBLIC} | {
            "place": self.place_name,
            "arguments": json.loads(self.arguments),
            "approval": "moderator" if self.is_for_staff else "member",
        }


_PUBLIC = (
    *("id", "state", "bot", "turn_id", "person", "username", "tool", "reason"),
    *("decided_by", "decider_name", "decided_at", "created_at", "expires_at"),
)

COLUMNS = """a.*, CAST(extract(epoch FROM expires_at - now()) AS float8) AS seconds_left,
    (SELECT u.username FROM ai_bots b JOIN users u ON u.id = b.user_id WHERE b.id = a.bot_id) AS bot
"""
_VISIBLE = "(:sees_all OR is_for_staff OR person = :viewer)"
_COUNT = text(f"SELECT count(*) FROM botworker.approvals WHERE state = 'pending' AND {_VISIBLE}")
# A post that is still on its way counts as delivered.
_UNSEEN = """state = 'pending' AND is_for_staff AND NOT EXISTS (
    SELECT FROM botworker.turns t
    WHERE (event_key, activity, bot_id) = ('approval:' || a.id || ':staff:0', 'post', a.bot_id)
        AND coalesce(outcome, 'replied') = 'replied'
) ORDER BY id LIMIT 20"""


def requests_where(db: Connection, condition: str, **values: Any) -> list[Request]:
    query = text(f"SELECT {COLUMNS} FROM botworker.approvals a WHERE {condition}")
    return [Request(**row) for row in db.execute(query, values).mappings()]


def get_request(db: Connection, id: int, viewer: Person | None = None) -> Request:
    found = requests_where(db, "id = :id", id=id) if 0 < id < 2**63 else []
    if not found or (viewer and not found[0].is_visible_to(viewer)):
        raise NotFound(tr("There is no request {id}.", id=id))
    return found[0]


def requests_of_turn(db: Connection, turn_id: int) -> list[Request]:
    return requests_where(db, "turn_id = :id ORDER BY id", id=turn_id)


def pending_for(db: Connection, turn: Turn) -> list[Request]:
    """What the turn's member has asked its bot for earlier, before the same audience."""
    theirs = """quota = :person AND created_at > now() - interval '1 day' AND state = 'pending'
        AND bot_id = :bot_id AND place = :place AND turn_id <> :turn_id ORDER BY id"""
    here = {"bot_id": turn.bot.id, "place": turn.audience, "turn_id": turn.id}
    return requests_where(db, theirs, person=turn.sender, **here)


def list_requests(
    db: Connection, viewer: Person, *, closed: bool = False, limit: int = 1000
) -> list[Request]:
    """Those that wait, the oldest first, or those that are closed, the newest first."""
    which = "state <> 'pending' ORDER BY id DESC" if closed else "state = 'pending' ORDER BY id"
    return requests_where(db, f"{_VISIBLE} AND {which} LIMIT {limit:d}", **_seen_by(viewer))


def count_pending(db: Connection, viewer: Person) -> int:
    return int(db.scalar(_COUNT, _seen_by(viewer)))


def count_for_staff(db: Connection) -> int:
    return int(db.scalar(_COUNT, {"sees_all": False, "viewer": None}))


def unseen_by_staff(db: Connection) -> list[Request]:
    """The oldest requests that wait for a moderator, and that are in no staff place."""
    return requests_where(db, _UNSEEN)


def _seen_by(viewer: Person) -> dict[str, Any]:
    return {"sees_all": viewer.role is Role.ADMIN, "viewer": str(viewer)}
