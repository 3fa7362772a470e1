"""Which of a feed's items are new, although feeds drop, reuse and regenerate their ids."""

import hashlib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from botworker.activities.announcements.feed_items import Item

# How many items may be posted on no other evidence when nothing in the feed is recognised.
UNPROVEN_ITEMS = 5


@dataclass(frozen=True)
class Marked:
    """An item with the digests by which it is remembered."""

    item: Item
    id: str
    whole: str
    likenesses: tuple[str, ...]
    """Another item could have one of these too, so they count only once the ids have changed."""

    @property
    def marks(self) -> tuple[str, ...]:
        return self.id, self.whole, *self.likenesses


def marked(items: Sequence[Item]) -> list[Marked]:
    ids, links = Counter(item.id for item in items), Counter(item.link for item in items)
    found: dict[str, Marked] = {}
    for item in items:
        whole = _digest("whole", item.link, item.title, item.date)
        # Some feeds give all their items one id, or one link.
        own_id = item.id if ids[item.id] == 1 else ""
        own_link = item.link if links[item.link] == 1 < len(items) else ""
        id = _digest("id", own_id or own_link) if own_id or own_link else whole
        likenesses = [
            _digest("page", item.link, item.title),
            _digest("post", item.title, item.date),
        ]
        likenesses += [_digest("link", own_link)] if own_link else []
        found.setdefault(whole, Marked(item, id, whole, tuple(likenesses)))
    return list(found.values())


def new_among(
    items: Sequence[Marked], known: Collection[str], newest: datetime | None
) -> tuple[list[Marked], int]:
    """Those to post, and how many are held back. `newest` is the latest date seen before."""
    new = [one for one in items if one.id not in known and one.whole not in known]
    if not any(one.id in known for one in items):
        new = [one for one in new if not any(mark in known for mark in one.likenesses)]
    if len(new) < len(items) or len(new) <= UNPROVEN_ITEMS:
        return new, 0
    # Either the feed is very busy or it was rebuilt. A rebuild gives old dates, or one for all.
    dates = Counter(one.item.date for one in new)
    later = [
        one
        for one in new
        if (date := one.item.date) and newest and date > newest and dates[date] <= UNPROVEN_ITEMS
    ]
    return later, len(new) - len(later)


def _digest(*parts: object) -> str:
    joined = "\0".join(map(str, parts)).encode(errors="replace")
    return hashlib.sha256(joined).hexdigest()[:24]
