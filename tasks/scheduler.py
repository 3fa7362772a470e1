"""Beat's scheduler: Celery's periodic tasks, and the bots' schedules in the database."""

from functools import cached_property
from typing import Any

import structlog
from celery.beat import Scheduler

from botworker import database
from botworker.activities.announcements.feed_clock import LEASE_SECONDS, FeedClock
from botworker.built_in_tools.reminders import ANY_REMINDER_DUE, fire_due_reminders
from botworker.engine.schedules.sync import outdate_all
from botworker.engine.schedules.tick import ANY_SCHEDULE_TO_HANDLE, BATCH, tick
from botworker.knowledge.bases.schedule import NEXT_BASE_DUE, Refresher
from botworker.staff.handovers.answering import ANY_HANDOVER_OVERDUE, close_overdue
from tasks.application import POLL_FEED

log = structlog.get_logger()

TICK_SECONDS = 0.5

# With nothing due, this is all that a tick asks of Postgres.
_WHAT_IS_DUE = database.Statement(f"""
    SELECT {ANY_SCHEDULE_TO_HANDLE} AS schedules, {ANY_REMINDER_DUE} AS reminders,
        {ANY_HANDOVER_OVERDUE} AS handovers, {NEXT_BASE_DUE} AS base, roster_version
    FROM botworker.installation
""")


class DatabaseScheduler(Scheduler):
    """It makes turns itself, not through a task, so that busy workers cannot make it late.

    Nothing is kept in a file: the periodic tasks are idempotent, and schedules are in Postgres.
    """

    _has_read_all = False

    # Celery's own producer would block until Redis is back. Without one, each task borrows one.
    producer: Any = None

    @cached_property
    def _refresher(self) -> Refresher:
        return Refresher()

    @cached_property
    def _feeds(self) -> FeedClock:
        return FeedClock()

    def _hand_out_feeds(self, roster_version: int) -> None:
        for feed_id in self._feeds.due(roster_version):
            try:
                self.app.send_task(POLL_FEED, [feed_id], expires=LEASE_SECONDS, retry=False)
            except Exception as error:  # Redis is away. The feed is due again when its lease ends.
                log.warning("feed_not_handed_out", cause=type(error).__name__)
                return

    def tick(self, *args: Any, **kwargs: Any) -> float:
        with database.outage_logged():
            with database.connect() as db:
                if not self._has_read_all:
                    outdate_all(db)
                    self._has_read_all = True
                due = _WHAT_IS_DUE.first(db, {})
            while due.schedules and tick() == BATCH:
                pass
            if due.reminders:
                fire_due_reminders()
            if due.handovers:
                close_overdue()
            self._refresher.tick(due.base)
            self._hand_out_feeds(due.roster_version)
            return min(super().tick(*args, **kwargs), TICK_SECONDS)
        return 4 * TICK_SECONDS
