"""The links at the top of every page: who sees each, and how much waits behind it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from botworker import database
from botworker.core.event import Role
from botworker.knowledge.answers.store import count_to_review
from botworker.open_questions.records import count_pending
from botworker.platforms.places.requests import count_requests
from botworker.staff.approvals.records import count_for_staff
from botworker.staff.flags import review
from botworker.staff.handovers import records as handovers

EVERYONE = frozenset(Role)
STAFF = frozenset({Role.MODERATOR, Role.ADMIN})
ADMINS = frozenset({Role.ADMIN})


@dataclass(frozen=True)
class Link:
    path: str
    label: str
    roles: frozenset[Role]
    count_open: Callable[[Connection], int] | None = None
    """How many things there wait for a person. It runs for every page, so keep it cheap."""


SECTIONS = {
    "Chat": (Link("/chat", "Chat", EVERYONE),),
    "Bots": (
        Link("/admin/bots", "Bots", ADMINS),
        Link("/admin/knowledge", "Knowledge", ADMINS),
        Link("/admin/reminders", "Reminders", ADMINS),
    ),
    "Moderation": (
        Link("/admin/handovers", "Handovers", STAFF, handovers.count_open),
        Link("/admin/approvals", "Approvals", STAFF, count_for_staff),
        Link("/admin/drafts", "Drafts", STAFF, count_pending),
        Link("/admin/flags", "Flags", STAFF, review.count_open),
        Link("/admin/answers", "Answers", STAFF, count_to_review),
        Link("/admin/places", "Places", ADMINS, count_requests),
        Link("/admin/blocks", "Blocks", STAFF),
    ),
    "Reports": (
        Link("/admin/status", "Status", ADMINS),
        Link("/admin/insights", "Insights", STAFF),
        Link("/admin/turns", "Turns", ADMINS),
        Link("/admin/costs", "Costs", ADMINS),
    ),
    "Site": (
        Link("/admin/users", "Users", ADMINS),
        Link("/admin/rooms", "Rooms", ADMINS),
        Link("/admin/tokens", "API", ADMINS),
    ),
}


def links_for(role: Role) -> list[Link]:
    return [link for links in SECTIONS.values() for link in links if role in link.roles]


def sections_for(role: Role) -> Mapping[str, Sequence[Link]]:
    """An admin has too many links for one row. The others get each of theirs by itself."""
    return SECTIONS if role is Role.ADMIN else {link.label: [link] for link in links_for(role)}


def count_open(role: Role) -> dict[str, int]:
    """By the path of each link that counts something."""
    with database.connect() as db:
        return {link.path: link.count_open(db) for link in links_for(role) if link.count_open}
