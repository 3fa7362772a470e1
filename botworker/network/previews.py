"""Text that a model is still writing, passed from workers to viewers through Redis.

It is disposable. If Redis is away, members see nothing until the reply itself.
"""

import asyncio
import json
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from config.settings import SettingsError, service_url

PREFIX = "botworker:preview:"
KEEP_SECONDS = 60

_UNAVAILABLE = (redis.RedisError, SettingsError)


@dataclass(frozen=True)
class Preview:
    turn_id: int
    activity: str
    """`trial` for a turn that posts nothing. Its preview is for whoever asks for it by id."""
    text: str
    """All of it so far. Empty takes the preview away."""
    bot: dict[str, Any]
    event: dict[str, Any]
    is_status: bool = False
    """The text says which tool is at work, and is not the start of the answer."""


def publish(previews: Iterable[Preview]) -> None:
    with suppress(*_UNAVAILABLE):
        batch, channel = _client(service_url("REDIS_URL")).pipeline(transaction=False), _channel("")
        by_activity: dict[str, list[dict[str, Any]]] = {}
        for preview in previews:
            if preview.text:
                batch.setex(f"{PREFIX}{preview.turn_id}", KEEP_SECONDS, preview.text)
            else:
                batch.delete(f"{PREFIX}{preview.turn_id}")
            by_activity.setdefault(preview.activity, []).append(vars(preview))
        for activity, some in by_activity.items():
            batch.publish(channel + activity, json.dumps(some))
        batch.execute()


def text_so_far(turn_id: int) -> str:
    with suppress(*_UNAVAILABLE):
        return _client(service_url("REDIS_URL")).get(f"{PREFIX}{turn_id}") or ""
    return ""


def follow(activity: str, receive: Callable[[Preview], object]) -> None:
    """Pass the previews of that activity to the running loop, through any outage of Redis."""
    loop = asyncio.get_running_loop()

    def run() -> None:
        while not loop.is_closed():
            # The loop raises RuntimeError once it is closed.
            with (
                suppress(RuntimeError, *_UNAVAILABLE),
                _client(service_url("REDIS_URL")).pubsub() as channel,
            ):
                channel.subscribe(_channel(activity))
                while True:
                    if message := channel.get_message(ignore_subscribe_messages=True, timeout=10):
                        for fields in json.loads(message["data"]):
                            loop.call_soon_threadsafe(receive, Preview(**fields))
            time.sleep(1)

    threading.Thread(target=run, name="previews", daemon=True).start()


def _channel(activity: str) -> str:
    """Channels, unlike keys, are shared by all of a server's databases, so ours names its own."""
    database = _client(service_url("REDIS_URL")).get_connection_kwargs().get("db", 0)
    return f"{PREFIX}{database}:{activity}"


@cache
def _client(url: str) -> Any:
    timeouts: dict[str, Any] = {"socket_timeout": 2, "socket_connect_timeout": 2}
    return redis.Redis.from_url(
        url,
        decode_responses=True,
        retry=Retry(NoBackoff(), 1),
        health_check_interval=15,
        **timeouts,
    )
