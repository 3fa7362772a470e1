"""The threads that look for problems and send alerts. No reply ever waits for them."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

import redis
import structlog

from botworker import database
from botworker.operations.alerts.incidents import review, review_as_worker
from botworker.operations.alerts.problems import RESTART_SECONDS
from botworker.operations.alerts.targets import send, send_news
from botworker.operations.services import disk_problem
from config.settings import alert_urls, service_url

log = structlog.get_logger()

LOOK_SECONDS = 5
POSTGRES_DOWN = "Postgres cannot be reached, so no message is answered."


def start_watching() -> None:
    _repeat(review)
    for number, url in enumerate(alert_urls(), 1):
        _repeat(_Target(number, url).serve)


def start_watching_as_worker() -> None:
    _repeat(review_as_worker)


class _Target:
    """An outage of Postgres cannot be recorded there, so watchers agree on it through Redis."""

    def __init__(self, number: int, url: str) -> None:
        self._number, self._url = number, url
        self._mark = f"botworker:alerted:postgres:{number}"
        self._down_since: float | None = None
        self._has_told = False

    def serve(self) -> None:
        try:
            send_news(self._number, self._url)
        except database.ERRORS as error:
            if database.is_unavailable(error):
                self._while_postgres_is_down()
            raise
        self._down_since = None
        if self._has_told and not send(self._url, POSTGRES_DOWN, is_recovery=True):
            self._has_told = False
            self._in_redis(lambda client: client.delete(self._mark))

    def _while_postgres_is_down(self) -> None:
        self._down_since = self._down_since or time.monotonic()
        if self._has_told or time.monotonic() < self._down_since + RESTART_SECONDS:
            return
        if self._in_redis(lambda client: client.set(self._mark, 1, nx=True, ex=86_400)):
            message = " ".join(filter(None, [POSTGRES_DOWN, disk_problem()]))
            self._has_told = not send(self._url, message)
            if not self._has_told:
                self._in_redis(lambda client: client.delete(self._mark))

    def _in_redis(self, command: Callable[[redis.Redis], object]) -> bool:
        """True without Redis as well, since two alerts are better than none."""
        url = service_url("REDIS_URL")
        with suppress(redis.RedisError), redis.Redis.from_url(url, socket_timeout=5) as client:
            return bool(command(client))
        return True


def _repeat(work: Callable[[], None]) -> None:
    def forever() -> None:
        while True:
            try:
                work()
            except Exception as error:  # The thread must outlive any error.
                if not database.may_pass(error):
                    log.exception("watch_failed")
            time.sleep(LOOK_SECONDS)

    threading.Thread(target=forever, name="alerts", daemon=True).start()
