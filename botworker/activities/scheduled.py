"""The base of activities that run by the clock."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

from pydantic import Field
from sqlalchemy import Connection

from botworker.activities.activity import Activity, Addressee
from botworker.activities.checkup import Checkup
from botworker.activities.timing import Schedule
from botworker.core.bot import Bot
from botworker.core.chat import Incoming
from botworker.core.errors import Invalid
from botworker.core.turn import Ending, Outcome, Respond, Turn
from botworker.middleware.entries import PipelineConfig


class ScheduledConfig(PipelineConfig):
    # Entries are read one by one, so that a bad one stops only itself.
    schedules: list[Any] = Field(default_factory=list)


class ScheduledActivity(Activity, Checkup):
    Config: ClassVar[Any] = ScheduledConfig
    Entry: ClassVar[Any] = Schedule

    @abstractmethod
    def run(self, turn: Turn, schedule: Any, respond: Respond) -> Ending:
        """Handle one of its times. `schedule` is an instance of `Entry`."""

    def check_entry(self, db: Connection, schedule: Any) -> None:
        """Raise `Invalid` if the entry names something that does not exist."""

    def reason_not_to_run(self, db: Connection, bot: Bot, schedule: Any) -> str | None:
        """Why the entry's next runs would do nothing, for the operator."""
        return None

    def read(self, turn: Turn) -> Incoming | Ending:
        schedule = self.schedule_of(turn)
        if schedule is None:
            return Ending(Outcome.SKIPPED, "the schedule was removed")
        if schedule.conversation() != turn.conversation:
            return Ending(Outcome.SKIPPED, "the schedule has another target now")
        if turn.age_seconds > schedule.grace:
            late = f"{turn.age_seconds:.0f} s late, past the grace of {schedule.grace} s"
            return Ending(Outcome.MISSED, f"it would have been {late}")
        return Incoming()

    def handle(self, turn: Turn, respond: Respond) -> Ending:
        return self.run(turn, self.schedule_of(turn), respond)

    def schedule_of(self, turn: Turn) -> Any:
        """The turn's entry as it was when the turn started, or None if it had been removed."""
        for stored in _stored_entries(turn.config):
            if name_in(stored) == turn.event["schedule"]:
                return self.Entry.parse(stored)
        return None

    def entries(self, config: Any) -> Iterator[tuple[str | None, Schedule | Invalid]]:
        """Each entry's name, with the entry or with what is wrong with it."""
        seen = set()
        for stored in _stored_entries(config):
            name = name_in(stored)
            try:
                if name and name in seen:
                    raise Invalid({"name": f"{name!r} is used twice"})
                seen.add(name)
                entry = self.Entry.parse(stored)
                Addressee(0, entry.conversation(), entry.person())
            except Exception as error:  # A package's own validator may raise anything.
                entry = error if isinstance(error, Invalid) else Invalid({"": repr(error)})
            yield name, entry

    def check(self, db: Connection, config: Any) -> None:
        super().check(db, config)
        problems = {}
        for index, (name, entry) in enumerate(self.entries(config)):
            try:
                if isinstance(entry, Invalid):
                    raise entry
                self.check_entry(db, entry)
            except Invalid as error:
                for field, what in error.within(f"schedules.{index}").problems.items():
                    problems[field] = f"{what} (schedule {name!r})" if name else what
        if problems:
            raise Invalid(problems)


def name_in(stored: Any) -> str | None:
    name = stored.get("name") if isinstance(stored, dict) else None
    return None if name is None else str(name)


def _stored_entries(config: Any) -> list[Any]:
    entries = config.get("schedules") if isinstance(config, dict) else None
    return entries if isinstance(entries, list) else []
