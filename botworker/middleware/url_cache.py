"""Fetched text in Redis, shared by all workers."""

import hashlib
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

import httpx2
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from botworker.core.errors import BotworkerError
from botworker.network.fetching import FetchFailed, fetch, text_of
from config.settings import service_url

PREFIX = "botworker:url:"
# How long past its ttl a copy can stand in for a server that is down.
STALE_SECONDS = 7 * 86_400
# After a failure the server is left alone this long, so that a crowd does not try one by one.
FAILURE_SECONDS = 5
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Page:
    text: str
    source: Literal["fetched", "cache_hit", "stale_copy"]
    problem: str | None = None


def cached_text(url: str, ttl: float, timeout: float) -> Page:
    """Raises `FetchFailed` only if there is no copy at all."""
    if ttl > 0:
        with suppress(redis.RedisError):  # The cache is an economy, not a need.
            return _through_cache(url, ttl, timeout)
    return Page(fetch_text(url, timeout), "fetched")


def clear_cache() -> int:
    """Returns how many pages were dropped."""
    keys = [key for key in _redis().scan_iter(f"{PREFIX}*", 1000) if not key.endswith(":lock")]
    for key in keys:
        _redis().delete(key)
    return sum(not key.endswith(":failure") for key in keys)


def fetch_text(url: str, timeout: float) -> str:
    return fetch(url, timeout, _readable)


def _readable(response: httpx2.Response) -> str:
    text = text_of(response)
    if "html" not in response.headers.get("content-type", "").lower():
        return text
    from botworker.files.html import page_text

    try:
        return page_text(text)
    except BotworkerError as error:
        raise FetchFailed(str(error)) from None


def _through_cache(url: str, ttl: float, timeout: float) -> Page:
    key = PREFIX + hashlib.sha256(url.encode()).hexdigest()
    lock = _redis().lock(f"{key}:lock", timeout=timeout + 2, blocking=False)
    give_up = time.monotonic() + 2 * timeout + 3  # Outlasts the lock of a worker that died.
    while time.monotonic() < give_up:
        if page := _stored(key, ttl):
            return page
        if lock.acquire():
            try:
                # The last holder may have finished between our look and our lock.
                return _stored(key, ttl) or _refresh(key, url, ttl, timeout)
            finally:
                with suppress(redis.RedisError):
                    lock.release()
        time.sleep(_POLL_SECONDS)
    return _stale(key, "another worker's fetch did not finish")


def _stored(key: str, ttl: float) -> Page | None:
    # Its age comes from Redis's own countdown, so workers' clocks need not agree.
    reads = _redis().pipeline().hmget(key, ["text", "lifetime"]).pttl(key).get(f"{key}:failure")
    (text, lifetime), ms_left, failure = reads.execute()
    if text is not None and int(lifetime) - ms_left / 1000 < ttl:
        return Page(text, "cache_hit")
    return _stale(key, failure) if failure else None


def _refresh(key: str, url: str, ttl: float, timeout: float) -> Page:
    try:
        text = fetch_text(url, timeout)
    except FetchFailed as error:
        _redis().set(f"{key}:failure", str(error), ex=FAILURE_SECONDS)
        return _stale(key, str(error))
    lifetime = int(ttl) + STALE_SECONDS
    writes = _redis().pipeline().hset(key, mapping={"text": text, "lifetime": lifetime})
    writes.expire(key, lifetime).execute()
    return Page(text, "fetched")


def _stale(key: str, problem: str) -> Page:
    text = _redis().hget(key, "text")
    if text is None:
        raise FetchFailed(problem)
    return Page(text, "stale_copy", problem)


@cache
def _client(url: str) -> Any:
    # A pool that waits: the default one raises when a crowd of threads has used it up.
    options: dict[str, Any] = {"socket_timeout": 5, "socket_connect_timeout": 2}
    pool = redis.BlockingConnectionPool.from_url(
        url, max_connections=10, decode_responses=True, retry=Retry(NoBackoff(), 1), **options
    )
    return redis.Redis(connection_pool=pool)


def _redis() -> Any:
    return _client(service_url("REDIS_URL"))
