"""Whether Postgres and Redis can be used."""

from urllib.parse import urlsplit

import redis

from botworker import database
from botworker.errors import BotworkerError
from botworker.schema import require_current_schema
from botworker.text import explanation
from config.settings import service_url


def postgres_problem(error: BaseException) -> str:
    return f"Cannot use Postgres (DATABASE_URL): {database.cause_of(error)}"


def check_postgres() -> None:
    try:
        require_current_schema()
    except database.ERRORS as error:
        raise BotworkerError(postgres_problem(error)) from None


def check_redis() -> None:
    url = service_url("REDIS_URL")
    try:
        with redis.Redis.from_url(url, socket_timeout=5, socket_connect_timeout=5) as client:
            client.ping()
    except (redis.RedisError, ValueError) as error:
        address = urlsplit(url).netloc.rpartition("@")[2]
        raise BotworkerError(
            f"Cannot use Redis (REDIS_URL) at {address}: {explanation(str(error))}"
        ) from None
