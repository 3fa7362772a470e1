"""Putting turns into the Redis queues, and looking at what is in them."""

import json
from functools import cache
from typing import Any

import redis

from botworker.engine.dispatch import Ticket
from config.settings import service_url
from tasks.application import (
    BACKLOG,
    FIRST,
    KEY_PREFIX,
    PRIORITY_SEPARATOR,
    REDIS_TIMEOUTS,
    RUN_TURN,
    app,
)


def publish(tickets: list[Ticket]) -> None:
    """A bot with nothing else queued goes ahead of other bots' backlogs."""
    with app.producer_or_acquire() as producer:
        for ticket in tickets:
            app.send_task(
                RUN_TURN,
                (ticket.turn_id,),
                queue=ticket.queue,
                priority=BACKLOG if ticket.position else FIRST,
                headers={"queued_at": ticket.queued_at},
                ignore_result=True,
                argsrepr=f"({ticket.turn_id},)",
                kwargsrepr="{}",
                declare=[],  # A list in Redis needs no declaring.
                producer=producer,
            )


def oldest_in(queue: str) -> float | None:
    """When the task that has waited longest in a queue was published."""
    lists = (f"{KEY_PREFIX}{queue}", f"{KEY_PREFIX}{queue}{PRIORITY_SEPARATOR}{BACKLOG}")
    oldest: list[Any] = [_redis().lindex(name, -1) for name in lists]
    times = [json.loads(task)["headers"].get("queued_at") for task in oldest if task]
    return min(filter(None, times), default=None)


@cache
def _redis() -> redis.Redis:
    return redis.Redis.from_url(service_url("REDIS_URL"), **REDIS_TIMEOUTS)
