"""Beat's scheduler: Celery's periodic tasks, and the bots' schedules in the database."""

from functools import cached_property
from typing import Any

from celery.beat import Scheduler

from botworker import database
from botworker.built_in_tools.reminders import fire_due_reminders
from botworker.engine.schedules.sync import outdate_all
from botworker.engine.schedules.tick import BATCH, tick
from botworker.knowledge.bases.schedule import Refresher

TICK_SECONDS = 0.5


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

    def tick(self, *args: Any, **kwargs: Any) -> float:
        with database.outage_logged():
            if not self._has_read_all:
                with database.connect() as db:
                    outdate_all(db)
                self._has_read_all = True
            while tick() == BATCH:
                pass
            fire_due_reminders()
            self._refresher.tick()
            return min(super().tick(*args, **kwargs), TICK_SECONDS)
        return 4 * TICK_SECONDS
