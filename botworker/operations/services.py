"""Whether Postgres, Redis and the disk can be used."""

import os
from urllib.parse import urlsplit

from botworker import database
from botworker.core.errors import BotworkerError
from botworker.core.text import explanation
from botworker.database.revision import require_current_schema
from config.settings import service_url, settings


def postgres_problem(error: BaseException) -> str:
    problem = f"Cannot use Postgres (DATABASE_URL): {database.cause_of(error)}"
    return " ".join(filter(None, [disk_problem(), problem]))


def disk_problem() -> str | None:
    """For the home's disk, which holds the embedded database and the logs."""
    try:
        disk = os.statvfs(settings().home)
    except OSError:
        return None  # With services of the operator's own, there may be no home.
    free_mb = disk.f_bavail * disk.f_frsize // 10**6
    has_no_inodes = disk.f_files > 0 and disk.f_favail == 0
    if free_mb >= settings().min_free_disk_mb and not has_no_inodes:
        return None
    left = "no more files fit" if has_no_inodes else f"{free_mb} MB are left"
    return f"The disk that holds {settings().home} is full: {left}. Free some space."


def check_disk() -> None:
    if problem := disk_problem():
        raise BotworkerError(problem)


def check_postgres() -> None:
    try:
        require_current_schema()
    except database.ERRORS as error:
        raise BotworkerError(postgres_problem(error)) from None


def check_redis() -> None:
    import redis  # Slow to import, and most commands need only Postgres.

    url = service_url("REDIS_URL")
    try:
        with redis.Redis.from_url(url, socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        address = urlsplit(url).netloc.rpartition("@")[2]
        raise BotworkerError(
            f"Cannot use Redis (REDIS_URL) at {address}: {explanation(str(error))}"
        ) from None
