"""Which bots want to hear what, and where, although nobody addresses them."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import structlog
from sqlalchemy import Connection

from botworker import database
from botworker.bots.roster import Listing, Roster
from botworker.core.errors import Invalid
from botworker.core.event import ChatEvent, Interest, Place
from botworker.core.registry import chat_activities, installed_activities

log = structlog.get_logger()

RETRY_SECONDS = 3


def interests_in(configs: Mapping[str, Any]) -> Iterator[tuple[str, Interest]]:
    """Those of one bot's enabled activities, each with the activity's type."""
    for kind, config in configs.items():
        activity = installed_activities().get(kind)
        try:
            wanted = list(activity.wants(config)) if activity else []
        except Invalid:  # `doctor` and the editor report the mistake.
            continue
        except Exception:  # One broken package must not stop the other bots.
            log.exception("interests_not_read", activity=kind)
            continue
        for one in wanted:
            if (chat := chat_activities().get(one.place.platform)) and not one.place.is_dm:
                yield kind, replace(one, place=chat.spelt(one.place))


def passing_interests(db: Connection) -> Iterator[tuple[int, str, Interest]]:
    """Those in no config, such as a handover's room, each with its bot's id and activity."""
    for kind, activity in installed_activities().items():
        for bot_id, one in activity.wanted_now(db):
            yield bot_id, kind, one


@dataclass(frozen=True)
class Watcher:
    bot: Listing
    activity: str
    interest: Interest


class Watching:
    """The interests of every active bot, as the listener holds them."""

    def __init__(self) -> None:
        self._bots: Mapping[int, Listing] | None = None
        self._by_place: dict[Place, list[Watcher]] = {}
        self._told: list[Interest] | None = None
        self._wanted: list[Interest] = []
        self._next_try = 0.0

    def follow(self, db: Connection, roster: Roster) -> None:
        if roster.by_id is not self._bots:
            self._bots, self._by_place = roster.by_id, defaultdict(list)
            for bot in roster.by_id.values():
                for kind, one in interests_in({k: bot.activities[k] for k in bot.switched_on}):
                    self._by_place[one.place].append(Watcher(bot, kind, one))
            for bot_id, kind, one in passing_interests(db):
                if (listed := roster.by_id.get(bot_id)) and listed.switched_on:
                    self._by_place[one.place].append(Watcher(listed, kind, one))
            self._wanted = [one.interest for some in self._by_place.values() for one in some]
        if self._told is not self._wanted and time.monotonic() >= self._next_try:
            self._tell_platforms(db)

    def _tell_platforms(self, db: Connection) -> None:
        try:
            for name, chat in chat_activities().items():
                chat.watch(db, [one for one in self._wanted if one.place.platform == name])
            self._told = self._wanted
        except database.ERRORS as error:  # Such as a table that someone has locked.
            if database.is_unavailable(error):
                raise
            log.warning("watching_postponed", cause=database.cause_of(error))
            self._next_try = time.monotonic() + RETRY_SECONDS

    def of(self, event: ChatEvent) -> list[Watcher]:
        """One for each bot and activity that wants the event."""
        found = {
            (one.bot.id, one.activity): one
            for place in (event.place, *event.within)
            for one in self._by_place.get(place, ())
            if event.kind in one.interest.kinds and event.bot_id in (None, one.bot.id)
        }
        return list(found.values())
