from datetime import UTC, datetime, timedelta

import pytest

from botworker.activities.timing import Timing
from botworker.engine.schedules.tick import due_times


def utc(written):
    return datetime.fromisoformat(written).replace(tzinfo=UTC)


def runs(timing, start, hours):
    """The times that run when beat looks every seven minutes."""
    now, ran = utc(start), []
    next_at = next(timing.times_after(now))
    while now < utc(start) + timedelta(hours=hours):
        now += timedelta(minutes=7)
        if next_at <= now:
            times = due_times(timing, next_at, now)
            assert not times.missed
            ran.append(f"{times.run:%d %H:%M}")
            next_at = times.next_at
    return ran


def test_a_daily_post_happens_once_in_the_skipped_hour():
    timing = Timing(cron="30 2 * * *", timezone="Europe/Berlin")
    assert runs(timing, "2027-03-27 00:00", 72) == ["27 01:30", "28 01:00", "29 00:30"]


def test_a_daily_post_happens_once_in_the_repeated_hour():
    timing = Timing(cron="30 2 * * *", timezone="Europe/Berlin")
    assert runs(timing, "2027-10-30 00:00", 72) == ["30 00:30", "31 00:30", "01 01:30"]
    assert next(timing.times_after(utc("2027-10-31 01:10"))) == utc("2027-11-01 01:30")


def test_an_hourly_post_stays_hourly_through_the_change():
    timing = Timing(cron="@hourly", timezone="Europe/Berlin")
    assert runs(timing, "2027-10-30 23:30", 3) == ["31 00:00", "31 01:00", "31 02:00"]


@pytest.mark.parametrize(
    ("now", "run", "missed"), [("09:59", 3, [1, 2]), ("10:01", None, [1, 2, 3])]
)
def test_after_downtime_only_the_latest_runs_and_only_within_the_grace(now, run, missed):
    times = due_times(Timing(cron="0 9 * * *"), utc("2027-01-01 09:00"), utc(f"2027-01-03 {now}"))

    assert (times.run and times.run.day, [slot.day for slot in times.missed]) == (run, missed)
    assert times.next_at == utc("2027-01-04 09:00")


def test_a_year_of_downtime_makes_a_bounded_record():
    times = due_times(Timing(every=10), utc("2026-01-01 00:00"), utc("2027-01-01 00:00:05"))

    assert times.run == utc("2027-01-01 00:00")
    assert len(times.missed) == 20
    assert "every time before 2027-01-01 00:00:00 UTC" in list(times.missed.values())[-1]
