"""When a schedule is due."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count
from typing import Self
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError
from pydantic import Field, field_validator, model_validator

from botworker.core.stored_config import StoredConfig

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Timing(StoredConfig):
    cron: str | None = Field(None, max_length=200)
    timezone: str = "UTC"
    every: int | None = Field(None, ge=10, le=10**8)
    at: str | None = Field(None, max_length=40, exclude_if=lambda at: at is None)
    """One moment, in `timezone` unless it has an offset of its own."""
    grace: int = Field(3600, ge=5, le=86_400)
    """How many seconds late a run may still start."""

    @field_validator("cron")
    @classmethod
    def _check_cron(cls, written: str) -> str:
        line = _SHORTHANDS.get(written.strip().lower(), written)
        if len(line.split()) != 5:
            raise ValueError("needs five fields: minute, hour, day, month and weekday")
        try:
            next(CronSim(line, datetime.now(UTC)))
        except CronSimError as error:
            raise ValueError(f"{str(error).lower()} in {line!r}") from None
        except StopIteration:
            raise ValueError(f"{line!r} is never due") from None
        return line

    @field_validator("at")
    @classmethod
    def _check_at(cls, written: str) -> str:
        with suppress(ValueError):
            if 1970 < datetime.fromisoformat(written.strip()).year < 9000:
                return written.strip()
        raise ValueError("needs a date and a time, such as 2027-01-31 18:00")

    @field_validator("timezone")
    @classmethod
    def _check_timezone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is not an IANA time zone such as Europe/Berlin") from None
        return name

    @model_validator(mode="after")
    def _check_when(self) -> Self:
        if (self.cron, self.every, self.at).count(None) != 2:
            raise ValueError(
                "give exactly one of a cron line, an interval (every) and a single time (at)"
            )
        return self

    def times_after(self, moment: datetime) -> Iterator[datetime]:
        """In UTC. They depend on the clock alone, so every beat names the same ones."""
        if self.at:
            once = datetime.fromisoformat(self.at)
            once = once.replace(tzinfo=once.tzinfo or ZoneInfo(self.timezone), microsecond=0)
            yield from [once.astimezone(UTC)] if once > moment else []
        elif self.every:
            first = (int(moment.timestamp()) // self.every + 1) * self.every
            yield from (datetime.fromtimestamp(at, UTC) for at in count(first, self.every))
        else:
            local = CronSim(self.cron or "", moment.astimezone(ZoneInfo(self.timezone)))
            # Within a repeated hour, cronsim can name the first pass, which is over.
            yield from (time for at in local if (time := at.astimezone(UTC)) > moment)


class Schedule(Timing):
    """One entry of a scheduled activity's `schedules`. Subclass it to say what is to happen."""

    name: str = Field(pattern=r"^\S(.*\S)?$", max_length=100)

    def conversation(self) -> str:
        """Turns with the same conversation run one at a time."""
        return f"schedule:{self.name}"

    def person(self) -> str | None:
        """Whose data this schedule's turns are, if they are one user's."""
        return None
