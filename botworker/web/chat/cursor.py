"""How far a reader has got in the chat's messages.

Ids are drawn at INSERT and appear at COMMIT, so the highest id alone would lose a message that
commits late. A cursor also lists the gaps below it.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from botworker.core.errors import Invalid

LAST_ID = 2**31 - 1
# A rollback leaves a gap for good, so old ones are given up.
MAX_GAPS = 32
MAX_GAP_AGE_IDS = 10_000

Span = tuple[int, int]


@dataclass(frozen=True)
class Cursor:
    """Every id up to `high` has been read, except those in `gaps`."""

    high: int = 0
    gaps: tuple[Span, ...] = ()

    @classmethod
    def parse(cls, written: str) -> Self:
        if re.fullmatch(rf"[0-9]{{1,10}}(_[0-9]{{1,10}}-[0-9]{{1,10}}){{0,{MAX_GAPS}}}", written):
            high, *ends = map(int, re.split("[_-]", written))
            gaps = tuple(zip(ends[::2], ends[1::2], strict=True))
            starts_and_stops = [n for first, last in gaps for n in (first, last + 1)]
            in_order = [*starts_and_stops, high + 1, LAST_ID + 1]
            if in_order == sorted(in_order):
                return cls(high, gaps)
        raise Invalid({"after": "must be an event's id or a message's id"})

    def __str__(self) -> str:
        return "_".join([str(self.high), *(f"{first}-{last}" for first, last in self.gaps)])

    def __contains__(self, message_id: int) -> bool:
        return not any(first <= message_id <= last for first, last in self.unread)

    @property
    def unread(self) -> tuple[Span, ...]:
        return (*self.gaps, (self.high + 1, LAST_ID))

    def including(self, message_id: int) -> "Cursor":
        return self.union(Cursor(message_id, ((0, message_id - 1),)))

    def union(self, other: "Cursor") -> "Cursor":
        both = ((max(a, c), min(b, d)) for a, b in self.unread for c, d in other.unread)
        return _trimmed(max(self.high, other.high), both)

    def up_to(self, message_id: int) -> "Cursor":
        return _trimmed(min(self.high, message_id), self.gaps)


def _trimmed(high: int, unread: Iterable[Span]) -> Cursor:
    below = ((max(first, 1), min(last, high)) for first, last in unread)
    gaps = sorted((a, b) for a, b in below if a <= b and b > high - MAX_GAP_AGE_IDS)
    return Cursor(high, tuple(gaps[-MAX_GAPS:]))
